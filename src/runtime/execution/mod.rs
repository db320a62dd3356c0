//! execution

pub mod child;
pub mod commands;
pub mod hooks;

pub use self::child::{Child, ChildRun, Deadline, RunContext};
pub use self::commands::{cancel, decide, steer};

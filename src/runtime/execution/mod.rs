//! What every kind of run goes through: its start, its slot, its spending, its hooks and its end.

mod child;
mod commands;
mod context;
mod hooks;
mod lifecycle;
mod spending;

pub use self::child::{Child, ChildRun, restart_after, start_child, start_of};
pub use self::commands::{end_orphans, obey_commands};
pub use self::context::{JobRunner, RunContext};
pub use self::lifecycle::{Deadline, execute};
pub use self::spending::reserve;

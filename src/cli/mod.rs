//! Arguments and commands.

pub mod files;
mod find;
pub mod team;
pub mod trace;
pub use find::{ambiguous, find_run, open_journal, workspace};

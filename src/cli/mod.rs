//! Arguments and commands.

pub mod files;
pub mod team;
pub mod trace;

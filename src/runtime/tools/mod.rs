//! tools

pub mod delegation;
pub mod merge_subagent;
pub mod seen;

pub use self::delegation::{Batch, child_key, children_of};
pub use self::seen::is_agents_file;

//! The tools that models call, one to a file. `registry.rs` lists omni's own.

mod arguments;
mod cannot_answer;
mod children;
mod declared;
mod delegate;
mod delete_file;
mod edit_file;
mod execute;
mod final_answer;
mod glob;
mod grep;
mod ls;
mod mcp;
mod merge_subagent;
mod move_file;
mod offload;
mod output;
mod read_file;
pub mod registry;
mod seen;
mod spawn_subagents;
mod tool;
mod toolset;
mod write_file;

pub use self::children::children_of;
pub use self::merge_subagent::{MergeSubagent, unmerged};
pub use self::offload::is_offloaded;
pub use self::output::has_written_output;
pub use self::read_file::ReadFile;
pub use self::tool::{Tool, ToolContext, ToolKind};
pub use self::toolset::Toolset;

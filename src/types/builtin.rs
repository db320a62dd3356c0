//! The names of those of omni's own tools that stored runs, team files and views need to know by name.
//!
//! The tools themselves are in `runtime/tools/`. A new one needs no entry here.

/// What `files` stands for in a list of tools.
pub const FILE_TOOLS: [&str; 8] =
    ["ls", "read_file", "glob", "grep", "write_file", "edit_file", "move_file", "delete_file"];
pub const READ_FILE: &str = "read_file";
pub const WRITE_FILE: &str = "write_file";
pub const EXECUTE: &str = "execute";
/// The prefix of a delegation tool's name. The child's name follows it.
pub const DELEGATE_PREFIX: &str = "delegate_";
pub const SPAWN: &str = "spawn_subagents";
pub const MERGE: &str = "merge_subagent";
pub const FINAL_ANSWER: &str = "final_answer";
pub const CANNOT_ANSWER: &str = "cannot_answer";

pub fn starts_children(tool: &str) -> bool {
    tool == SPAWN || tool.starts_with(DELEGATE_PREFIX)
}

/// Whether a team may not give this name to a tool of its own.
pub fn is_reserved(name: &str) -> bool {
    let others = ["files", EXECUTE, MERGE, FINAL_ANSWER, CANNOT_ANSWER];
    FILE_TOOLS.contains(&name) || others.contains(&name) || starts_children(name)
}

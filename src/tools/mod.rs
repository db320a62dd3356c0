//! What agents can do: files, commands, declared tools and MCP servers.

mod secret;

pub use secret::is_secret;

/// What `files` stands for in a list of tools.
pub const FILE_TOOLS: [&str; 8] =
    ["ls", "read_file", "glob", "grep", "write_file", "edit_file", "move_file", "delete_file"];

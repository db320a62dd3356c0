//! The workings of tools: files, commands, declared programs and MCP servers.
//!
//! `runtime/tools/` turns a model's call into a [`Plan`], which has no effect and names its actions. Only the gate's
//! [`Permit`] carries one out.

mod declared;
pub mod files;
mod mcp;
mod permit;
mod plan;
mod shell;
mod team_tools;

pub use self::declared::{Closure, DeclaredCommand};
pub use self::mcp::{McpClient, McpTool};
pub use self::permit::Permit;
pub use self::plan::{Plan, Repeat, within};
pub use self::shell::Shell;
pub use self::team_tools::TeamTools;

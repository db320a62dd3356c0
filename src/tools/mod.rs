//! What agents can do: files, commands, declared tools and MCP servers.
//!
//! A call becomes a [`Plan`], which has no effect and names its actions. Only the gate's [`Permit`] carries one out.

mod arguments;
mod declared;
mod execute;
pub mod files;
mod mcp;
mod plan;
mod team_tools;
mod toolbox;

pub use self::declared::Closure;
pub use self::files::{Caller, FileCall, masks_own_result, read_file_spec};
pub use self::plan::{Permit, Plan, Repeat};
pub use self::team_tools::TeamTools;
pub use self::toolbox::Toolbox;

//! What agents can do: files, commands, declared tools and MCP servers.
//!
//! A call becomes a [`Plan`], which has no effect and names its actions. Only the gate's [`Permit`] carries one out.

mod arguments;
mod blocking;
mod declared;
mod environment;
mod execute;
mod files;
mod mcp;
mod place;
mod plan;
mod sandbox;
mod secrets;
mod skills;
mod toolbox;
mod toolshed;
mod workspace;

use std::sync::Arc;

pub use declared::Closure;
pub use files::{Caller, FileCall, masks_own_result, read_file_spec};
pub use plan::{Permit, Plan, Repeat};
pub use sandbox::remove_caches;
pub use secrets::{Masker, Occasion, Secrets};
pub use toolbox::Toolbox;
pub use toolshed::Toolshed;
pub use workspace::{Layout, Workspace};

/// Tells the person something.
type Warn = Arc<dyn Fn(&str) + Send + Sync>;

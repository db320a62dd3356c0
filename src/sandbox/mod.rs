//! The sandbox: bubblewrap, given an empty root and only the folders that work needs.

mod bubblewrap;
mod guard;
mod hints;
mod mounts;
mod placeholder;
#[cfg_attr(not(target_os = "linux"), path = "no_recorder.rs")]
mod recorder;
mod scratch;
mod spec;
mod system;

pub use self::bubblewrap::Bubblewrap;
pub use self::scratch::remove_caches;
pub use self::spec::SandboxSpec;

//! The HTTP API: on loopback for `omni serve`, and on a private socket for a program.

mod events;
mod host;
mod program;
mod routes;
mod runs;
mod wire;

pub use host::Host;
pub use program::{Cap, Pool, switchboard};
pub use wire::Failure;

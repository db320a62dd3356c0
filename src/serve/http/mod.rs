//! The HTTP API: on loopback for `omni serve`, and on a private socket for a program.

mod events;
mod program;
mod routes;
mod runs;
mod server;
mod store;
mod wire;

pub use self::program::{Cap, Pool, program_api};
pub use self::server::Server;
pub use self::wire::Failure;

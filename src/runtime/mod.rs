//! Drives families of runs.

mod frontend;

pub use frontend::{Answer, Frontend, Update};

//! The team file, resolved into a validated [`Team`].

mod team;
mod template;

pub use team::*;

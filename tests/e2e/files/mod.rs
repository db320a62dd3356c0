//! The file tools, and what the team file adds to them.

pub mod caller;
mod confinement;
mod extensions;
mod reading;
mod spelling;
mod writing;

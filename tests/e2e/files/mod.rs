//! The file tools, and what the team file adds to them.

pub mod caller;
mod confinement;
mod editing;
mod extensions;
mod order;
mod overwriting;
mod reading;
mod secrets;
mod spelling;
mod writing;

//! What people and scripts are shown. Pure.

pub mod changed;
pub mod coverage;
pub mod messages;
pub mod naming;
pub mod status;
pub mod trace;

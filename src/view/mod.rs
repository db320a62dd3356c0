//! What people and scripts are shown. Pure.

pub mod trace;

//! The vocabulary that every other module shares: ids, messages, actions, events and usage.

pub mod action;
pub mod builtin;
pub mod change;
pub mod event;
pub mod finish;
pub mod id;
pub mod job;
pub mod message;
pub mod number;
pub mod problem;
pub mod provider;
pub mod schema;
pub mod text;
pub mod usage;

//! Runs teams of LLM agents.

pub mod action;
pub mod change;
pub mod cli;
pub mod config;
pub mod event;
pub mod git;
pub mod history;
pub mod home;
pub mod id;
pub mod journal;
pub mod message;
pub mod model;
pub mod policy;
pub mod problem;
pub mod process;
pub mod runtime;
pub mod schema;
pub mod state;
pub mod tools;
pub mod tree;
pub mod ui;
pub mod usage;
pub mod view;

//! Drives the real binary against a scripted model server. One test binary, so that linking stays quick.

mod budgets;
mod delegation;
mod durability;
mod files;
mod imports;
mod library;
mod logging;
mod manual;
mod map;
mod mcp;
mod models;
mod numbers;
mod policy;
mod programs;
mod results;
mod sandbox;
mod server;
mod support;
mod team_file;
mod terminal;
mod traces;

//! Runs teams of LLM agents that can be paused, killed and resumed.
//!
//! Most people want the `omni` command. This is the same engine as a library: start at [`Team`].

#![warn(missing_docs)]

mod action;
mod api;
mod builtin;
mod change;
#[doc(hidden)]
pub mod cli;
mod config;
mod event;
mod git;
mod history;
mod home;
mod id;
mod journal;
mod message;
mod model;
mod number;
mod otlp;
mod policy;
mod poll;
mod problem;
mod process;
mod runtime;
mod schema;
mod selection;
mod server;
mod spelling;
mod stamp;
mod state;
mod tools;
mod tree;
mod ui;
mod usage;
mod view;

pub use api::{Run, Team, Tool};
pub use event::TerminationReason;
pub use id::{ApprovalId, RunId};
pub use message::Outcome;
pub use problem::Problem;
pub use runtime::{ApprovalMode, Task};
pub use state::Status;
pub use usage::{Meter, Shortfall, Usage};
pub use view::coverage::{Coverage, LedgerRow};
pub use view::status::{Children, PendingApproval, ReceiptReport, Report, Unmerged, VerifyReport};
pub use view::trace::{Kind as EventKind, TraceEvent};

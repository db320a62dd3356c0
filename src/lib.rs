//! Runs teams of LLM agents.

pub mod action;
mod api;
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
mod server;
pub mod state;
pub mod tools;
pub mod tree;
pub mod ui;
pub mod usage;
pub mod view;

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

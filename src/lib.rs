//! Runs teams of LLM agents that can be paused, killed and resumed.
//!
//! Most people want the `omni` command. This is the same engine as a library: start at [`Team`].

#![warn(missing_docs)]

mod changes;
#[doc(hidden)]
pub mod cli;
mod config;
mod fs;
mod git;
mod journal;
mod model;
mod policy;
mod process;
mod runtime;
mod sandbox;
mod serve;
mod state;
mod tools;
mod types;
mod ui;
mod view;
mod workspace;

pub use crate::runtime::{ApprovalMode, Task};
pub use crate::serve::library::{Run, Team, Tool};
pub use crate::state::Status;
pub use crate::types::finish::TerminationReason;
pub use crate::types::id::{ApprovalId, RunId};
pub use crate::types::message::Outcome;
pub use crate::types::problem::Problem;
pub use crate::types::usage::{Meter, Shortfall, Usage};
pub use crate::view::coverage::{Coverage, LedgerRow};
pub use crate::view::status::{Children, PendingApproval, ReceiptReport, Report, Unmerged, VerifyReport};
pub use crate::view::trace::{Kind as EventKind, TraceEvent};

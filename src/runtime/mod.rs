//! Drives families of runs.

mod agent;
mod answer;
mod approvals;
mod budget;
mod child;
mod commands;
mod completion;
mod context;
mod delegation;
mod drive;
mod family;
mod frontend;
mod gate;
mod governor;
mod hooks;
pub mod map;
mod merge;
mod place;
pub mod program;
mod prompt;
mod report;
mod restore;
mod run;
mod strand;
mod task;
mod worktree;

pub use approvals::ApprovalMode;
pub use commands::{cancel, decide, steer};
pub use drive::{Launch, Resumption, check_prices};
pub use family::{Family, Settings, recorded_team};
pub use frontend::{Answer, Frontend, Silent, Update};
pub use report::{Detail, chat_to_continue, messages, report, trace};
pub use task::{Task, seconds};

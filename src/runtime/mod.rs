//! Drives families of runs.

pub mod agent;
pub mod execution;
pub mod family;
pub mod gate;
pub mod jobs;
pub mod service;
pub mod task;
pub mod tools;
pub mod workdir;

pub use self::execution::{cancel, decide, steer};
pub use self::family::{Answer, ApprovalMode, Family, Frontend, Settings, Silent, Update, recorded_team};
pub use self::jobs::{CallStatus, Items, ProgramCall, RUN_VARIABLE, RunningProgram, SOCKET_VARIABLE};
pub use self::service::{
    Detail, Launch, Resumption, chat_to_continue, check_prices, each_readable, messages, report, trace,
};
pub use self::task::{Task, seconds};
pub use self::workdir::FamilyFolders;

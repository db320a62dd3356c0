//! Drives families of runs. Front ends call [`Service`].
//!
//! Each folder uses only those after it here: `service`, `jobs`, `agent`, `tools`, `gate`, `execution`, `workdir`,
//! `family`.

mod agent;
mod execution;
mod family;
mod gate;
mod jobs;
mod service;
mod task;
mod tools;
mod workdir;

pub use self::family::{Answer, ApprovalMode, Family, Frontend, Settings, Silent, Update, recorded_team};
pub use self::jobs::map::{MapItems, decode_items};
pub use self::jobs::program::{
    CallStatus, Items, ProgramCall, RUN_VARIABLE, RunningProgram, SOCKET_VARIABLE, check_script,
};
pub use self::jobs::template::{fields_named, fill};
pub use self::service::{Detail, Launch, NewProgram, NewRun, Service, check_prices, team_source};
pub use self::task::{Task, chat_to_continue, seconds};
pub use self::tools::registry::listable_tools;
pub use self::workdir::FamilyFolders;
pub use self::workdir::restore::Resumption;

//! jobs

pub mod map;
pub mod program;

pub use self::program::{
    CallStatus, Items, ProgramApi, ProgramCall, RUN_VARIABLE, RunningProgram, SOCKET_VARIABLE, review_results,
};

//! Exit codes. Scripts rely on them.

use crate::state::Status;
use crate::types::finish::TerminationReason;
use crate::types::problem::Problem;
use crate::view::status::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    AwaitingApproval = 3,
    AwaitingBudget = 4,
    TimedOut = 5,
    Interrupted = 130,
}

impl Exit {
    pub fn of(report: &Report) -> Self {
        match (report.status, report.termination_reason) {
            (Status::Succeeded, _) => Self::Success,
            (Status::AwaitingApproval, _) => Self::AwaitingApproval,
            (Status::AwaitingBudget, _) => Self::AwaitingBudget,
            (_, Some(TerminationReason::Timeout)) => Self::TimedOut,
            (Status::Failed | Status::Cancelled, _) | (_, Some(_)) => Self::Failure,
            (Status::Interrupted | Status::Starting | Status::Working, None) => Self::Interrupted,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<crate::cli::input::TimedOut>() {
            return Self::TimedOut;
        }
        if error.is::<Problem>() { Self::Usage } else { Self::Failure }
    }
}

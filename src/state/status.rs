//! Where a run stands, in one word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::types::event::Pause;
use crate::types::finish::End;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It waits to be admitted.
    Starting,
    /// A process is driving it.
    Working,
    /// It, or a child, waits for a person.
    AwaitingApproval,
    /// It waits for a higher budget.
    AwaitingBudget,
    /// It was stopped, and can be resumed.
    Interrupted,
    /// It answered.
    Succeeded,
    /// It ended without an answer.
    Failed,
    /// Someone cancelled it.
    Cancelled,
}

impl Status {
    /// The name that JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::AwaitingApproval => "awaiting_approval",
            Self::AwaitingBudget => "awaiting_budget",
            Self::Interrupted => "interrupted",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn of_end(end: &End) -> Self {
        match end {
            End::Succeeded { .. } => Self::Succeeded,
            End::Failed(_) => Self::Failed,
            End::Cancelled => Self::Cancelled,
        }
    }

    /// The status of an unfinished run. `asking` is true if it or a run below it waits for a decision, `pause` is
    /// its root's, and `driven` says whether a process holds the family.
    pub(crate) fn of_unfinished(admitted: bool, asking: bool, pause: Option<&Pause>, driven: bool) -> Self {
        match pause {
            _ if driven && asking => Self::AwaitingApproval,
            _ if driven && admitted => Self::Working,
            _ if driven => Self::Starting,
            Some(Pause::Approval | Pause::Budget(_)) if asking => Self::AwaitingApproval,
            Some(Pause::Budget(_)) => Self::AwaitingBudget,
            _ => Self::Interrupted,
        }
    }
}

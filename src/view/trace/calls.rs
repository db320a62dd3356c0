//! A step's calls, each with its approvals, its children and its outcome.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::state::{Call, FamilyState, Member, Step};
use crate::types::event::{Approval, Decision};
use crate::types::id::CallId;
use crate::types::message::{Outcome, ToolCall};

/// How a call ended, or why it has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// It, or a child that it started, waits for a person.
    AwaitingApproval,
    /// A call that has not ended yet is `unknown`.
    #[serde(untagged)]
    Ended(Outcome),
}

impl CallOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "awaiting_approval",
            Self::Ended(Outcome::Success) => "success",
            Self::Ended(Outcome::Error) => "error",
            Self::Ended(Outcome::Denied) => "denied",
            Self::Ended(Outcome::Timeout) => "timeout",
            Self::Ended(Outcome::Cancelled) => "cancelled",
            Self::Ended(Outcome::Unknown) => "unknown",
        }
    }
}

/// Everything about one tool call.
pub struct CallView<'a> {
    pub id: CallId,
    pub request: &'a ToolCall,
    pub record: &'a Call,
    pub outcome: CallOutcome,
    pub approvals: Vec<&'a (Arc<Approval>, Option<Arc<Decision>>)>,
    pub children: Vec<&'a Member>,
}

impl<'a> CallView<'a> {
    /// The calls of one of `member`'s steps.
    pub fn all_of(family: &'a FamilyState, member: &'a Member, step: &'a Step) -> impl Iterator<Item = Self> {
        step.reply.calls().zip(&step.calls).enumerate().map(move |(index, (request, record))| {
            let id = CallId { step: step.number, index };
            let approvals: Vec<_> = member.state.approvals.values().filter(|(asked, _)| asked.call == id).collect();
            let children = family.started_by(member, Some(id));
            let is_asking = approvals.iter().any(|(_, decision)| decision.is_none());
            let outcome = match &record.result {
                Some(result) => CallOutcome::Ended(result.outcome),
                None if member.state.finish.is_some() => CallOutcome::Ended(Outcome::Cancelled),
                None if is_asking || children.iter().any(|child| child.totals.is_asking) => {
                    CallOutcome::AwaitingApproval
                }
                None => CallOutcome::Ended(Outcome::Unknown),
            };
            Self { id, request, record, outcome, approvals, children }
        })
    }

    pub fn arguments(&self) -> &Value {
        self.record.arguments(self.request)
    }
}

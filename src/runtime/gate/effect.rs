//! What a call would do. A tool works this out, and only the gate carries it out.

use serde_json::Value;

use super::children::Batch;
use crate::tools::Plan;
use crate::types::action::{Action, Preview};
use crate::types::change::Blobs;
use crate::types::event::{Approval, Decision};
use crate::types::message::ToolResult;
use crate::workspace::Masker;

pub enum Effect {
    Plan(Plan),
    /// Each child is a part of the call, and is decided on by itself.
    Children(Batch),
    /// The call has no effect to approve, as with `final_answer`. This is its result.
    None(ToolResult),
}

impl From<Plan> for Effect {
    fn from(plan: Plan) -> Self {
        Self::Plan(plan)
    }
}

impl Effect {
    /// The actions of each part.
    pub(super) fn parts(&self) -> Vec<&[Action]> {
        match self {
            Self::Plan(plan) => vec![&plan.actions],
            Self::Children(batch) => batch.children.iter().map(|child| std::slice::from_ref(&child.action)).collect(),
            Self::None(_) => Vec::new(),
        }
    }

    /// Whether a call that was approved as shown would now change files in another way.
    pub(super) fn differs_from_approved(
        &self,
        approval: &Approval,
        decision: &Decision,
        blobs: &dyn Blobs,
        masker: &Masker,
    ) -> bool {
        let Self::Plan(plan) = self else { return false };
        let is_approved_as_shown = decision.approved && decision.arguments.is_none();
        is_approved_as_shown && !approval.preview.covers(&plan.preview(blobs, masker)) && !plan.would_fail(blobs)
    }

    /// The arguments and the preview that a person is shown of one part.
    pub(super) fn show(&self, part: usize, arguments: &Value, blobs: &dyn Blobs, masker: &Masker) -> (Value, Preview) {
        match self {
            Self::Plan(plan) => (arguments.clone(), plan.preview(blobs, masker)),
            Self::Children(batch) => (batch.children[part].arguments.clone(), batch.children[part].preview.clone()),
            Self::None(_) => (arguments.clone(), Preview::Call { summary: String::new() }),
        }
    }
}

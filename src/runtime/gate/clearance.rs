//! Applies the policy, and the decisions made so far, to each part of a call.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Effect;
use crate::policy::{self, Ruling};
use crate::runtime::agent::AgentRun;
use crate::runtime::family::Question;
use crate::types::action::{Action, Preview};
use crate::types::change::Blobs;
use crate::types::event::{Approval, Decision};
use crate::types::id::{ApprovalId, CallId};
use crate::workspace::Masker;

const OUTDATED: &str = "The files have changed since this was first asked, and so has what it would do.";

/// Who allows one part of a call, or what the model is told of its denial.
pub type Verdict = Result<String, String>;

impl AgentRun<'_> {
    /// A verdict for each part, or else the questions that must be answered first.
    pub async fn clear(
        &self,
        call: CallId,
        tool_name: &str,
        arguments: &Value,
        effect: &Effect,
    ) -> Result<(Vec<Verdict>, Vec<Question>)> {
        let context = self.context;
        let run = &self.context.run;
        let mut verdicts = Vec::new();
        let mut questions = Vec::new();
        for (part, actions) in effect.parts().into_iter().enumerate() {
            let rule = |action| (policy::decide(&context.loaded.team.policy, &self.agent.governance, action), action);
            let rulings: Vec<(Ruling, &Action)> = actions.iter().map(rule).collect();
            let mut recorded = run.state().approval(call, part).cloned();
            let is_outdated = match &recorded {
                Some((approval, Some(decision))) if approval.action.is_among(actions) => {
                    effect.has_outgrown(approval, decision, context.family.log(), &self.masker(tool_name)).await
                }
                _ => false,
            };
            let outdated = recorded.take_if(|_| is_outdated).map(|(approval, _)| approval.id);
            let Some((ruling, action)) = rulings.iter().rev().max_by_key(|(ruling, _)| ruling.effect) else {
                verdicts.push(Ok("omni".to_owned()));
                continue;
            };
            let asked = rulings.iter().filter(|(ruling, _)| ruling.effect == policy::Effect::Ask);
            let asked: Vec<Action> = asked.map(|(_, action)| (*action).clone()).collect();
            verdicts.push(match (ruling.effect, recorded) {
                (policy::Effect::Deny, _) => Err(denial(ruling, action)),
                (_, Some((approval, Some(decision)))) => verdict(&approval, &decision, actions),
                (_, Some((approval, None))) => {
                    questions.push(Question { approval, actions: asked });
                    continue;
                }
                (policy::Effect::Allow, None) => Ok(ruling.by.clone()),
                (policy::Effect::Ask, None) => match context.approver_by_grant(self.role, &asked)? {
                    Some(approver) => Ok(approver),
                    None => {
                        let (arguments, preview) =
                            effect.show(part, arguments, context.family.log(), &self.masker(tool_name)).await;
                        let tool_name = tool_name.to_owned();
                        let action = (*action).clone();
                        let id = outdated.map_or_else(|| ApprovalId::of(run.id, call, part), ApprovalId::next);
                        let asked_by = ruling.by.clone();
                        let reason = outdated.map(|_| OUTDATED.to_owned()).or(ruling.reason.clone());
                        let approval = Approval { id, call, tool_name, arguments, action, asked_by, reason, preview };
                        questions.push(Question { approval: Arc::new(approval), actions: asked });
                        continue;
                    }
                },
            });
        }
        Ok((verdicts, questions))
    }
}

impl Effect {
    fn parts(&self) -> Vec<&[Action]> {
        match self {
            Self::Tool(plan) => vec![&plan.actions],
            Self::Children(batch) => batch.members.iter().map(|member| std::slice::from_ref(&member.action)).collect(),
        }
    }

    /// Whether a call that was approved as shown would now change files in another way.
    async fn has_outgrown(&self, approval: &Approval, decision: &Decision, blobs: &dyn Blobs, masker: &Masker) -> bool {
        let Self::Tool(plan) = self else { return false };
        let approved_as_shown = decision.approved && decision.arguments.is_none();
        approved_as_shown && !approval.preview.covers(&plan.preview(blobs, masker).await) && !plan.is_futile(blobs)
    }

    async fn show(&self, part: usize, arguments: &Value, blobs: &dyn Blobs, masker: &Masker) -> (Value, Preview) {
        match self {
            Self::Tool(plan) => (arguments.clone(), plan.preview(blobs, masker).await),
            Self::Children(batch) => (batch.members[part].arguments.clone(), batch.members[part].preview.clone()),
        }
    }
}

fn denial(Ruling { by, reason, .. }: &Ruling, action: &Action) -> String {
    let target = action.path.as_ref().or(action.resource.as_ref()).map(|target| format!(" on {target}"));
    let reason = reason.as_ref().map(|reason| format!(": {reason}"));
    format!(
        "Denied by policy ({by}, {}{}){}",
        action.capability,
        target.unwrap_or_default(),
        reason.unwrap_or_default()
    )
}

fn verdict(approval: &Approval, decision: &Decision, actions: &[Action]) -> Verdict {
    let Decision { approver, note, .. } = decision;
    if !decision.approved {
        Err(format!("Denied by {approver}{}", note.as_ref().map(|note| format!(": {note}")).unwrap_or_default()))
    } else if decision.arguments.is_none() && !approval.action.is_among(actions) {
        Err("Nothing ran: this call would no longer do what was approved. Make it again to ask anew.".to_owned())
    } else {
        Ok(approver.clone())
    }
}

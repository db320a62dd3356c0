//! The one gate for every effect: resolve, apply the policy, ask, check again, reserve, record the intent, execute.

mod approval;
mod children;
mod clearance;
mod effect;
mod permit;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::approval::{Approver, Question};
pub use self::children::{Batch, Ended, ProposedChild, child_key};
use self::clearance::{Clearance, Verdict, clear};
pub use self::effect::Effect;
use super::execution::{RunContext, reserve};
use super::family::{Activity, ApprovalMode, Stopped};
use crate::config::AgentPolicy;
use crate::state::{Charge, Step};
use crate::tools::{Plan, Repeat};
use crate::types::action::{Action, Capability};
use crate::types::event::{Approval, Event};
use crate::types::id::{ApprovalId, CallId};
use crate::types::job::Role;
use crate::types::message::{Outcome, ToolCall, ToolResult};
use crate::types::usage::Meter;
use crate::workspace::{Masker, Occasion};

const UNKNOWN_OUTCOME: &str = "unknown_outcome: omni was stopped while this call was running, so it may or may not \
                               have taken effect. Check before you call it again.";
const OUTDATED: &str = "The files have changed since this was first asked, and so has what it would do.";

/// The gate for the calls of one agent's run.
pub struct Gate<'a> {
    context: &'a RunContext,
    policy: AgentPolicy,
    approver: Approver<'a>,
}

/// A model's call on its way through the gate.
pub struct GatedCall<'a> {
    pub id: CallId,
    pub request: &'a ToolCall,
    /// The argument that lists the call's parts, if it has several.
    pub list_of_parts: Option<&'a str>,
    /// Works out what the call would do with these arguments. The error is for the model.
    pub resolve: &'a (dyn Fn(&Value) -> Result<Effect, String> + Sync),
    /// Whether its result could hold a secret, so that the known secrets must be up to date.
    pub reaches_outside: bool,
    pub activity: &'a Activity,
}

/// A call on which every decision has been made.
struct Cleared {
    effect: Effect,
    /// One for each part.
    verdicts: Vec<Verdict>,
    /// What an approver put in place of the model's arguments.
    edited: Option<Arc<Value>>,
}

impl<'a> Gate<'a> {
    pub fn new(context: &'a RunContext, role: &'a Role, policy: AgentPolicy) -> Self {
        Self { context, policy, approver: Approver { context, role } }
    }

    /// Takes a call as far as its result, which the caller records.
    pub async fn pass(&self, call: GatedCall<'_>) -> Result<ToolResult> {
        let RunContext { run, .. } = self.context;
        let has_begun = run.state().call(call.id).is_some_and(|call| call.started_at.is_some());
        let Cleared { effect, verdicts, edited } = match self.decide(&call, has_begun).await? {
            Ok(cleared) => cleared,
            Err(result) => return Ok(result),
        };
        let mut allowed_by: Vec<&str> = verdicts.iter().flatten().map(String::as_str).collect();
        allowed_by.dedup();
        if allowed_by.is_empty() {
            let denials: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
            return Ok(ToolResult::new(Outcome::Denied, denials.join("\n")));
        }
        let arguments = edited.as_deref().unwrap_or(&call.request.arguments);
        if !has_begun && let Err(why) = self.context.hooks().before_tool(&call.request.name, arguments).await? {
            return Ok(ToolResult::new(Outcome::Denied, format!("Denied by the before_tool hook: {why}")));
        }

        let charge = self.charge(call.id, &effect, &verdicts, has_begun)?;
        drop(reserve(self.context, call.activity, |_| Ok((charge, ()))).await?);
        let needs_slot = matches!(effect, Effect::Plan(_)) && !self.context.holds_slot();
        let borrowed = if needs_slot { self.context.borrow_slot(call.activity).await? } else { None };
        if run.is_stopped() {
            return Err(Stopped.into());
        }

        run.record(Event::CallStarted { call: call.id, allowed_by: allowed_by.join(", ") });
        let result = match effect {
            Effect::Plan(plan) => permit::execute(self.context, &self.policy, Some(call.id), plan).await?,
            Effect::Children(batch) => batch.run(self.context, call.id, call.activity, &verdicts).await?,
            Effect::None(result) => result,
        };
        // If this is the step's last call, keep the slot. Releasing it would let a new run overtake this one.
        let is_last = |step: &Step| step.calls.iter().filter(|call| call.result.is_none()).count() == 1;
        if let Some(slot) = borrowed.filter(|_| run.state().open_step().is_some_and(is_last)) {
            self.context.keep_slot(slot);
        }
        Ok(result)
    }

    /// Resolves the call and asks about it, until nothing is left to ask. The inner error is the result of a call
    /// that ends here.
    async fn decide(&self, call: &GatedCall<'_>, has_begun: bool) -> Result<Result<Cleared, ToolResult>> {
        let RunContext { family, run, .. } = self.context;
        loop {
            if call.reaches_outside {
                run.unless_stopped(family.secrets.refresh(Occasion::BeforeCall)).await?;
            }
            let edited = self.record_edit(call);
            let arguments = edited.as_deref().unwrap_or(&call.request.arguments);
            let effect = match (call.resolve)(arguments) {
                Ok(Effect::Plan(Plan { repeat: Repeat::Unsafe, .. })) | Err(_) if has_begun => {
                    return Ok(Err(ToolResult::new(Outcome::Unknown, UNKNOWN_OUTCOME)));
                }
                Ok(Effect::None(result)) => return Ok(Err(result)),
                Ok(effect) => effect,
                Err(why) => return Ok(Err(ToolResult::error(why))),
            };
            let (verdicts, questions) = self.examine(call.id, &call.request.name, arguments, &effect)?;
            tracing::debug!(call = %call.id, allowed = verdicts.iter().flatten().count(), questions = questions.len(), "policy applied");
            if questions.is_empty() {
                return Ok(Ok(Cleared { effect, verdicts, edited }));
            }
            // Do not ask a person about a call that would be refused anyway.
            if let Effect::Plan(plan) = &effect
                && let Some(why) = plan.refusal(family.log())
            {
                return Ok(Err(ToolResult::error(why)));
            }
            // Things change while a person decides, so the call is then resolved and checked anew.
            self.approver.ask(call.activity, &questions).await?;
        }
    }

    /// Gives a verdict for each part, or else the questions that must be answered first.
    fn examine(
        &self,
        call: CallId,
        tool_name: &str,
        arguments: &Value,
        effect: &Effect,
    ) -> Result<(Vec<Verdict>, Vec<Question>)> {
        let RunContext { family, run, .. } = self.context;
        let masker = Masker::new(&family.secrets, &self.policy, tool_name);
        let mut verdicts = Vec::new();
        let mut questions = Vec::new();
        for (part, actions) in effect.parts().into_iter().enumerate() {
            let mut recorded = run.state().approval(call, part).cloned();
            let outdated = recorded.take_if(|(approval, decision)| {
                let differs = |decision| effect.differs_from_approved(approval, decision, family.log(), &masker);
                approval.action.is_among(actions) && decision.as_deref().is_some_and(differs)
            });
            match clear(actions, |action| self.policy.decide(action), recorded) {
                Clearance::Decided(verdict) => verdicts.push(verdict),
                Clearance::Waiting { asked, approval } => questions.push(Question { approval, actions: asked }),
                Clearance::Ask { asked, ruling, strictest } => {
                    if let Some(approver) = self.approver.by_grant(&asked)? {
                        verdicts.push(Ok(approver));
                        continue;
                    }
                    let (arguments, preview) = effect.show(part, arguments, family.log(), &masker);
                    let approval = Approval {
                        id: outdated
                            .as_ref()
                            .map_or_else(|| ApprovalId::of(run.id, call, part), |(it, _)| it.id.next()),
                        call,
                        tool_name: tool_name.to_owned(),
                        arguments,
                        action: strictest,
                        asked_by: ruling.by,
                        reason: outdated.map(|_| OUTDATED.to_owned()).or(ruling.reason),
                        preview,
                    };
                    questions.push(Question { approval: Arc::new(approval), actions: asked });
                }
            }
        }
        Ok((verdicts, questions))
    }

    /// Whether every part of a call is sure to be denied, with no person to ask.
    pub fn would_deny(&self, call: CallId, effect: &Effect) -> bool {
        let denies_all = self.context.family.settings.approvals == ApprovalMode::Deny;
        let is_denied = |(part, actions): (usize, &&[Action])| {
            let was_asked = self.context.run.state().approval(call, part).is_some();
            match clear(actions, |action| self.policy.decide(action), None) {
                Clearance::Decided(verdict) => verdict.is_err(),
                Clearance::Ask { asked, .. } => {
                    denies_all && !was_asked && matches!(self.approver.by_grant(&asked), Ok(None))
                }
                Clearance::Waiting { .. } => false,
            }
        };
        let parts = effect.parts();
        !parts.is_empty() && parts.iter().enumerate().all(is_denied)
    }

    /// What the call costs the budget, leaving out what was already charged before a resume.
    fn charge(&self, call: CallId, effect: &Effect, verdicts: &[Verdict], has_begun: bool) -> Result<Charge> {
        let children =
            if let Effect::Children(batch) = effect { batch.count_new(self.context, call, verdicts)? } else { 0 };
        Ok(Charge::default().with(Meter::ToolCalls, f64::from(!has_begun)).with(Meter::SubagentRuns, children as f64))
    }

    /// If an approver edited the call's arguments, records the new arguments and returns them.
    fn record_edit(&self, call: &GatedCall<'_>) -> Option<Arc<Value>> {
        let run = &self.context.run;
        let arguments = {
            let state = Some(run.state()).filter(|state| !state.approvals.is_empty())?;
            let edit = |part| state.approval(call.id, part)?.1.as_ref().filter(|it| it.approved)?.arguments.clone();
            Arc::new(clearance::edited(&call.request.arguments, call.list_of_parts, edit)?)
        };
        run.record(Event::CallEdited {
            call: call.id,
            tool_name: call.request.name.clone(),
            arguments: arguments.clone(),
        });
        Some(arguments)
    }

    /// Runs the `verify` command. A person configured it, but it runs code that the agent wrote, so without a sandbox
    /// it must pass the policy.
    pub async fn verify(&self, command: &str, plan: impl Fn() -> Plan) -> Result<ToolResult> {
        let RunContext { run, activity, .. } = self.context;
        if plan().actions.iter().any(|action| action.capability == Capability::HostExec) {
            let after_last_call = |step: &Step| CallId { step: step.number, index: step.calls.len() };
            let id = run.state().open_step().map(after_last_call).context("there is no step to verify")?;
            let arguments = json!({"command": command});
            loop {
                let (verdicts, questions) = self.examine(id, "verify", &arguments, &plan().into())?;
                if let Some(denial) = verdicts.into_iter().find_map(Result::err) {
                    return Ok(ToolResult::new(Outcome::Denied, denial));
                }
                if questions.is_empty() {
                    break;
                }
                self.approver.ask(activity, &questions).await?;
            }
            self.context.take_slot().await?;
        }
        permit::execute(self.context, &self.policy, None, plan()).await
    }
}

//! The one gate for every effect: resolve, apply policy, ask, check again, reserve, record the intent, execute.

pub mod clearance;
pub mod permit;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub use self::clearance::Verdict;
use super::agent::AgentRun;
use super::family::{Activity, Stopped};
use super::tools::{Batch, merge_subagent};
use crate::state::{Charge, Step};
use crate::tools::{self, Plan, Repeat};
use crate::types::action::Capability;
use crate::types::builtin::EXECUTE;
use crate::types::event::Event;
use crate::types::id::CallId;
use crate::types::message::{Outcome, ToolCall, ToolResult};
use crate::types::problem::suggest;
use crate::types::usage::Meter;
use crate::workspace::Occasion;

const UNKNOWN_OUTCOME: &str = "unknown_outcome: omni was stopped while this call was running, so it may or may not \
                               have taken effect. Check before you call it again.";

/// What a call would do. Its parts are decided one by one: a batch has one for each child.
pub enum Effect {
    Tool(Plan),
    Children(Batch),
}

impl AgentRun<'_> {
    /// Takes one call to its recorded result.
    pub async fn call(&self, id: CallId, call: &ToolCall, activity: Activity) -> Result<()> {
        let result = match &call.invalid {
            Some(why) => ToolResult::error(format!("Nothing ran: {why}")),
            None => match self.contract.take(call) {
                Some(result) => result,
                None => self.pass(id, call, &activity).await?,
            },
        };
        self.finish_call(id, call, result).await
    }

    pub async fn finish_call(&self, id: CallId, call: &ToolCall, mut result: ToolResult) -> Result<()> {
        if !tools::masks_own_result(&call.name) {
            result = self.masked(&call.name, result);
        }
        let edited = self.context.run.state().call(id).and_then(|call| call.edited.clone());
        if let Some(arguments) = &edited {
            let note = format!("A person changed the arguments to {arguments}");
            let text = &result.text;
            result.text = match result.outcome {
                Outcome::Success => format!("{note}\n\n{text}").into(),
                // A progress line has room only for the start of a failure.
                _ => format!("{text}\n\n{note}").into(),
            };
        }
        let result = self.offload(call, result)?;
        self.context.run.record(Event::CallFinished { call: id, result: result.clone() });
        self.context.hooks().after_tool(&call.name, edited.as_deref().unwrap_or(&call.arguments), &result).await;
        Ok(())
    }

    fn masked(&self, tool: &str, result: ToolResult) -> ToolResult {
        match self.masker(tool).mask(&result.text) {
            Cow::Borrowed(_) => result,
            Cow::Owned(text) => ToolResult::new(result.outcome, text),
        }
    }

    async fn pass(&self, id: CallId, call: &ToolCall, activity: &Activity) -> Result<ToolResult> {
        let context = self.context;
        let run = &self.context.run;
        let begun = run.state().call(id).is_some_and(|call| call.started_at.is_some());
        let (effect, verdicts, edited) = loop {
            run.unless_stopped(context.family.secrets.refresh(Occasion::BeforeCall)).await?;
            let edited = self.take_up_edit(id, call);
            let arguments = edited.as_deref().unwrap_or(&call.arguments);
            let effect = match run.unless_stopped(self.resolve(id, &call.name, arguments)).await? {
                Ok(Effect::Tool(Plan { repeat: Repeat::Unsafe, .. })) | Err(_) if begun => {
                    return Ok(ToolResult::new(Outcome::Unknown, UNKNOWN_OUTCOME));
                }
                Ok(effect) => effect,
                Err(why) => return Ok(ToolResult::error(why)),
            };
            let (verdicts, questions) = self.clear(id, &call.name, arguments, &effect).await?;
            if questions.is_empty() {
                break (effect, verdicts, edited);
            }
            if let Effect::Tool(plan) = &effect
                && let Some(why) = plan.refusal(context.family.log())
            {
                return Ok(ToolResult::error(why));
            }
            // Things change while a person decides, so the call is then resolved and checked anew.
            context.ask(activity, self.role, &questions).await?;
        };

        let arguments = edited.as_deref().unwrap_or(&call.arguments);
        let mut allowed_by: Vec<&str> = verdicts.iter().flatten().map(String::as_str).collect();
        allowed_by.dedup();
        if allowed_by.is_empty() {
            let denials: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
            return Ok(ToolResult::new(Outcome::Denied, denials.join("\n")));
        }
        if !begun && let Err(why) = context.hooks().before_tool(&call.name, arguments).await? {
            return Ok(ToolResult::new(Outcome::Denied, format!("Denied by the before_tool hook: {why}")));
        }

        let children = if let Effect::Children(batch) = &effect { batch.new_children(context, &verdicts)? } else { 0 };
        let charge =
            Charge::default().with(Meter::ToolCalls, f64::from(!begun)).with(Meter::SubagentRuns, children as f64);
        drop(context.reserve(activity, |_| Ok((charge, ()))).await?);
        let needs_slot = matches!(effect, Effect::Tool(_)) && !context.holds_slot();
        let borrowed = if needs_slot { context.borrow_slot(activity).await? } else { None };
        if run.is_stopped() {
            return Err(Stopped.into());
        }

        run.record(Event::CallStarted { call: id, allowed_by: allowed_by.join(", ") });
        let result = match effect {
            Effect::Tool(plan) => self.execute(Some(id), plan).await?,
            Effect::Children(batch) => batch.run(context, activity, &verdicts).await?,
        };
        // With no other call to wait for, giving the slot back would let a new run in ahead of this one.
        if let Some(slot) = borrowed
            && run
                .state()
                .open_step()
                .is_some_and(|step| step.calls.iter().filter(|it| it.result.is_none()).count() == 1)
        {
            context.keep_slot(slot);
        }
        merge_subagent::note_merge(self, &call.name, arguments, &result).await?;
        Ok(result)
    }

    async fn resolve(&self, id: CallId, name: &str, arguments: &Value) -> Result<Effect, String> {
        let offered = self.tools_on_offer();
        if !offered.iter().any(|tool| tool.name == name) {
            let hint = suggest(name, offered.iter().map(|tool| tool.name.as_str()));
            return Err(format!("There is no tool `{name:.100}`; {hint}"));
        }
        if let Some(batch) = self.batch(id, name, arguments) {
            return batch.map(Effect::Children);
        }
        match merge_subagent::plan_merge(self, name, arguments).await {
            Some(plan) => plan.map(Effect::Tool),
            None => self.toolbox.plan(name, arguments, &self.as_caller()).await.map(Effect::Tool),
        }
    }

    /// Records the call's new arguments, if whoever approved it changed them.
    fn take_up_edit(&self, id: CallId, call: &ToolCall) -> Option<Arc<Value>> {
        let run = &self.context.run;
        let arguments = {
            let state = Some(run.state()).filter(|state| !state.approvals.is_empty())?;
            let edit = |part| state.approval(id, part)?.1.as_ref().filter(|it| it.approved)?.arguments.clone();
            Arc::new(Batch::edited(call, edit)?)
        };
        run.record(Event::CallEdited { call: id, tool_name: call.name.clone(), arguments: arguments.clone() });
        Some(arguments)
    }

    /// Runs `verify`. A person ordered it, but it runs what the agent wrote, so outside a sandbox the policy decides.
    pub async fn verify(&self, command: &str) -> Result<ToolResult> {
        let context = self.context;
        let plan = self.toolbox.plan_verify(command);
        if plan.actions.iter().any(|action| action.capability == Capability::HostExec) {
            let after_last_call = |step: &Step| CallId { step: step.number, index: step.calls.len() };
            let id = context.run.state().open_step().map(after_last_call).context("there is no step to verify")?;
            let effect = Effect::Tool(self.toolbox.plan_verify(command));
            let arguments = json!({"command": command});
            loop {
                match self.clear(id, "verify", &arguments, &effect).await? {
                    (_, questions) if !questions.is_empty() => {
                        context.ask(&context.activity, self.role, &questions).await?
                    }
                    (verdicts, _) => match verdicts.into_iter().find_map(Result::err) {
                        Some(denial) => return Ok(ToolResult::new(Outcome::Denied, denial)),
                        None => break context.take_slot().await?,
                    },
                }
            }
        }
        Ok(self.masked(EXECUTE, self.execute(None, plan).await?))
    }
}

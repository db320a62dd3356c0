//! The one gate for every effect: resolve, apply policy, ask, check again, reserve, record the intent, execute.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::agent::AgentRun;
use super::approvals::Question;
use super::delegation::Batch;
use super::family::{Crew, Family};
use super::place::Place;
use super::run::{Run, Stopped};
use super::strand::Strand;
use super::{hooks, merge};
use crate::action::{Action, Capability, Preview};
use crate::change::{Blobs, FileChange};
use crate::config::Agent;
use crate::event::{Approval, Decision, Event};
use crate::id::{ApprovalId, CallId};
use crate::journal::Durability;
use crate::message::{Outcome, ToolCall, ToolResult};
use crate::policy::{self, Ruling};
use crate::problem::suggest;
use crate::state::{Charge, Step};
use crate::tools::{Permit, Plan, Repeat};
use crate::usage::Meter;

/// How long an effect that is under way has to finish when its run is interrupted.
const GRACE: Duration = Duration::from_secs(2);

const UNKNOWN_OUTCOME: &str = "unknown_outcome: omni was stopped while this call was running, so it may or may not \
                               have taken effect. Check before you call it again.";

/// What a call would do. Its parts are decided one by one: a batch has one for each child.
enum Effect {
    Tool(Plan),
    Children(Batch),
}

/// Who allows one part of a call, or what the model is told of its denial.
pub type Verdict = Result<String, String>;

impl AgentRun<'_> {
    /// Takes one call to its recorded result.
    pub async fn call(&self, id: CallId, call: &ToolCall, strand: Strand) -> Result<()> {
        let result = match &call.invalid {
            Some(why) => ToolResult::error(format!("Nothing ran: {why}")),
            None => match self.contract.take(call) {
                Some(result) => result,
                None => self.pass(id, call, &strand).await?,
            },
        };
        let result = self.offload(call, result)?;
        self.active.run.record(Event::CallFinished { call: id, result: result.clone() });
        hooks::after_tool(self.active, call, &result).await;
        Ok(())
    }

    async fn pass(&self, id: CallId, call: &ToolCall, strand: &Strand) -> Result<ToolResult> {
        let (active, run) = (self.active, &self.active.run);
        let begun = run.state().call(id).is_some_and(|call| call.started_at.is_some());
        let (effect, verdicts, edited) = loop {
            let edited = self.edited_arguments(id, call);
            let arguments = edited.as_ref().unwrap_or(&call.arguments);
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
            // Things change while a person decides, so the call is then resolved and checked anew.
            active.ask(strand, self.role, &questions).await?;
        };

        let mut allowed_by: Vec<&str> = verdicts.iter().flatten().map(String::as_str).collect();
        allowed_by.dedup();
        if allowed_by.is_empty() {
            let denials: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
            return Ok(ToolResult::new(Outcome::Denied, denials.join("\n")));
        }
        if !begun
            && let Err(why) = hooks::before_tool(active, &call.name, edited.as_ref().unwrap_or(&call.arguments)).await?
        {
            return Ok(ToolResult::new(Outcome::Denied, format!("Denied by the before_tool hook: {why}")));
        }

        let children = if let Effect::Children(batch) = &effect { batch.new_children(active, &verdicts)? } else { 0 };
        let charge =
            Charge::default().with(Meter::ToolCalls, f64::from(!begun)).with(Meter::SubagentRuns, children as f64);
        drop(active.reserve(strand, |_| Ok((charge, ()))).await?);
        let stood_aside = matches!(effect, Effect::Tool(_)) && !active.holds_slot();
        let _slot = if stood_aside { active.borrow_slot(strand).await? } else { None };
        if run.is_stopped() {
            return Err(Stopped.into());
        }

        run.record(Event::CallStarted { call: id, allowed_by: allowed_by.join(", ") });
        let result = match effect {
            Effect::Tool(plan) => self.execute(Some(id), plan).await?,
            Effect::Children(batch) => batch.run(active, strand, &verdicts).await?,
        };
        merge::note_merge(self, &call.name, edited.as_ref().unwrap_or(&call.arguments), &result).await?;
        Ok(match edited {
            Some(arguments) => ToolResult::new(
                result.outcome,
                format!("A person changed the arguments to {arguments}\n\n{}", result.text),
            ),
            None => result,
        })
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
        match merge::plan_merge(self, name, arguments).await {
            Some(plan) => plan.map(Effect::Tool),
            None => self.toolbox.plan(name, arguments).await.map(Effect::Tool),
        }
    }

    /// The call's arguments, if whoever approved it changed them.
    fn edited_arguments(&self, id: CallId, call: &ToolCall) -> Option<Value> {
        let run = &self.active.run;
        let edit = |part| run.decision(ApprovalId::of(run.id, id, part)).filter(|it| it.approved)?.arguments.clone();
        if run.state().approvals.is_empty() { None } else { Batch::edited(call, edit) }
    }

    /// A verdict for each part, or else the questions that must be answered first.
    async fn clear(
        &self,
        call: CallId,
        tool_name: &str,
        arguments: &Value,
        effect: &Effect,
    ) -> Result<(Vec<Verdict>, Vec<Question>)> {
        let (active, run) = (self.active, &self.active.run);
        let (mut verdicts, mut questions) = (Vec::new(), Vec::new());
        for (part, actions) in effect.parts().into_iter().enumerate() {
            let rule = |action| (policy::decide(&active.crew.team.policy, &self.agent.governance, action), action);
            let rulings: Vec<(Ruling, &Action)> = actions.iter().map(rule).collect();
            let id = ApprovalId::of(run.id, call, part);
            let recorded = run.state().approvals.get(&id).cloned();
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
                (policy::Effect::Ask, None) => match active.standing_approver(self.role, &asked)? {
                    Some(approver) => Ok(approver),
                    None => {
                        let (arguments, preview) = effect.show(part, arguments, active.family.log()).await;
                        let (tool_name, action) = (tool_name.to_owned(), (*action).clone());
                        let (asked_by, reason) = (ruling.by.clone(), ruling.reason.clone());
                        let approval = Approval { id, call, tool_name, arguments, action, asked_by, reason, preview };
                        questions.push(Question { approval: Arc::new(approval), actions: asked });
                        continue;
                    }
                },
            });
        }
        Ok((verdicts, questions))
    }

    /// Runs `verify`. A person ordered it, but it runs what the agent wrote, so outside a sandbox the policy decides.
    pub async fn verify(&self, command: &str) -> Result<ToolResult> {
        let (active, plan) = (self.active, self.toolbox.plan_verify(command));
        if plan.actions.iter().any(|action| action.capability == Capability::HostExec) {
            let after_last_call = |step: &Step| CallId { step: step.number, index: step.calls.len() };
            let id = active.run.state().open_step().map(after_last_call).context("there is no step to verify")?;
            let (effect, arguments) = (Effect::Tool(self.toolbox.plan_verify(command)), json!({"command": command}));
            loop {
                match self.clear(id, "verify", &arguments, &effect).await? {
                    (_, questions) if !questions.is_empty() => {
                        active.ask(&active.strand, self.role, &questions).await?
                    }
                    (verdicts, _) => match verdicts.into_iter().find_map(Result::err) {
                        Some(denial) => return Ok(ToolResult::new(Outcome::Denied, denial)),
                        None => break active.take_slot().await?,
                    },
                }
            }
        }
        self.execute(None, plan).await
    }

    async fn execute(&self, call: Option<CallId>, plan: Plan) -> Result<ToolResult> {
        let (active, run) = (self.active, &self.active.run);
        let (repeat, runs_program) = (plan.repeat, plan.runs_program);
        let permit = Arc::new(Pass {
            family: active.family.clone(),
            run: run.clone(),
            crew: active.crew.clone(),
            place: active.place.clone(),
            agent: self.agent.clone(),
            call,
            cleared: plan.actions.clone(),
        });
        let effect = async {
            if matches!(repeat, Repeat::Unsafe) {
                run.flush(Durability::Synced).await?;
            }
            let cut_off = async {
                run.stopped().await;
                // What can run again, or belongs to a run that is over, is not worth waiting for.
                if matches!(repeat, Repeat::Settled) || matches!(repeat, Repeat::Unsafe) && run.fate().is_none() {
                    tokio::time::sleep(GRACE).await;
                }
            };
            tokio::select! {
                biased;
                result = Box::pin(plan.execute(permit)) => result,
                () = cut_off => Err(Stopped.into()),
            }
        };
        if runs_program { active.place.tracked(active, call, effect).await } else { effect.await }
    }
}

impl Effect {
    fn parts(&self) -> Vec<&[Action]> {
        match self {
            Self::Tool(plan) => vec![&plan.actions],
            Self::Children(batch) => batch.members.iter().map(|member| std::slice::from_ref(&member.action)).collect(),
        }
    }

    async fn show(&self, part: usize, arguments: &Value, blobs: &dyn Blobs) -> (Value, Preview) {
        match self {
            Self::Tool(plan) => (arguments.clone(), plan.preview(blobs).await),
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
    } else if decision.arguments.is_none() && !actions.contains(&approval.action) {
        Err("Nothing ran: this call would no longer do what was approved. Make it again to ask anew.".to_owned())
    } else {
        Ok(approver.clone())
    }
}

/// The only [`Permit`] that there is.
struct Pass {
    family: Arc<Family>,
    run: Arc<Run>,
    crew: Arc<Crew>,
    place: Arc<Place>,
    agent: Arc<Agent>,
    call: Option<CallId>,
    cleared: Vec<Action>,
}

impl Permit for Pass {
    fn blobs(&self) -> &dyn Blobs {
        self.family.log()
    }

    fn allows(&self, action: &Action) -> bool {
        let rule = |action| policy::decide(&self.crew.team.policy, &self.agent.governance, action);
        let ruling = rule(action);
        // A person who approved a search approved what the same rule asks about within it, and nothing else.
        let approved = |cleared| rule(cleared).by == ruling.by && cleared.capability == action.capability;
        ruling.effect == policy::Effect::Allow
            || ruling.effect == policy::Effect::Ask && self.cleared.iter().any(approved)
    }

    fn intend(&self, changes: Vec<FileChange>) -> BoxFuture<'_, Result<()>> {
        self.run.record_if(|_| Some(Event::ChangesIntended { call: self.call?, changes }));
        Box::pin(self.run.flush(Durability::Synced))
    }

    fn changed(&self, changes: Vec<FileChange>) {
        self.place.changed(&self.run, self.call, changes);
    }
}

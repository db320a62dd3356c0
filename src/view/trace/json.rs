//! What `omni trace --json` prints.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::calls::{CallOutcome, CallView};
use super::events::{Narrator, TraceEvent};
use crate::state::{FamilyState, Member, Status, Step, Stop};
use crate::types::event::{Approval, Decision, Entry, Millis};
use crate::types::finish::TerminationReason;
use crate::types::id::{ApprovalId, RunId};
use crate::types::usage::Usage;
use crate::view::coverage::Coverage;
use crate::view::naming::Naming;
use crate::view::status::ReceiptReport;

/// A whole family of runs. Times are in milliseconds since the Unix epoch.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Trace {
    /// Every run, parents first.
    pub(super) family: Vec<RunTrace>,
    /// What the top-level run did, with each child's under the call that started it.
    trajectory: Option<Trajectory>,
    /// When no process drove the family.
    stops: Vec<Stop>,
    /// For a map.
    #[serde(flatten)]
    pub map: Option<Coverage>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct RunTrace {
    trace_id: RunId,
    run_id: RunId,
    session_id: RunId,
    agent_id: String,
    /// What tells it from its siblings: a worker's name, a map's item, or else the agent's name.
    label: String,
    parent_trace_id: Option<RunId>,
    status: Status,
    termination_reason: Option<TerminationReason>,
    model: Option<String>,
    profile: Option<String>,
    reasoning_effort: Option<&'static str>,
    tags: Vec<String>,
    provenance: Map<String, Value>,
    task: Arc<str>,
    response: Option<String>,
    error: Option<String>,
    attempts: u32,
    /// The run's own.
    usage: Usage,
    /// With its children's.
    total_usage: Usage,
    receipt: Option<ReceiptReport>,
    started_at_ms: Millis,
    /// When it left the queue.
    admitted_at_ms: Option<Millis>,
    /// From its start to its end, to its stop, or to now if it is working.
    duration_ms: Millis,
    pub events: Vec<TraceEvent>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Trajectory {
    trace_id: RunId,
    agent_id: String,
    steps: Vec<StepTrace>,
    /// The children of a map or a program, which no call started.
    subagents: Vec<Subagent>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct StepTrace {
    /// Counts from 1, across all attempts.
    step: u32,
    text: String,
    usage: Usage,
    requested_at_ms: Millis,
    replied_at_ms: Millis,
    tool_calls: Vec<CallTrace>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct CallTrace {
    call_id: String,
    tool_name: String,
    /// The model's, unless an approver replaced them.
    arguments: Value,
    /// The model's, if an approver replaced them.
    replaced_arguments: Option<Value>,
    outcome: CallOutcome,
    /// What the model was told.
    result: Option<Arc<str>>,
    /// The rule, profile or person that let it run.
    allowed_by: Option<String>,
    approvals: Vec<ApprovalTrace>,
    started_at_ms: Option<Millis>,
    finished_at_ms: Option<Millis>,
    subagents: Vec<Subagent>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct ApprovalTrace {
    approval_id: ApprovalId,
    capability: &'static str,
    /// The rule or profile that asked.
    asked_by: String,
    /// Null until someone decides.
    approved: Option<bool>,
    approver: Option<String>,
    note: Option<String>,
    /// What the approver put in place of the model's arguments.
    arguments: Option<Value>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Subagent {
    run_id: RunId,
    agent_id: String,
    status: Status,
    child_trajectory: Trajectory,
}

/// `entries` are those that `family` was folded from.
pub fn json(family: &FamilyState, entries: &[Entry]) -> Trace {
    let mut narrator = Narrator::default();
    let mut events: HashMap<RunId, Vec<TraceEvent>> = HashMap::new();
    for event in entries.iter().flat_map(|entry| narrator.tell(entry)) {
        events.entry(event.run_id).or_default().push(event);
    }
    let runs = family.members().map(|member| run(family, member, events.remove(&member.state.id).unwrap_or_default()));
    Trace {
        family: runs.collect(),
        trajectory: Some(trajectory(family, family.root())),
        stops: family.stops.clone(),
        map: None,
    }
}

fn run(family: &FamilyState, member: &Member, events: Vec<TraceEvent>) -> RunTrace {
    let state = &member.state;
    let start = &member.state.start;
    let naming = Naming::in_family(family, member);
    RunTrace {
        trace_id: state.id,
        run_id: state.id,
        session_id: start.session,
        agent_id: start.name.clone(),
        label: naming.short_label().to_owned(),
        parent_trace_id: start.parent,
        status: member.status,
        termination_reason: member.state.failure().and_then(|failure| failure.reason),
        model: member.state.model().map(str::to_owned),
        profile: naming.profile.map(str::to_owned),
        reasoning_effort: member.state.effort(),
        tags: start.request.options.tags.clone(),
        provenance: start.request.options.provenance.clone(),
        task: start.request.message.clone(),
        response: member.state.response().map(str::to_owned),
        error: member.state.failure().map(|failure| failure.error.clone()),
        attempts: state.attempts,
        usage: state.usage,
        total_usage: member.totals.usage,
        receipt: state.finish.as_deref().and_then(ReceiptReport::of),
        started_at_ms: state.started_at,
        admitted_at_ms: state.admitted_at,
        duration_ms: member.totals.last_at.saturating_sub(state.started_at),
        events,
    }
}

fn trajectory(family: &FamilyState, member: &Member) -> Trajectory {
    let step = |step: &Step| StepTrace {
        step: step.number,
        text: step.reply.text(),
        usage: step.usage,
        requested_at_ms: step.requested_at,
        replied_at_ms: step.replied_at,
        tool_calls: CallView::all_of(family, member, step).map(|view| call(family, &view)).collect(),
    };
    Trajectory {
        trace_id: member.state.id,
        agent_id: member.state.start.name.clone(),
        steps: member.state.all_steps().map(step).collect(),
        subagents: subagents(family, &family.started_by(member, None)),
    }
}

fn call(family: &FamilyState, view: &CallView<'_>) -> CallTrace {
    CallTrace {
        call_id: view.id.to_string(),
        tool_name: view.request.name.clone(),
        arguments: view.arguments().clone(),
        replaced_arguments: view.record.edited.is_some().then(|| view.request.arguments.clone()),
        outcome: view.outcome,
        result: view.record.result.as_ref().map(|result| result.text.clone()),
        allowed_by: view.record.allowed_by.clone(),
        approvals: view.approvals.iter().map(|(asked, decision)| approval(asked, decision.as_deref())).collect(),
        started_at_ms: view.record.started_at,
        finished_at_ms: view.record.finished_at,
        subagents: subagents(family, &view.children),
    }
}

fn approval(asked: &Approval, decision: Option<&Decision>) -> ApprovalTrace {
    ApprovalTrace {
        approval_id: asked.id,
        capability: asked.action.capability.name(),
        asked_by: asked.asked_by.clone(),
        approved: decision.map(|decision| decision.approved),
        approver: decision.map(|decision| decision.approver.clone()),
        note: decision.and_then(|decision| decision.note.clone()),
        arguments: decision.and_then(|decision| decision.arguments.clone()),
    }
}

fn subagents(family: &FamilyState, children: &[&Member]) -> Vec<Subagent> {
    let subagent = |child: &&Member| Subagent {
        run_id: child.state.id,
        agent_id: child.state.start.name.clone(),
        status: child.status,
        child_trajectory: trajectory(family, child),
    };
    children.iter().map(subagent).collect()
}

//! The public form of events, for the trace, `--events` and the HTTP API. The stored form is free to change.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::state::{RunState, Status};
use crate::types::change::FileChange;
use crate::types::event::{Entry, Event, Millis, Pause, Sender};
use crate::types::finish::{End, Finish, TerminationReason};
use crate::types::id::{ApprovalId, CallId, RunId};
use crate::types::job::Start;
use crate::types::message::{Outcome, Reply, ToolCall};
use crate::types::usage::{Budget, Usage};
use crate::view::naming::Naming;

/// Something that happened in a run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TraceEvent {
    /// What happened.
    #[serde(flatten)]
    pub kind: Kind,
    /// The run that it happened in.
    pub run_id: RunId,
    /// That run's agent.
    pub agent_id: Arc<str>,
    /// Milliseconds since the Unix epoch.
    pub at_ms: Millis,
}

/// The kinds of event. More may be added.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs, reason = "docs/traces.md lists them")]
pub enum Kind {
    RunStart {
        parent_run_id: Option<RunId>,
        task: Arc<str>,
        profile: Option<String>,
    },
    RunAdmitted {
        model: String,
        reasoning_effort: Option<&'static str>,
        max_steps: u32,
    },
    Message {
        from: &'static str,
        text: Arc<str>,
    },
    ModelRequest {
        step: u32,
    },
    ModelReply {
        step: u32,
        text: String,
        tool_calls: usize,
        usage: Usage,
    },
    ModelError {
        error: String,
    },
    Compaction {
        dropped_turns: usize,
    },
    ApprovalRequest {
        approval_id: ApprovalId,
        capability: &'static str,
        tool_name: String,
        arguments: Value,
    },
    ApprovalDecision {
        approval_id: ApprovalId,
        approved: bool,
        approver: String,
        note: Option<String>,
        arguments: Option<Value>,
    },
    Grant {
        capability: &'static str,
        approver: String,
    },
    ToolCall {
        call_id: String,
        tool_name: String,
        arguments: Value,
        allowed_by: String,
    },
    ToolResult {
        call_id: String,
        tool_name: String,
        outcome: Outcome,
        result: Arc<str>,
    },
    FilesChanged {
        paths: Vec<String>,
    },
    Worktree {
        branch: String,
        base: String,
    },
    Verify {
        command: String,
        passed: bool,
        output: String,
    },
    Merge,
    Undo {
        paths: Vec<String>,
    },
    Redo {
        paths: Vec<String>,
    },
    Discard,
    Reinstate,
    Retry {
        error: String,
    },
    Pause {
        reason: &'static str,
    },
    Resume,
    Warning {
        text: String,
    },
    Budget {
        limits: Budget,
    },
    Tasks {
        board: String,
        rows: Vec<Value>,
    },
    RunEnd {
        status: Status,
        termination_reason: Option<TerminationReason>,
        error: Option<String>,
        usage: Usage,
    },
    SubagentSpawn {
        child_run_id: RunId,
        child_agent_id: Arc<str>,
        profile: Option<String>,
    },
    SubagentResult {
        child_run_id: RunId,
        child_agent_id: Arc<str>,
        response: String,
    },
    SubagentError {
        child_run_id: RunId,
        child_agent_id: Arc<str>,
        error: String,
    },
}

/// Turns a family's entries, given in order, into public events.
#[derive(Default)]
pub struct Narrator {
    runs: HashMap<RunId, Known>,
}

struct Known {
    name: Arc<str>,
    parent: Option<RunId>,
    steps: u32,
    /// The latest reply, which the calls under way belong to.
    reply: Option<Arc<Reply>>,
    /// The arguments that approvers gave to calls that have not begun.
    edited: HashMap<CallId, Arc<Value>>,
    driven_before: bool,
    /// Whether the run may still get merge or undo events after it ends.
    has_work: bool,
}

impl Narrator {
    /// Starts from a stored run's state, for when its earlier entries will not be passed to [`Self::tell`].
    pub fn attach(&mut self, state: &RunState) {
        let reply = state.all_steps().next_back().map(|step| step.reply.clone());
        self.runs.insert(
            state.id,
            Known { steps: state.steps, reply, driven_before: true, has_work: true, ..Known::new(&state.start) },
        );
    }

    /// Converts one entry to public events. A child's start or end also gives an event for its parent, and some entries
    /// give none.
    pub fn tell(&mut self, &Entry { run, at, ref event }: &Entry) -> Vec<TraceEvent> {
        if let Event::Started(start) = event {
            self.runs.insert(run, Known::new(start));
            start.parent.and_then(|parent| self.runs.get_mut(&parent)).into_iter().for_each(|it| it.has_work = true);
        }
        let Some(known) = self.runs.get_mut(&run) else { return Vec::new() };
        known.has_work |= matches!(event, Event::WorktreeCreated(_) | Event::FilesChanged { .. });
        let is_done_with = known.parent.is_some()
            && !known.has_work
            && matches!(event, Event::Finished(finish) if matches!(finish.end, End::Succeeded { .. }));
        let mut kinds = [Some(run).zip(known.describe(event)), known.parent.zip(known.report(run, event))];
        if let Event::Started(_) = event {
            kinds.reverse();
        }
        let name = |run_id| Some(self.runs.get(&run_id)?.name.clone());
        let told = |(run_id, kind)| Some(TraceEvent { kind, run_id, agent_id: name(run_id)?, at_ms: at });
        let events = kinds.into_iter().flatten().filter_map(told).collect();
        // Forget a run that can have no more events, since a map may have a million of them.
        if is_done_with {
            self.runs.remove(&run);
        }
        events
    }
}

impl Known {
    fn new(start: &Start) -> Self {
        Self {
            name: start.name.as_str().into(),
            parent: start.parent,
            steps: 0,
            reply: None,
            edited: HashMap::new(),
            driven_before: false,
            has_work: false,
        }
    }

    fn call(&self, id: CallId) -> Option<&ToolCall> {
        self.reply.as_ref()?.calls().nth(id.index)
    }

    fn describe(&mut self, event: &Event) -> Option<Kind> {
        Some(match event.clone() {
            Event::Started(start) => Kind::RunStart {
                parent_run_id: start.parent,
                task: start.request.message.clone(),
                profile: profile(&start),
            },
            Event::Prepared(setup) => Kind::RunAdmitted {
                model: setup.model,
                reasoning_effort: setup.effort.map(|effort| effort.name()),
                max_steps: setup.max_steps,
            },
            Event::MessageAdded { text, from } => {
                Kind::Message { from: if from == Sender::Person { "person" } else { "omni" }, text }
            }
            Event::ModelRequested { .. } => Kind::ModelRequest { step: self.steps + 1 },
            Event::ModelReplied { reply, usage } => {
                self.steps += 1;
                self.reply = Some(reply.clone());
                Kind::ModelReply { step: self.steps, text: reply.text(), tool_calls: reply.calls().count(), usage }
            }
            Event::ModelFailed { error, .. } => Kind::ModelError { error },
            Event::Compacted { dropped, .. } => Kind::Compaction { dropped_turns: dropped },
            Event::ApprovalRequested(approval) => Kind::ApprovalRequest {
                approval_id: approval.id,
                capability: approval.action.capability.name(),
                tool_name: approval.tool_name.clone(),
                arguments: approval.arguments.clone(),
            },
            Event::ApprovalDecided { approval, decision } => Kind::ApprovalDecision {
                approval_id: approval,
                approved: decision.approved,
                approver: decision.approver.clone(),
                note: decision.note.clone(),
                arguments: decision.arguments.clone(),
            },
            Event::Granted { action, approver, .. } => Kind::Grant { capability: action.capability.name(), approver },
            Event::CallEdited { call, arguments, .. } => {
                self.edited.insert(call, arguments);
                return None;
            }
            Event::CallStarted { call, allowed_by } => {
                let edited = self.edited.remove(&call);
                let request = self.call(call)?;
                let arguments = edited.as_deref().unwrap_or(&request.arguments).clone();
                Kind::ToolCall { call_id: call.to_string(), tool_name: request.name.clone(), arguments, allowed_by }
            }
            Event::CallFinished { call, result } => Kind::ToolResult {
                call_id: call.to_string(),
                tool_name: self.call(call)?.name.clone(),
                outcome: result.outcome,
                result: result.text,
            },
            Event::ChangesIntended { .. }
            | Event::ChangesBegun { .. }
            | Event::ChangesDropped { .. }
            | Event::ChangesUncertain { .. }
            | Event::InCopy { .. }
            | Event::ComparisonBegun { .. }
            | Event::ComparisonEnded { .. }
            | Event::ResultStored { .. }
            | Event::OutputWritten
            | Event::ChangesAccepted { .. }
            | Event::CancelRequested
            | Event::Captured
            | Event::FilesSurveyed { .. }
            | Event::Outdated(_)
            | Event::FoundStopped
            | Event::Relaunched { .. } => return None,
            Event::FilesChanged { changes, .. } if changes.iter().all(FileChange::is_folder) => return None,
            Event::FilesChanged { changes, .. } => Kind::FilesChanged { paths: files_of(changes) },
            Event::WorktreeCreated(tree) => Kind::Worktree { branch: tree.branch.clone(), base: tree.base.clone() },
            Event::Verified(ran) => Kind::Verify { command: ran.command, passed: ran.passed, output: ran.output },
            Event::Merged => Kind::Merge,
            Event::Undone { changes, .. } => Kind::Undo { paths: files_of(changes) },
            Event::Redone { changes, .. } => Kind::Redo { paths: files_of(changes) },
            Event::Reinstated => Kind::Reinstate,
            Event::Discarded => Kind::Discard,
            Event::Restarted { after } => Kind::Retry { error: after.error },
            Event::Finished(finish) => {
                self.reply = None;
                run_end(&finish)
            }
            Event::Paused(pause) => Kind::Pause { reason: pause_reason(&pause) },
            Event::Driven { .. } => std::mem::replace(&mut self.driven_before, true).then_some(Kind::Resume)?,
            Event::Warned(text) => Kind::Warning { text },
            Event::BudgetSet(limits) => Kind::Budget { limits },
            Event::BoardSet { board, rows } => Kind::Tasks { board, rows },
        })
    }

    /// The event that the parent gets for this event of its child, if any.
    fn report(&self, child_run_id: RunId, event: &Event) -> Option<Kind> {
        let child_agent_id = self.name.clone();
        Some(match event {
            Event::Started(start) => Kind::SubagentSpawn { child_run_id, child_agent_id, profile: profile(start) },
            Event::Finished(finish) => match finish.end.clone() {
                End::Succeeded { response, .. } => Kind::SubagentResult { child_run_id, child_agent_id, response },
                End::Failed(failure) => Kind::SubagentError { child_run_id, child_agent_id, error: failure.error },
                End::Cancelled => Kind::SubagentError { child_run_id, child_agent_id, error: "cancelled".to_owned() },
            },
            _ => return None,
        })
    }
}

fn profile(start: &Start) -> Option<String> {
    Naming::of(start, None).profile.map(str::to_owned)
}

fn run_end(finish: &Finish) -> Kind {
    let failure = if let End::Failed(failure) = &finish.end { Some(failure) } else { None };
    Kind::RunEnd {
        status: Status::of_end(&finish.end),
        termination_reason: failure.and_then(|failure| failure.reason),
        error: failure.map(|failure| failure.error.clone()),
        usage: finish.usage,
    }
}

fn pause_reason(pause: &Pause) -> &'static str {
    match pause {
        Pause::Approval => "approval",
        Pause::Budget(_) => "budget",
        Pause::Signal => "signal",
        Pause::Timeout => "timeout",
        Pause::Outage(_) => "outage",
    }
}

fn files_of(changes: Vec<FileChange>) -> Vec<String> {
    changes.into_iter().filter(|change| !change.is_folder()).map(|change| change.path).collect()
}

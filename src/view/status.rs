//! A run and all below it, in one object: what `--json` prints.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::coverage::Coverage;
use super::naming::Naming;
use crate::state::{FamilyState, Member, RunState, Status};
use crate::types::event::{Approval, Millis, Pause};
use crate::types::finish::{End, Finish, TerminationReason};
use crate::types::id::{ApprovalId, RunId};
use crate::types::job::Job;
use crate::types::usage::{Shortfall, Usage};

/// Where a run stands, and what it gave.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The run.
    pub run_id: RunId,
    /// The same as `run_id`: a run has one trace for its whole life.
    pub trace_id: RunId,
    /// Shared by a lead, its children, and the runs that continue its chat.
    pub session_id: RunId,
    /// The conversation, for `--chat`.
    pub chat_id: RunId,
    /// The top-level run of its family, which is what `omni resume` continues.
    pub root_run_id: RunId,
    /// The agent's name.
    pub agent_id: String,
    /// `agent`, `map` or `program`.
    pub kind: &'static str,
    /// The folder that its family works in.
    pub workspace: String,
    /// Where it stands.
    pub status: Status,
    /// Why it ended or stopped without a result.
    pub termination_reason: Option<TerminationReason>,
    /// The answer.
    pub response: Option<String>,
    /// The answer as a value, when there is a schema.
    pub output: Option<Value>,
    /// What went wrong.
    pub error: Option<String>,
    /// With its children's.
    pub usage: Usage,
    /// How many files it and its children leave changed, where it works.
    pub files_changed: usize,
    /// How many commands it and its children ran, through `execute` or a declared tool.
    pub commands_run: usize,
    /// The runs below it, at any depth.
    pub children: Children,
    /// Worktrees whose changes have not been merged.
    pub unmerged: Vec<Unmerged>,
    /// What it and its children wait for a person to decide.
    pub approvals: Vec<PendingApproval>,
    /// The meter that ran out, while the run awaits budget.
    pub budget: Option<Shortfall>,
    /// What omni measured of its work, when it has a worktree or `verify`.
    pub receipt: Option<ReceiptReport>,
    /// How many tries it has had.
    pub attempts: u32,
    /// The start of its task.
    pub task: String,
    /// From `--tag`.
    pub tags: Vec<String>,
    /// From `--provenance`.
    pub provenance: Map<String, Value>,
    /// Milliseconds since the Unix epoch.
    pub started_at_ms: Millis,
    /// From its start to its end, to its stop, or to now if it is working. Pauses are included.
    pub duration_ms: Millis,
    /// For a map.
    #[serde(flatten)]
    pub map: Option<Coverage>,
}

/// A count of children.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Children {
    /// All of them.
    pub total: usize,
    /// Those that failed.
    pub failed: usize,
}

/// Work that is still in a worktree.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unmerged {
    /// What `omni merge` takes.
    pub run_id: RunId,
    /// The agent that did it.
    pub agent_id: String,
    /// What tells that run from its siblings: a worker's name, a map's item, or else the agent's name.
    pub label: String,
    /// The branch that holds it.
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
    /// The commit that holds it, if all of it could be committed.
    pub commit: Option<String>,
    /// The files that it changes.
    pub files: Vec<String>,
    /// Why `omni merge` refuses it without `--force`, if it does.
    pub objection: Option<String>,
}

/// A call that waits for a person.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PendingApproval {
    /// What `omni approve` and `omni deny` take.
    pub approval_id: ApprovalId,
    /// What the call needs.
    pub capability: String,
    /// The tool that was called.
    pub tool_name: String,
    /// The call's arguments or, for one worker of a batch, that worker's.
    pub arguments: Value,
    /// The agent that asks.
    pub agent_id: String,
    /// What tells that run from its siblings: a worker's name, a map's item, or else the agent's name.
    pub label: String,
    /// The run that asks, if it is a child.
    pub delegated_run_id: Option<RunId>,
    /// The top-level run that it holds up.
    pub root_run_id: RunId,
}

/// What omni measured, as against what the agent claims.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceiptReport {
    /// The worktree's branch.
    pub branch: Option<String>,
    /// The commit that it started from.
    pub base: Option<String>,
    /// The worktree's folder.
    pub worktree: Option<PathBuf>,
    /// What differs from the base.
    pub changed_files: Vec<String>,
    /// Where an agent can read the diff.
    pub diff_path: Option<String>,
    /// The last run of `verify`.
    pub verify: Option<VerifyReport>,
}

/// One run of `verify`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerifyReport {
    /// What ran.
    pub command: String,
    /// Whether it exited 0.
    pub passed: bool,
}

impl ReceiptReport {
    pub(crate) fn of(finish: &Finish) -> Option<Self> {
        let receipt = finish.receipt.as_ref();
        let verification = finish.verification.as_ref();
        (receipt.is_some() || verification.is_some()).then(|| Self {
            branch: receipt.map(|receipt| receipt.branch.clone()),
            base: receipt.map(|receipt| receipt.base.clone()),
            worktree: receipt.map(|receipt| receipt.path.clone()),
            changed_files: receipt.iter().flat_map(|it| &it.changes).map(|change| change.path.clone()).collect(),
            diff_path: receipt.and_then(|receipt| receipt.diff_path.clone()),
            verify: verification.map(|ran| VerifyReport { command: ran.command.clone(), passed: ran.passed }),
        })
    }
}

impl Unmerged {
    pub(crate) fn of(state: &RunState) -> Option<Self> {
        let finish = state.finish.as_deref()?;
        let receipt = state.unmerged_work()?;
        let files = receipt.changes.iter().map(|change| change.path.clone()).collect();
        Some(Self {
            run_id: state.id,
            agent_id: state.start.name.clone(),
            label: state.start.name.clone(),
            branch: receipt.branch.clone(),
            base: receipt.base.clone(),
            commit: receipt.commit.clone(),
            files,
            objection: objection(finish).map(str::to_owned),
        })
    }
}

/// The reason not to merge the work of a run that ended with `finish`, if there is one.
pub(crate) fn objection(finish: &Finish) -> Option<&'static str> {
    match finish.end {
        _ if failed_verify(finish) => Some("its verify failed"),
        End::Failed(_) => Some("it failed"),
        End::Succeeded { .. } | End::Cancelled => None,
    }
}

fn failed_verify(finish: &Finish) -> bool {
    finish.verification.as_ref().is_some_and(|verified| !verified.passed)
}

impl PendingApproval {
    pub(crate) fn new(asker: &RunState, label: &str, approval: &Approval, seen_from: RunId) -> Self {
        Self {
            approval_id: approval.id,
            capability: approval.action.capability.to_string(),
            tool_name: approval.tool_name.clone(),
            arguments: approval.arguments.clone(),
            agent_id: asker.start.name.clone(),
            label: label.to_owned(),
            delegated_run_id: (asker.id != seen_from).then_some(asker.id),
            root_run_id: asker.start.family,
        }
    }
}

impl Report {
    /// Where `run` stands. `None` unless it is a member of `family`.
    pub(crate) fn of(family: &FamilyState, run: RunId) -> Option<Self> {
        let Member { state, status, totals, .. } = family.member(run)?;
        let mut report = Self {
            status: *status,
            usage: totals.usage,
            children: Children { total: totals.descendants, failed: totals.failed_descendants },
            duration_ms: totals.last_at.saturating_sub(state.started_at),
            ..Self::alone(state)
        };
        for member in family.subtree(run) {
            let label = Naming::in_family(family, member).short_label();
            let state = &member.state;
            report.unmerged.extend(Unmerged::of(state).map(|work| Unmerged { label: label.to_owned(), ..work }));
            report.approvals.extend(state.undecided().map(|it| PendingApproval::new(state, label, it, run)));
        }
        let is_stopped = state.finish.is_none() && !family.is_driven;
        match family.root().state.pause.clone().filter(|_| is_stopped) {
            Some(Pause::Budget(shortfall)) => report.budget = Some(shortfall),
            Some(Pause::Timeout) => report.termination_reason = Some(TerminationReason::Timeout),
            Some(Pause::Outage(error)) => {
                report.termination_reason = Some(TerminationReason::ProviderError);
                report.error = Some(error);
            }
            Some(Pause::Approval | Pause::Signal) | None => {}
        }
        Some(report)
    }

    fn alone(state: &RunState) -> Self {
        let start = &state.start;
        let end = state.finish.as_ref().map(|finish| &finish.end);
        let (response, output, failure) = match end {
            Some(End::Succeeded { response, output }) => (Some(response.clone()), output.clone(), None),
            Some(End::Failed(failure)) => (None, None, Some(failure)),
            Some(End::Cancelled) | None => (None, None, None),
        };
        Self {
            run_id: state.id,
            trace_id: state.id,
            session_id: start.session,
            chat_id: start.chat,
            root_run_id: start.family,
            agent_id: start.name.clone(),
            kind: match start.request.job {
                Job::Agent { .. } => "agent",
                Job::Map(_) => "map",
                Job::Program { .. } => "program",
            },
            workspace: String::new(),
            status: end.map_or(Status::Working, Status::of_end),
            termination_reason: failure.and_then(|failure| failure.reason),
            response,
            output,
            error: failure.map(|failure| failure.error.clone()),
            usage: Usage::default(),
            files_changed: 0,
            commands_run: 0,
            children: Children::default(),
            unmerged: Vec::new(),
            approvals: Vec::new(),
            budget: None,
            receipt: state.finish.as_deref().and_then(ReceiptReport::of),
            attempts: state.attempts,
            task: start.request.message.chars().take(200).collect(),
            tags: start.request.options.tags.clone(),
            provenance: start.request.options.provenance.clone(),
            started_at_ms: state.started_at,
            duration_ms: 0,
            map: None,
        }
    }
}

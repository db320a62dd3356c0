//! The durable facts of a run. Their serde form is the stored format: see `FORMAT` in `journal/schema.rs`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::action::{Action, Preview};
use crate::change::FileChange;
use crate::config::{Effort, Provider, Role};
use crate::id::{ApprovalId, CallId, Digest, RunId};
use crate::message::{Reply, ToolResult};
use crate::usage::{Budget, Shortfall, Usage};

pub const MAX_TASK_BYTES: usize = 16 << 20;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

pub fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub run: RunId,
    pub at: Millis,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Arc<Start>),
    /// The agent was admitted, and what it sends with every request is settled.
    Prepared(Setup),
    /// Joins the conversation with the next request.
    MessageAdded {
        text: Arc<str>,
        from: Sender,
    },

    /// `reserved` is what the request is charged if no answer is ever recorded.
    ModelRequested {
        reserved: Usage,
    },
    ModelReplied {
        reply: Arc<Reply>,
        usage: Usage,
    },
    /// With `forfeits`, the provider may bill for the request, so its reservation stays charged.
    ModelFailed {
        error: String,
        usage: Usage,
        forfeits: bool,
    },
    /// `summary` stands in for the first `dropped` turns of the conversation as it was last sent.
    Compacted {
        dropped: usize,
        summary: Arc<str>,
        usage: Usage,
    },

    ApprovalRequested(Arc<Approval>),
    ApprovalDecided {
        approval: ApprovalId,
        decision: Arc<Decision>,
    },
    /// From here on the call has these arguments, which an approver put in place of the model's.
    CallEdited {
        call: CallId,
        tool_name: String,
        arguments: Arc<Value>,
    },
    /// The intent. With no [`Event::CallFinished`] after it, the outcome is unknown.
    CallStarted {
        call: CallId,
        allowed_by: String,
    },
    /// What a call is about to do to files, so that a crash can be settled by comparing contents.
    ChangesIntended {
        call: CallId,
        changes: Vec<FileChange>,
    },
    /// The same for any other change to files. What a command will make of a file is not known, so there `after`
    /// repeats `before`. A later event of the same run says what became of each path.
    ChangesBegun {
        tree: Option<RunId>,
        cause: Cause,
        changes: Vec<FileChange>,
    },
    /// There is nothing to record for these paths, although a change to them was begun.
    ChangesDropped {
        tree: Option<RunId>,
        paths: Vec<String>,
    },
    /// `tree` is the run whose worktree changed, or `None` for the family's workspace.
    FilesChanged {
        tree: Option<RunId>,
        call: Option<CallId>,
        changes: Vec<FileChange>,
        /// A sandboxed command made the changes. Those include files that git ignores, such as build output.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        in_sandbox: bool,
    },
    /// Programs are running whose changes only show by comparing the tree before and after.
    ComparisonBegun {
        tree: Option<RunId>,
    },
    /// All that those programs changed has been recorded.
    ComparisonEnded {
        tree: Option<RunId>,
    },
    CallFinished {
        call: CallId,
        result: ToolResult,
    },

    WorktreeCreated(Arc<Worktree>),
    Verified(Verification),
    /// `omni undo` took back what this run and those below it changed.
    Undone {
        tree: Option<RunId>,
        changes: Vec<FileChange>,
    },
    /// `omni redo` put back what an undo of this run had replaced.
    Redone {
        tree: Option<RunId>,
        changes: Vec<FileChange>,
    },
    /// The run's worktree was applied to its parent's workspace.
    Merged,
    /// `omni undo` gave up the work in the run's worktree, which is no longer there to merge.
    Discarded,
    /// `omni redo` took that back: the work can be merged again.
    Reinstated,
    /// Another attempt begins, with a fresh conversation. It may follow [`Event::Finished`].
    Restarted {
        after: Failure,
    },
    /// The run and all below it end as cancelled, now or when they are next driven.
    CancelRequested,
    Finished(Arc<Finish>),

    /// The run cannot go on for now. Any later progress lifts it.
    Paused(Pause),

    /// On a root: a process began to drive the family, in this workspace.
    Driven {
        workspace: PathBuf,
        /// Tells this copy of the workspace from a fresh clone at the same path.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mark: Option<String>,
    },
    /// On a root: no process drives the family, so until the next [`Event::Driven`] its runs end only by a cancellation.
    FoundStopped,
    /// On a root: a person let a resume go on although these files were no longer as the family left them.
    ChangesAccepted {
        changes: Vec<FileChange>,
    },
    /// On a root: these limits replace earlier ones on the same meters.
    BudgetSet(Budget),
    /// On a root: a person said "always" to `action`, for every run in `role`.
    Granted {
        role: Role,
        action: Action,
        approver: String,
    },
    /// On a root: something went wrong that ends no run.
    Warned(String),
    /// On a root: a program made a call inside `capture()`.
    Captured,
    /// On a root: such a program was started afresh, with this team for its new calls.
    Relaunched {
        team: Digest,
    },
    /// On a root: what files that a program's calls read were like, as a JSON object by path.
    FilesSurveyed {
        files: Digest,
    },
    /// On a root: a program is not to reuse this result.
    Outdated(Outdated),
    /// On a root: a program replaced the rows of one of its task boards.
    BoardSet {
        board: String,
        rows: Vec<Value>,
    },
}

/// A result whose run read files that a person has since changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outdated {
    /// The program's call: `run` itself, or the map that it is an item of.
    pub call: RunId,
    pub run: RunId,
    /// The attempt that gave the result.
    pub attempt: u32,
    /// Names them, for people.
    pub files: String,
}

/// Why files change, when no file tool changes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Command,
    /// Work is brought in from another tree.
    Merge,
    Undo,
    Redo,
    /// A resume writes recorded changes into a fresh clone.
    Restore,
}

impl Cause {
    /// The event that says that these changes were made.
    pub fn outcome(self, tree: Option<RunId>, changes: Vec<FileChange>) -> Event {
        match self {
            Self::Command => Event::FilesChanged { tree, call: None, changes, in_sandbox: true },
            Self::Merge => Event::FilesChanged { tree, call: None, changes, in_sandbox: false },
            Self::Undo => Event::Undone { tree, changes },
            Self::Redo => Event::Redone { tree, changes },
            // They are in the record already.
            Self::Restore => Event::ChangesDropped { tree, paths: changes.into_iter().map(|it| it.path).collect() },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub family: RunId,
    pub parent: Option<RunId>,
    /// The parent's call that started this run. `None` when a map or a program did.
    pub call: Option<CallId>,
    /// The public `agent_id`.
    pub name: String,
    pub session: RunId,
    /// The first run of this conversation.
    pub chat: RunId,
    /// How many delegations by models lie above this run.
    pub depth: u32,
    /// The recorded team.
    pub team: Digest,
    pub request: Request,
    /// On a root. It is part of the start so that no crash can leave a family without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Where a family began, and under what limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub workspace: PathBuf,
    pub budget: Budget,
}

/// What every way of starting a run builds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    /// The task; a map's template; a program's command line, as people are shown it.
    pub message: Arc<str>,
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Agent {
        role: Role,
        assignment: Option<Assignment>,
    },
    Map(MapJob),
    /// `input` is what was piped in, which a resume gives the script again.
    Program {
        file: PathBuf,
        args: Vec<String>,
        input: Option<Digest>,
    },
}

/// What a lead tells a worker beside its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub role: String,
    pub output_path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapJob {
    pub role: Role,
    /// The items, as JSON Lines.
    pub items: Digest,
    pub count: usize,
    pub min_coverage: f64,
    pub item_timeout: Option<Duration>,
}

/// What a caller lays over an agent's own settings. A map passes them on to its items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// A JSON Schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// The first pause between attempts, and the longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<(Duration, Duration)>,
    /// The name of a worktree beside the checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// The run whose conversation this one goes on with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continues: Option<RunId>,
    /// On a root: the cap on live children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub provenance: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The system instruction, as text.
    pub instruction: Digest,
    /// The tools on offer, as a JSON array of `ToolSpec`.
    pub tools: Digest,
    pub provider: Provider,
    pub model: String,
    /// The level really used, which may be the nearest that the model has.
    pub effort: Option<Effort>,
    pub max_steps: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Person,
    Omni(Nudge),
}

/// Why omni itself speaks to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nudge {
    Repeating,
    Empty,
    /// It wrote a tool call as text.
    WrittenCall,
    SchemaUnmet,
    VerifyFailed,
    Unmerged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub call: CallId,
    /// The tool's name as the model called it.
    pub tool_name: String,
    /// The call's arguments or, for one worker of a batch, that worker's.
    pub arguments: Value,
    pub action: Action,
    /// What asks: "rule ask-builders", "interactive-dev".
    pub asked_by: String,
    pub reason: Option<String>,
    pub preview: Preview,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub approver: String,
    pub note: Option<String>,
    /// Replaces the model's arguments.
    pub arguments: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// `Some` for `<repo>-NAME` beside the checkout; `None` for a private one in the state folder.
    pub name: Option<String>,
    pub branch: String,
    /// The commit that the agent started from.
    pub base: String,
    /// A commit that any clone has: `base` is this with `seed` applied.
    pub head: String,
    pub seed: Vec<FileChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub command: String,
    pub passed: bool,
    /// The end of what it printed.
    pub output: String,
}

/// What omni measured in a worktree when its agent ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub branch: String,
    pub base: String,
    /// The commit that holds all of the changes, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub path: PathBuf,
    pub changes: Vec<FileChange>,
    /// Where the parent can read the diff, under `/omni/results/`.
    pub diff_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finish {
    pub end: End,
    /// The run's own, without its children's.
    pub usage: Usage,
    /// What stays reserved for requests that were never answered.
    pub forfeited: Usage,
    pub steps: u32,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// `output` is the value that met the schema, and `response` is then its JSON.
    Succeeded {
        response: String,
        output: Option<Value>,
    },
    Failed(Failure),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: Option<TerminationReason>,
    pub error: String,
}

impl End {
    pub fn failed(reason: TerminationReason, error: impl Into<String>) -> Self {
        Self::Failed(Failure { reason: Some(reason), error: error.into() })
    }
}

/// Why a run ended without a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminationReason {
    /// It used all of its steps.
    MaxSteps,
    /// It ran out of time.
    Timeout,
    /// It kept making the same calls.
    ToolLoop,
    /// Its answer, or its conversation, was too long for the model.
    Length,
    /// The provider refused, or could not be reached.
    ProviderError,
    /// A worker did not write its file.
    MissingOutput,
    /// Its answer never met the schema.
    SchemaUnmet,
    /// Its work never passed `verify`.
    VerifyFailed,
    /// It gave up or gave no answer, its children all failed, or a map's coverage fell short.
    Incomplete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Approval,
    Budget(Shortfall),
    /// Ctrl-C or a signal.
    Signal,
    Timeout,
    Outage(String),
}

/// Task boards by name.
pub type Boards = BTreeMap<String, Vec<Value>>;

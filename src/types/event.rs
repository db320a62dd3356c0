//! The durable facts of a run. Their serde form is the stored format: see `FORMAT` in `journal/schema.rs`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::{Action, Preview};
use super::change::FileChange;
use super::finish::{Failure, Finish, Verification};
use super::id::{ApprovalId, CallId, Digest, RunId};
use super::job::{Role, Start};
use super::message::{Reply, ToolResult};
use super::provider::{Effort, Provider};
use super::usage::{Budget, Shortfall, Usage};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

pub fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
}

pub fn time_of(at: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(at)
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
    /// The agent was admitted, and its instruction, tools and model are fixed.
    Prepared(Setup),
    /// A message that joins the conversation with the next request.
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
    /// The call is about to run. With no [`Event::CallFinished`] after it, its outcome is unknown.
    CallStarted {
        call: CallId,
        allowed_by: String,
    },
    /// What a call is about to do to files. After a crash, comparing their contents shows whether it happened.
    ChangesIntended {
        call: CallId,
        changes: Vec<FileChange>,
    },
    /// Like [`Event::ChangesIntended`], for changes that no file tool makes. A command's result is not known in
    /// advance, so for a command `after` equals `before`. A later event of the same run gives each path's outcome.
    /// With no changes, it says only that a command was still writing, or that a merge found nothing to write.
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
    /// A command had these files open when omni died, and they changed after that, so a person may have saved them.
    ChangesUncertain {
        tree: Option<RunId>,
        paths: Vec<String>,
    },
    /// An event of an undo or a redo in another copy of the workspace. It counts only for commands in that copy.
    InCopy {
        workspace: PathBuf,
        event: Box<Event>,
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
    /// Agents can read these contents as `/omni/results/<name>`. That file is a copy, made again if it is missing.
    ResultStored {
        name: String,
        contents: Digest,
    },
    /// A worker's output file was written during a call that is not a file tool's.
    OutputWritten,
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
    /// `omni redo` reversed an [`Event::Discarded`], so the work can be merged again.
    Reinstated,
    /// Another attempt begins, with a fresh conversation. It may follow [`Event::Finished`].
    Restarted {
        after: Failure,
    },
    /// The run and all below it end as cancelled, now or when they are next driven.
    CancelRequested,
    Finished(Arc<Finish>),

    /// The run cannot go on for now. Any later progress clears the pause.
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
    /// On a root: a program with captured calls was started again, with this team for its new calls.
    Relaunched {
        team: Digest,
    },
    /// On a root: the state of the files that a program's calls read, as a JSON object keyed by path.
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
    /// The names of the changed files, for display.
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
            // Restored changes were recorded when they were first made.
            Self::Restore => Event::ChangesDropped { tree, paths: changes.into_iter().map(|it| it.path).collect() },
        }
    }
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
    /// The rule or policy profile that requires approval, such as "rule ask-builders" or "interactive-dev".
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

//! A call that has been checked and resolved, and has had no effect yet.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::files::change::Change;
use super::files::search::Search;
use super::permit::Permit;
use crate::types::action::{Action, Preview};
use crate::types::change::Blobs;
use crate::types::message::{Outcome, ToolResult};
use crate::workspace::{Masker, Workspace};

/// Whether a call that was running at a crash can be run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Safe,
    /// The call records its file changes in advance, so the files' contents tell whether it happened.
    CheckFiles,
    Unsafe,
}

pub struct Plan {
    pub actions: Vec<Action>,
    pub repeat: Repeat,
    /// It hands the call to code that is not omni's.
    pub runs_program: bool,
    /// Whether it may change files without recording them, so that the tree must be compared before and after.
    pub is_opaque: bool,
    /// Whether it stops its own processes when [`Permit::stop`] is cancelled. If so, await it rather than drop it.
    pub stops_itself: bool,
    work: Work,
}

type Run = Box<dyn FnOnce(Arc<dyn Permit>) -> BoxFuture<'static, ToolResult> + Send + Sync>;

enum Work {
    Change(Change),
    Call(Preview, Run),
}

impl Plan {
    pub fn change(actions: Vec<Action>, change: Change) -> Self {
        Self {
            actions,
            repeat: Repeat::CheckFiles,
            runs_program: false,
            is_opaque: false,
            stops_itself: false,
            work: Work::Change(change),
        }
    }

    /// A plan that only reads.
    pub fn reading<F: Future<Output = ToolResult> + Send + 'static>(
        actions: Vec<Action>,
        summary: String,
        run: impl FnOnce(Arc<dyn Permit>) -> F + Send + Sync + 'static,
    ) -> Self {
        let work = Work::Call(Preview::Call { summary }, Box::new(|permit| run(permit).boxed()));
        Self { actions, repeat: Repeat::Safe, runs_program: false, is_opaque: false, stops_itself: false, work }
    }

    pub fn search(actions: Vec<Action>, search: Search, workspace: &Workspace, limit: Duration) -> Self {
        let hidden = workspace.hidden().map(Path::to_owned);
        let summary = format!("search {}", search.start.path);
        Self::reading(actions, summary, move |permit| within(limit, search.tool, search.results(hidden, permit)))
    }

    /// A plan that hands over to code which is not omni's.
    pub fn program<F: Future<Output = ToolResult> + Send + 'static>(
        action: Action,
        repeatable: bool,
        preview: Preview,
        run: impl FnOnce(Arc<dyn Permit>) -> F + Send + Sync + 'static,
    ) -> Self {
        let repeat = if repeatable { Repeat::Safe } else { Repeat::Unsafe };
        let work = Work::Call(preview, Box::new(|permit| run(permit).boxed()));
        Self { actions: vec![action], repeat, runs_program: true, is_opaque: true, stops_itself: false, work }
    }

    pub fn opaque_if(self, is_opaque: bool) -> Self {
        Self { is_opaque, ..self }
    }

    pub fn stopping_itself_if(self, stops_itself: bool) -> Self {
        Self { stops_itself, ..self }
    }

    pub fn preview(&self, blobs: &dyn Blobs, masker: &Masker) -> Preview {
        match &self.work {
            Work::Change(change) => change.preview(blobs, masker),
            Work::Call(preview, _) => preview.clone(),
        }
    }

    /// Whether it is a change to files that can only fail as things stand.
    pub fn would_fail(&self, blobs: &dyn Blobs) -> bool {
        matches!(&self.work, Work::Change(change) if !change.is_possible(blobs))
    }

    /// Why it would be refused even if a person approved it.
    pub fn refusal(&self, blobs: &dyn Blobs) -> Option<String> {
        if let Work::Change(change) = &self.work { change.refusal(blobs) } else { None }
    }

    /// Carries out the plan, within the call's own timeout. Dropping the future kills its processes. An error means
    /// that a change could not be recorded; other failures are results.
    pub async fn execute(self, permit: Arc<dyn Permit>) -> anyhow::Result<ToolResult> {
        match self.work {
            Work::Change(change) => change.make(permit).await,
            Work::Call(_, run) => Ok(run(permit).await),
        }
    }
}

pub fn to_tool_result(result: Result<String, String>) -> ToolResult {
    result.map_or_else(ToolResult::error, ToolResult::success)
}

pub fn timed_out(what: &str, limit: Duration) -> ToolResult {
    let seconds = limit.as_secs();
    ToolResult::new(Outcome::Timeout, format!("{what} did not finish within {seconds} s (tool_call_timeout)."))
}

/// Bounds a call by `tool_call_timeout`.
pub async fn within(limit: Duration, what: &str, call: impl Future<Output = Result<String, String>>) -> ToolResult {
    tokio::time::timeout(limit, call).await.map_or_else(|_| timed_out(what, limit), to_tool_result)
}

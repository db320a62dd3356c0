//! A call that has been checked and resolved, and has had no effect yet.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::files::Change;
use crate::action::{Action, Preview};
use crate::change::{Blobs, FileChange};
use crate::message::{Outcome, ToolResult};

/// What may be done about a call that was in flight at a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Safe,
    /// It changes files through the permit, so comparing contents tells whether it happened.
    Settled,
    Unsafe,
}

/// Leave to carry out a plan. Only the gate implements this.
pub trait Permit: Send + Sync {
    fn blobs(&self) -> &dyn Blobs;
    /// Asked for each file that a search would read or list.
    fn allows(&self, action: &Action) -> bool;
    /// Called with the paths locked and the contents put. The intent is on disk when it returns.
    fn intend(&self, changes: Vec<FileChange>) -> BoxFuture<'_, anyhow::Result<()>>;
    /// Called once the changes are made, with the paths still locked.
    fn changed(&self, changes: Vec<FileChange>);
}

pub struct Plan {
    pub actions: Vec<Action>,
    pub repeat: Repeat,
    /// It may change files without telling the permit.
    pub runs_program: bool,
    work: Work,
}

type Run = Box<dyn FnOnce(Arc<dyn Permit>) -> BoxFuture<'static, ToolResult> + Send + Sync>;

enum Work {
    Change(Change),
    Call(Preview, Run),
}

impl Plan {
    pub(super) fn change(actions: Vec<Action>, change: Change) -> Self {
        Self { actions, repeat: Repeat::Settled, runs_program: false, work: Work::Change(change) }
    }

    /// A plan that only reads.
    pub(super) fn look<F: Future<Output = ToolResult> + Send + 'static>(
        actions: Vec<Action>,
        summary: String,
        run: impl FnOnce(Arc<dyn Permit>) -> F + Send + Sync + 'static,
    ) -> Self {
        let work = Work::Call(Preview::Call { summary }, Box::new(|permit| run(permit).boxed()));
        Self { actions, repeat: Repeat::Safe, runs_program: false, work }
    }

    /// A plan that hands over to code which is not omni's.
    pub(super) fn program<F: Future<Output = ToolResult> + Send + 'static>(
        action: Action,
        repeatable: bool,
        preview: Preview,
        run: impl FnOnce() -> F + Send + Sync + 'static,
    ) -> Self {
        let repeat = if repeatable { Repeat::Safe } else { Repeat::Unsafe };
        let work = Work::Call(preview, Box::new(|_| run().boxed()));
        Self { actions: vec![action], repeat, runs_program: true, work }
    }

    pub async fn preview(&self, blobs: &dyn Blobs) -> Preview {
        match &self.work {
            Work::Change(change) => change.preview(blobs),
            Work::Call(preview, _) => preview.clone(),
        }
    }

    /// Whether it is a change to files that can only fail as things stand.
    pub fn is_futile(&self, blobs: &dyn Blobs) -> bool {
        matches!(&self.work, Work::Change(change) if !change.is_possible(blobs))
    }

    /// Applies the call's own timeout. Dropping the future ends its processes. An error is always the permit's.
    pub async fn execute(self, permit: Arc<dyn Permit>) -> anyhow::Result<ToolResult> {
        match self.work {
            Work::Change(change) => change.make(permit).await,
            Work::Call(_, run) => Ok(run(permit).await),
        }
    }
}

pub fn told(result: Result<String, String>) -> ToolResult {
    result.map_or_else(ToolResult::error, ToolResult::success)
}

pub fn timed_out(what: &str, limit: Duration) -> ToolResult {
    let seconds = limit.as_secs();
    ToolResult::new(Outcome::Timeout, format!("{what} did not finish within {seconds} s (tool_call_timeout)."))
}

/// Bounds a call by `tool_call_timeout`.
pub async fn within(limit: Duration, what: &str, call: impl Future<Output = Result<String, String>>) -> ToolResult {
    tokio::time::timeout(limit, call).await.map_or_else(|_| timed_out(what, limit), told)
}

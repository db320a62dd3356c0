//! A run in memory: its state, kept in step with the journal, and the means to stop it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::frontend::{Frontend, Update};
use super::governor::Rank;
use crate::journal::Log;
use crate::state::RunState;
use crate::types::change::{Blobs, Durability};
use crate::types::event::{Decision, Entry, Event, Nudge, Sender, now};
use crate::types::finish::{End, Finish, Receipt, TerminationReason};
use crate::types::id::{ApprovalId, CallId, RunId};
use crate::types::job::Start;
use crate::types::message::ToolResult;
use crate::workspace::Masker;

/// Appends a family's events to the journal and shows them to the front end.
pub struct EventRecorder {
    pub log: Log,
    /// Masks secrets in warnings, which may quote what a hook or a server printed.
    pub masker: Masker,
    pub frontend: Arc<dyn Frontend>,
    /// Held from append to publish, so that events are published in the order in which they are stored.
    pub turn: Mutex<()>,
}

impl EventRecorder {
    /// Appends the event to the journal, applies it to the run's state, and shows it to the front end, in that order.
    fn record(&self, run: RunId, event: Event, apply: impl FnOnce(&Entry)) {
        let _turn = self.turn.lock();
        let entry = Entry { run, at: now(), event };
        self.log.append(entry.clone());
        apply(&entry);
        self.frontend.update(Update::Recorded(&entry));
    }

    /// Records a warning on the root run. It changes no run's state.
    pub fn warn(&self, root: RunId, text: &str) {
        self.record(root, Event::Warned(self.masker.mask(text).into_owned()), |_| {});
    }
}

pub struct Run {
    pub id: RunId,
    pub start: Arc<Start>,
    parent: Option<Arc<Run>>,
    state: Mutex<RunState>,
    recorder: Arc<EventRecorder>,
    /// Cancelled when this run, one above it, or the whole family is to stop.
    stop: CancellationToken,
    /// Set when this run was stopped for good, rather than to be resumed.
    cut_short: OnceLock<End>,
    /// Whether a task is executing this run. If so, that task will record the run's end.
    pub executing: AtomicBool,
}

/// The error that unwinds a run which was told to stop. [`Run::end_if_stopped`] says whether it ends or can be resumed.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
pub struct Stopped;

impl Run {
    pub fn new(
        state: RunState,
        parent: Option<Arc<Self>>,
        recorder: Arc<EventRecorder>,
        halt: &CancellationToken,
    ) -> Self {
        let stop = parent.as_ref().map_or(halt, |parent| &parent.stop).child_token();
        let id = state.id;
        let start = state.start.clone();
        let cancelled = state.cancel_requested && state.finish.is_none();
        let state = Mutex::new(state);
        let cut_short = OnceLock::new();
        let executing = AtomicBool::new(false);
        let run = Self { id, start, parent, state, recorder, stop, cut_short, executing };
        if cancelled {
            run.end_early(End::Cancelled);
        }
        run
    }

    pub fn state(&self) -> MutexGuard<'_, RunState> {
        self.state.lock()
    }

    pub fn record(&self, event: Event) {
        self.record_if(|_| Some(event));
    }

    /// Records the event that the closure returns, if any. The state stays locked from the check to the update.
    pub fn record_if(&self, event: impl FnOnce(&RunState) -> Option<Event>) {
        let mut state = self.state();
        let Some(event) = event(&state) else { return };
        self.recorder.record(self.id, event, |entry| state.apply(entry));
    }

    pub fn blobs(&self) -> &dyn Blobs {
        &self.recorder.log
    }

    pub async fn flush(&self, durability: Durability) -> Result<()> {
        Ok(self.recorder.log.flush(durability).await?)
    }

    /// The blocking version of [`Self::flush`].
    pub fn wait(&self, durability: Durability) -> Result<()> {
        Ok(self.recorder.log.wait(durability)?)
    }

    /// Records the end, with a result for each call that has none, so that the conversation can be continued.
    pub fn finish(&self, end: End, receipt: Option<Receipt>) {
        let step = self.state().open_step().cloned();
        for (step, index) in step.iter().flat_map(|step| (0..step.calls.len()).map(move |index| (step, index))) {
            if step.calls[index].result.is_none() {
                let result = ToolResult::unfinished();
                self.record(Event::CallFinished { call: CallId { step: step.number, index }, result });
            }
        }
        self.record_if(|state| {
            let usage = state.usage;
            let forfeited = state.forfeited();
            let steps = state.steps;
            let attempts = state.attempts;
            let verification = state.verification.clone();
            let finish = Finish { end, usage, forfeited, steps, attempts, verification, receipt };
            state.finish.is_none().then(|| Event::Finished(Arc::new(finish)))
        });
    }

    /// Records a decision, unless the approval is already decided or no longer needed.
    pub fn decide(&self, approval: ApprovalId, decision: &Arc<Decision>) {
        let decided = Event::ApprovalDecided { approval, decision: decision.clone() };
        self.record_if(|state| state.undecided().any(|open| open.id == approval).then_some(decided));
    }

    pub fn decision(&self, approval: ApprovalId) -> Option<Arc<Decision>> {
        self.state().approvals.get(&approval)?.1.clone()
    }

    /// Adds a message from omni itself before the agent's next step.
    pub fn nudge(&self, why: Nudge, text: impl Into<Arc<str>>) {
        self.record(Event::MessageAdded { text: text.into(), from: Sender::Omni(why) });
    }

    pub fn cancel(&self) {
        self.record_if(|state| (state.finish.is_none() && !state.cancel_requested).then_some(Event::CancelRequested));
        if self.state().cancel_requested {
            self.end_early(End::Cancelled);
        }
    }

    pub fn time_out(&self, error: String) {
        self.end_early(End::failed(TerminationReason::Timeout, error));
    }

    fn end_early(&self, end: End) {
        _ = self.cut_short.set(end);
        self.stop.cancel();
    }

    /// How a stopped run ends. `None` if it is only interrupted, and can be resumed.
    pub fn end_if_stopped(&self) -> Option<End> {
        self.cut_short.get().cloned().or_else(|| self.parent.as_ref()?.end_if_stopped().map(|_| End::Cancelled))
    }

    /// The run's priority in the governor's queue.
    pub fn rank(&self) -> Rank {
        Rank { depth: self.start.depth, begun: self.state().setup.is_some() }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Drops `work` if the run is stopped first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        tokio::select! {
            biased;
            () = self.stopped() => Err(Stopped),
            value = work => Ok(value),
        }
    }
}

//! The state of one run, folded from its events.

use std::sync::Arc;

use indexmap::IndexMap;

use super::step::{Call, Item, Step};
use crate::types::action::Action;
use crate::types::event::{
    Approval, Boards, Decision, Entry, Event, Millis, Nudge, Outdated, Pause, Sender, Setup, Worktree,
};
use crate::types::finish::{End, Failure, Finish, Receipt, Verification};
use crate::types::id::{ApprovalId, CallId, Digest, RunId};
use crate::types::job::{Role, Start};
use crate::types::usage::{Budget, Usage};

#[derive(Clone, Debug)]
pub struct RunState {
    pub id: RunId,
    pub start: Arc<Start>,
    pub started_at: Millis,
    /// When it left the governor's queue.
    pub admitted_at: Option<Millis>,
    /// The time of its latest event, or of its end.
    pub updated_at: Millis,
    pub setup: Option<Setup>,
    /// Everything said since the task, in order, across all attempts.
    pub items: Vec<Item>,
    /// Messages that join `items` with the next request.
    pub inbox: Vec<(Arc<str>, Sender)>,
    pub steps: u32,
    pub attempts: u32,
    /// The run's own, without its children's.
    pub usage: Usage,
    /// The time and the reservation of the request in flight.
    pub requested: Option<(Millis, Usage)>,
    forfeited: Usage,
    pub approvals: IndexMap<ApprovalId, (Arc<Approval>, Option<Arc<Decision>>)>,
    pub worktree: Option<Arc<Worktree>>,
    pub verification: Option<Verification>,
    /// Its worktree has nothing left to merge.
    pub merged: bool,
    pub undone: bool,
    pub cancel_requested: bool,
    pub pause: Option<Pause>,
    pub finish: Option<Arc<Finish>>,
    pub budget: Budget,
    pub grants: Vec<(Role, Action, String)>,
    pub boards: Boards,
    /// Whether this worker's output file was written during a call that is not a file tool's.
    pub has_written_output: bool,
    pub launches: Launches,
}

/// What a program's own events say about the starts of its script.
#[derive(Clone, Debug, Default)]
pub struct Launches {
    /// The number of the latest start, counting from 0.
    pub latest: u32,
    /// The team of the latest start, unless that is the first.
    pub team: Option<Digest>,
    /// The script has made a call inside `capture()`.
    pub has_captured: bool,
    pub outdated: Vec<Outdated>,
}

impl RunState {
    pub fn new(id: RunId, start: Arc<Start>, at: Millis) -> Self {
        Self {
            id,
            budget: start.origin.as_ref().map(|origin| origin.budget.clone()).unwrap_or_default(),
            start,
            started_at: at,
            admitted_at: None,
            updated_at: at,
            setup: None,
            items: Vec::new(),
            inbox: Vec::new(),
            steps: 0,
            attempts: 1,
            usage: Usage::default(),
            requested: None,
            forfeited: Usage::default(),
            approvals: IndexMap::new(),
            worktree: None,
            verification: None,
            merged: false,
            undone: false,
            cancel_requested: false,
            pause: None,
            finish: None,
            grants: Vec::new(),
            boards: Boards::new(),
            has_written_output: false,
            launches: Launches::default(),
        }
    }

    /// Folds the entries of one run. `None` if they do not begin with its start.
    pub fn fold<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry { run, at, event: Event::Started(start) } = entries.next()? else { return None };
        let mut state = Self::new(*run, start.clone(), *at);
        entries.for_each(|entry| state.apply(entry));
        Some(state)
    }

    pub fn apply(&mut self, &Entry { at, ref event, .. }: &Entry) {
        if self.finish.is_none() {
            self.updated_at = at;
        }
        match event {
            Event::Started(_) => {}
            Event::Prepared(setup) => {
                self.setup = Some(setup.clone());
                self.admitted_at = Some(at);
            }
            Event::MessageAdded { text, from } => self.inbox.push((text.clone(), *from)),
            Event::ModelRequested { reserved } => {
                self.forfeited = self.forfeited();
                self.requested = Some((at, *reserved));
                self.pause = None;
                self.items.extend(self.inbox.drain(..).map(|(text, from)| Item::Message { text, from }));
            }
            Event::ModelReplied { reply, usage } => {
                let requested_at = self.settle(*usage).unwrap_or(at);
                let calls = reply.calls().map(|_| Call::default());
                self.steps += 1;
                let number = self.steps;
                let reply = reply.clone();
                let calls = calls.collect();
                self.items.push(Item::Step(Step { number, requested_at, replied_at: at, reply, usage: *usage, calls }));
            }
            Event::ModelFailed { usage, forfeits, .. } => {
                if *forfeits {
                    self.forfeited = self.forfeited();
                }
                self.settle(*usage);
            }
            Event::Compacted { dropped, summary, usage } => {
                // Plain truncation makes no request, so it must not clear the reservation of one that a crash left
                // unanswered.
                if usage.model_calls > 0 {
                    self.settle(*usage);
                }
                self.items.push(Item::Compacted { dropped: *dropped, summary: summary.clone() });
            }
            Event::ApprovalRequested(approval) => _ = self.approvals.insert(approval.id, (approval.clone(), None)),
            Event::ApprovalDecided { approval, decision } => {
                self.approvals.entry(*approval).and_modify(|(_, decided)| *decided = Some(decision.clone()));
            }
            Event::CallEdited { call, arguments, .. } => {
                self.update(*call, |call| call.edited = Some(arguments.clone()))
            }
            Event::CallStarted { call, allowed_by } => {
                self.usage.tool_calls += u64::from(self.call(*call).is_some_and(|call| call.started_at.is_none()));
                self.pause = None;
                self.update(*call, |call| {
                    *call = Call {
                        started_at: call.started_at.or(Some(at)),
                        allowed_by: Some(allowed_by.clone()),
                        edited: call.edited.take(),
                        ..Call::default()
                    };
                });
            }
            Event::ChangesIntended { call, changes } => self.update(*call, |call| call.intended.clone_from(changes)),
            Event::FilesChanged { call: Some(call), changes, .. } => {
                self.update(*call, |call| call.changed |= changes.len() == call.intended.len());
            }
            Event::FilesChanged { .. }
            | Event::ChangesAccepted { .. }
            | Event::ChangesBegun { .. }
            | Event::ChangesDropped { .. }
            | Event::ChangesUncertain { .. }
            | Event::InCopy { .. }
            | Event::ComparisonBegun { .. }
            | Event::ComparisonEnded { .. } => {}
            Event::Undone { .. } => self.undone = true,
            Event::Redone { .. } => self.undone = false,
            Event::Reinstated => {
                self.merged = false;
                self.undone = false;
            }
            Event::Discarded => {
                self.merged = true;
                self.undone = true;
            }
            Event::CallFinished { call, result } => {
                self.update(*call, |call| (call.result, call.finished_at) = (Some(result.clone()), Some(at)));
            }
            Event::WorktreeCreated(worktree) => self.worktree = Some(worktree.clone()),
            Event::Verified(verification) => self.verification = Some(verification.clone()),
            Event::CancelRequested => self.cancel_requested = true,
            Event::Merged => self.merged = true,
            Event::Restarted { after } => {
                self.attempts += 1;
                self.undone = false;
                self.finish = None;
                self.verification = None;
                self.merged = false;
                self.cancel_requested = false;
                self.inbox.retain(|(_, from)| *from == Sender::Person);
                self.items.push(Item::Restarted { after: after.clone() });
            }
            Event::Finished(finish) => {
                // The totals are repeated in this event, so that a run can be summarised from its first and last events
                // alone.
                self.usage = finish.usage;
                self.forfeited = finish.forfeited;
                self.requested = None;
                self.steps = finish.steps;
                self.attempts = finish.attempts;
                self.finish = Some(finish.clone());
                self.pause = None;
            }
            Event::Paused(pause) => self.pause = Some(pause.clone()),
            Event::Driven { .. } => self.pause = None,
            Event::BudgetSet(budget) => self.budget.extend(budget),
            Event::Granted { role, action, approver } => {
                self.grants.push((role.clone(), action.clone(), approver.clone()));
            }
            Event::OutputWritten => self.has_written_output = true,
            Event::Captured => self.launches.has_captured = true,
            Event::Relaunched { team } => {
                self.launches.latest += 1;
                self.launches.team = Some(*team);
            }
            Event::Outdated(outdated) => self.launches.outdated.push(outdated.clone()),
            Event::FoundStopped | Event::Warned(_) | Event::FilesSurveyed { .. } | Event::ResultStored { .. } => {}
            Event::BoardSet { board, rows } => _ = self.boards.insert(board.clone(), rows.clone()),
        }
    }

    fn settle(&mut self, usage: Usage) -> Option<Millis> {
        self.usage += usage;
        self.requested.take().map(|(at, _)| at)
    }

    fn update(&mut self, id: CallId, change: impl FnOnce(&mut Call)) {
        let step = self.items.iter_mut().rev().find_map(|item| match item {
            Item::Step(step) if step.number == id.step => Some(step),
            _ => None,
        });
        if let Some(call) = step.and_then(|step| step.calls.get_mut(id.index)) {
            change(call);
        }
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.all_steps().rev().find(|step| step.number == id.step)?.calls.get(id.index)
    }

    pub fn all_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.items.iter().filter_map(Item::step)
    }

    /// What was said in the present attempt.
    pub fn attempt(&self) -> &[Item] {
        let restart = self.items.iter().rposition(|item| matches!(item, Item::Restarted { .. }));
        &self.items[restart.map_or(0, |at| at + 1)..]
    }

    /// The steps of the present attempt.
    pub fn attempt_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.attempt().iter().filter_map(Item::step)
    }

    /// The latest step, unless something was said after it.
    pub fn open_step(&self) -> Option<&Step> {
        self.items.last()?.step()
    }

    /// How many nudges of this kind the agent has had in the current attempt.
    pub fn nudges(&self, nudge: Nudge) -> usize {
        let said = |item: &&Item| matches!(item, Item::Message { from, .. } if *from == Sender::Omni(nudge));
        self.attempt().iter().filter(said).count()
    }

    pub fn messages_from_people(&self) -> usize {
        let read = self.items.iter().filter(|item| matches!(item, Item::Message { from: Sender::Person, .. }));
        read.count() + self.inbox.iter().filter(|(_, from)| *from == Sender::Person).count()
    }

    /// What stays charged for requests that were sent and never answered.
    pub fn forfeited(&self) -> Usage {
        let mut forfeited = self.forfeited;
        forfeited += self.requested.map(|(_, reserved)| reserved).unwrap_or_default();
        forfeited
    }

    /// What omni measured in its worktree, once it has ended.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.finish.as_ref()?.receipt.as_ref()
    }

    /// Its receipt, if that has changes which are still to be merged.
    pub fn unmerged_work(&self) -> Option<&Receipt> {
        self.receipt().filter(|receipt| !receipt.changes.is_empty() && !self.merged)
    }

    pub fn response(&self) -> Option<&str> {
        if let End::Succeeded { response, .. } = &self.finish.as_ref()?.end { Some(response) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let End::Failed(failure) = &self.finish.as_ref()?.end { Some(failure) } else { None }
    }

    pub fn model(&self) -> Option<&str> {
        self.setup.as_ref().map(|setup| &*setup.model)
    }

    pub fn effort(&self) -> Option<&'static str> {
        Some(self.setup.as_ref()?.effort?.name())
    }

    /// What was last asked about one part of a call, and any decision.
    pub fn approval(&self, call: CallId, part: usize) -> Option<&(Arc<Approval>, Option<Arc<Decision>>)> {
        let ids = std::iter::successors(Some(ApprovalId::of(self.id, call, part)), |id| Some(id.next()));
        ids.map_while(|id| self.approvals.get(&id)).last()
    }

    /// The approvals that a decision would still affect.
    pub fn undecided(&self) -> impl Iterator<Item = &Arc<Approval>> {
        // `verify` asks under the id that follows the last call of the step that it checks.
        let waits = |it: &Approval| self.call(it.call).map_or(it.call.step == self.steps, |call| call.result.is_none());
        let open = move |(approval, decision): &&(Arc<Approval>, Option<Arc<Decision>>)| {
            decision.is_none() && self.finish.is_none() && waits(approval)
        };
        self.approvals.values().filter(open).map(|(approval, _)| approval)
    }
}

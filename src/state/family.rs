//! The state of a whole family, folded from its events. Status, trace and resume all read it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::ledger::Ledger;
use super::run::RunState;
use super::status::Status;
use super::stops::{Stop, stops};
use crate::types::event::{Entry, Event, Millis};
use crate::types::id::{CallId, RunId};
use crate::types::job::Job;
use crate::types::usage::Usage;

pub struct FamilyState {
    /// In the order of their starts, so the root is first and parents come before their children.
    members: IndexMap<RunId, Member>,
    /// The ended runs that were counted but not kept, each with the index of the nearest member above it.
    counted: HashMap<RunId, usize>,
    /// Whether a process holds the family now.
    pub is_driven: bool,
    pub ledger: Ledger,
    /// Empty unless the state was folded from all of the family's entries.
    pub stops: Vec<Stop>,
    /// Each warning and how often it occurred. Empty unless the state was folded from all of the family's entries.
    pub warnings: IndexMap<String, usize>,
}

/// One run of a family, with totals that include its descendants.
pub struct Member {
    pub state: RunState,
    pub status: Status,
    pub totals: Totals,
    /// The index of the nearest member above it.
    above: Option<usize>,
    children: Vec<RunId>,
    children_by_call: HashMap<Option<CallId>, Vec<RunId>>,
}

/// Sums over a run and all the runs below it.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub usage: Usage,
    /// The time of the latest event, or the present time while a run is being driven.
    pub last_at: Millis,
    /// Whether a run waits for a decision.
    pub is_asking: bool,
    /// How many runs lie below, and how many of those have failed.
    pub descendants: usize,
    pub failed_descendants: usize,
}

impl Totals {
    fn of(state: &RunState) -> Self {
        let is_asking = state.undecided().next().is_some();
        Self { usage: state.usage, last_at: state.updated_at, is_asking, ..Self::default() }
    }

    fn add_child(&mut self, child: Self, has_failed: bool) {
        self.usage += child.usage;
        self.last_at = self.last_at.max(child.last_at);
        self.is_asking |= child.is_asking;
        self.descendants += child.descendants + 1;
        self.failed_descendants += child.failed_descendants + usize::from(has_failed);
    }
}

/// Takes in a family's runs one by one, parents first.
#[derive(Default)]
pub struct FamilyBuilder {
    members: IndexMap<RunId, Member>,
    counted: HashMap<RunId, usize>,
    ledger: Ledger,
}

impl FamilyBuilder {
    /// A child agent that has ended is only counted, unless it `is_wanted`. That keeps the memory for a large map low.
    pub fn add(&mut self, state: RunState, is_wanted: bool) {
        self.ledger.count(&state);
        let parent = state.start.parent;
        let above = parent.and_then(|id| self.members.get_index_of(&id).or_else(|| self.counted.get(&id).copied()));
        let is_agent = matches!(state.start.request.job, Job::Agent { .. });
        let is_done_with = is_agent && state.finish.is_some();
        if let Some(above) = above.filter(|_| is_done_with && !is_wanted) {
            self.members[above].totals.add_child(Totals::of(&state), state.failure().is_some());
            self.counted.insert(state.id, above);
            return;
        }
        if let Some(parent) = parent.and_then(|parent| self.members.get_mut(&parent)) {
            parent.children.push(state.id);
            parent.children_by_call.entry(state.start.call).or_default().push(state.id);
        }
        let member = Member {
            status: Status::Starting,
            totals: Totals::of(&state),
            above,
            children: Vec::new(),
            children_by_call: HashMap::new(),
            state,
        };
        self.members.insert(member.state.id, member);
    }

    /// `driven_at` is the present time, if a process holds the family. Gives `None` if no run was added.
    pub fn finish(self, driven_at: Option<Millis>) -> Option<FamilyState> {
        let Self { mut members, counted, ledger } = self;
        let pause = members.first()?.1.state.pause.clone();
        let is_driven = driven_at.is_some();
        // Going backwards reaches each run after all those below it.
        for index in (0..members.len()).rev() {
            let Member { state, status, totals, above, .. } = &mut members[index];
            totals.last_at = driven_at.filter(|_| state.finish.is_none()).unwrap_or(totals.last_at);
            let needs_slot = above.is_some() && matches!(state.start.request.job, Job::Agent { .. });
            let is_admitted = state.admitted_at.is_some() || !needs_slot;
            *status = match &state.finish {
                Some(finish) => Status::of_end(&finish.end),
                None => Status::of_unfinished(is_admitted, totals.is_asking, pause.as_ref(), is_driven),
            };
            let totals = *totals;
            let has_failed = *status == Status::Failed;
            if let Some(above) = *above {
                members[above].totals.add_child(totals, has_failed);
            }
        }
        Some(FamilyState { members, counted, is_driven, ledger, stops: Vec::new(), warnings: IndexMap::new() })
    }
}

impl FamilyState {
    /// Folds all of a family's entries, and keeps every run. `driven_at` is as for [`FamilyBuilder::finish`].
    pub fn fold(entries: &[Entry], driven_at: Option<Millis>) -> Option<Self> {
        let mut runs: IndexMap<RunId, RunState> = IndexMap::new();
        let mut warnings = IndexMap::new();
        for entry in entries {
            match &entry.event {
                Event::Warned(text) => *warnings.entry(text.clone()).or_default() += 1,
                Event::Started(start) => _ = runs.insert(entry.run, RunState::new(entry.run, start.clone(), entry.at)),
                _ => runs.get_mut(&entry.run).into_iter().for_each(|run| run.apply(entry)),
            }
        }
        let mut builder = FamilyBuilder::default();
        runs.into_values().for_each(|run| builder.add(run, true));
        let family = builder.finish(driven_at)?;
        let is_stopped = !family.is_driven && family.root().state.finish.is_none();
        Some(Self { stops: stops(entries, is_stopped), warnings, ..family })
    }

    pub fn root(&self) -> &Member {
        &self.members[0]
    }

    pub fn member(&self, run: RunId) -> Option<&Member> {
        self.members.get(&run)
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.values()
    }

    /// Parents come first.
    pub fn unfinished(&self) -> impl Iterator<Item = &RunState> {
        self.members().map(|member| &member.state).filter(|state| state.finish.is_none())
    }

    pub fn parent(&self, member: &Member) -> Option<&Member> {
        self.member(member.state.start.parent?)
    }

    pub fn children(&self, member: &Member) -> Vec<&Member> {
        member.children.iter().map(|child| &self.members[child]).collect()
    }

    /// The children that one call started or, with `None`, that a map or a program did.
    pub fn started_by(&self, member: &Member, call: Option<CallId>) -> Vec<&Member> {
        member.children_by_call.get(&call).into_iter().flatten().map(|child| &self.members[child]).collect()
    }

    /// The member `run` and the members below it.
    pub fn subtree(&self, run: RunId) -> impl Iterator<Item = &Member> {
        self.members().zip(self.mark_subtree(run)).filter_map(|(member, is_inside)| is_inside.then_some(member))
    }

    /// The ids of the member `run` and of all the runs below it, also those that were only counted.
    pub fn ids_in_subtree(&self, run: RunId) -> HashSet<RunId> {
        let is_inside = self.mark_subtree(run);
        let kept = self.members.keys().zip(0..);
        let counted = self.counted.iter().map(|(id, above)| (id, *above));
        kept.chain(counted).filter(|(_, index)| is_inside[*index]).map(|(id, _)| *id).collect()
    }

    fn mark_subtree(&self, run: RunId) -> Vec<bool> {
        let mut is_inside = Vec::with_capacity(self.members.len());
        for member in self.members() {
            is_inside.push(member.state.id == run || member.above.is_some_and(|above| is_inside[above]));
        }
        is_inside
    }

    /// The unfinished runs that nothing will drive again: they were cancelled, or a run above them was or has ended.
    /// Children come first.
    pub fn orphans(&self) -> Vec<RunId> {
        let mut going_on = HashSet::new();
        let mut orphans = Vec::new();
        for state in self.unfinished() {
            if !state.cancel_requested && state.start.parent.is_none_or(|parent| going_on.contains(&parent)) {
                going_on.insert(state.id);
            } else {
                orphans.push(state.id);
            }
        }
        orphans.reverse();
        orphans
    }

    /// How long the family had been running at time `at`, not counting the periods when it was stopped.
    pub fn clock(&self, at: Millis) -> Millis {
        let stopped = self.stops.iter().map(|stop| at.clamp(stop.from_ms, stop.to_ms) - stop.from_ms);
        at.saturating_sub(self.root().state.started_at + stopped.sum::<Millis>())
    }
}

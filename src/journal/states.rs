//! Folds what is stored into the state of a run, a chat or a family.

use anyhow::{Context, Result};

use super::Journal;
use super::read::Position;
use crate::state::{FamilyBuilder, FamilyState, RunState};
use crate::types::event::{Entry, Millis, now};
use crate::types::id::RunId;

impl Journal {
    pub fn state(&self, run: RunId) -> Result<Option<RunState>> {
        Ok(RunState::fold(&self.entries(run)?))
    }

    /// The run `last`, after all the runs that it continues.
    pub fn chat(&self, mut last: Option<RunId>) -> Result<Vec<RunState>> {
        let mut runs = Vec::new();
        while let Some(id) = last {
            let state = self.state(id)?.with_context(|| format!("the chat goes back to run {id}, which is gone"))?;
            last = state.start.request.options.continues;
            runs.push(state);
        }
        runs.reverse();
        Ok(runs)
    }

    /// A family's state, from its [outline](Self::outline). Children that are done with are kept only if `is_wanted`.
    pub fn family_state(&self, family: RunId, is_wanted: impl FnMut(&RunState) -> bool) -> Result<FamilyState> {
        Ok(self.family_state_and_position(family, is_wanted)?.0)
    }

    /// Like [`Self::family_state`], with the position after which the family's next entries will come.
    pub fn family_state_and_position(
        &self,
        family: RunId,
        mut is_wanted: impl FnMut(&RunState) -> bool,
    ) -> Result<(FamilyState, Position)> {
        let driven_at = self.driven_at(family)?;
        let mut builder = FamilyBuilder::default();
        let position = self.outline(family, |state| {
            let is_wanted = is_wanted(&state);
            builder.add(state, is_wanted);
        })?;
        Ok((builder.finish(driven_at).with_context(|| format!("there is no run {family}"))?, position))
    }

    /// A family with every step of every run, and the entries that it was folded from.
    pub fn whole_family(&self, family: RunId) -> Result<(FamilyState, Vec<Entry>)> {
        let driven_at = self.driven_at(family)?;
        let entries = self.family_entries(family)?;
        let state = FamilyState::fold(&entries, driven_at).with_context(|| format!("there is no run {family}"))?;
        Ok((state, entries))
    }

    /// The current time if the family is being driven. Call this before reading the events, so that a driver that stops
    /// in between has already recorded why.
    fn driven_at(&self, family: RunId) -> Result<Option<Millis>> {
        Ok(self.is_driven(family)?.then(now))
    }
}

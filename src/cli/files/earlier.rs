//! What earlier runs left unmerged in a named worktree, which a later run's work builds on.

use std::cmp::Reverse;

use anyhow::Result;

use super::stored::Stored;
use crate::git::MergedByHand;
use crate::state::RunState;
use crate::types::change::{Blobs, FileChange};
use crate::view::status::{Unmerged, objection};

impl Stored {
    /// The runs that worked in `run`'s worktree before it and are still unmerged, newest first.
    pub fn unmerged_before(&self, run: &RunState, by_hand: &mut MergedByHand<'_>) -> Result<Vec<RunState>> {
        let (Some(worktree), Some(own)) = (&run.worktree, run.receipt()) else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        // If the run started from the worktree's first commit, no earlier run left anything in it.
        if worktree.name.is_none() || own.base == worktree.head {
            return Ok(found);
        }
        let workspace = self.journal.workspace_of(self.family)?;

        for family in self.journal.families(Some(&workspace), u32::MAX)? {
            let mut here = Vec::new();
            self.journal.outline(family, |other| {
                if other.started_at < run.started_at && other.receipt().is_some_and(|it| it.path == own.path) {
                    here.push(other);
                }
            })?;
            let has_first = here.iter().filter_map(RunState::receipt).any(|it| it.base == worktree.head);
            found
                .extend(here.into_iter().filter(|other| {
                    Unmerged::of(other).is_some_and(|it| !by_hand.has(&it.base, it.commit.as_deref()))
                }));
            if has_first {
                break;
            }
        }
        found.sort_by_key(|other| Reverse(other.started_at));
        Ok(found)
    }

    /// The changes of `runs`, oldest first, with their contents copied into `blobs`.
    pub fn changes_of(&self, runs: &[RunState], blobs: &dyn Blobs) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for run in runs.iter().rev() {
            let own = run.receipt().map_or(&[][..], |receipt| &receipt.changes);
            self.journal.copy_contents(run.start.family, own, blobs)?;
            changes.extend_from_slice(own);
        }
        Ok(changes)
    }
}

/// The first of `runs`, given newest first, whose work should not be merged, and why.
/// A `verify` that passed vouches for all that was in the worktree by then.
pub(super) fn objected<'a>(runs: impl IntoIterator<Item = &'a RunState>) -> Option<(&'a RunState, &'static str)> {
    for run in runs {
        let finish = run.finish.as_deref()?;
        if let Some(why) = objection(finish) {
            return Some((run, why));
        }
        if finish.verification.as_ref().is_some_and(|verified| verified.passed) {
            break;
        }
    }
    None
}

//! `omni redo`.

use anyhow::Result;
use clap::Args;

use super::report::conclude_reversal;
use super::stored::{Stored, Which, append};
use crate::changes::{self, Record};
use crate::git::Checkout;
use crate::types::event::{Cause, Event};

/// Put back what `omni undo` took away
#[derive(Args)]
#[command(after_help = "\
Files that have changed since the undo are left alone, and named.

Example:
  omni redo last")]
pub struct Redo {
    #[command(flatten)]
    which: Which,
}

impl Redo {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let run = stored.run;
        let log = stored.log(stored.family, run)?;
        stored.settle(&log, |_| true)?;
        let entries = stored.entries()?;
        let record = Record::of(&entries);

        let mut redo = changes::Merge::default();
        let mut summary = format!("run {} has no undo to take back", run.short());
        let mut places = vec![record.tree_of(run), record.tree_above(run), None];
        places.dedup();
        for tree_id in places {
            let undone = record.undo_not_redone(run, tree_id);
            if undone.is_empty() || stored.is_gone(tree_id)? {
                continue;
            }
            let tree = stored.tree(tree_id)?;
            let here = stored.take_back(&log, Cause::Redo, tree_id, &tree, &undone)?;
            if !here.changes.is_empty() {
                summary = format!("redid run {} in {}", run.short(), tree.root().display());
                if tree_id.is_some() && tree_id == record.tree_of(run) && stored.has_named_worktree()? {
                    Checkout::commit_undo(tree.root(), &here.changes, &format!("Redo omni run {}", run.short()))?;
                }
            }
            redo.extend(here);
        }
        if record.is_discarded(run) && !redo.is_refused() {
            append(&log, run, [Event::Reinstated])?;
            summary =
                format!("the work of run {0} is back: `omni merge {0}` brings it into the workspace", run.short());
        }
        conclude_reversal(&self.which, run, &redo, &summary, "undo")
    }
}

//! `omni undo`.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;

use super::stored::{Stored, append, carry_out};
use super::{Which, files, name_what_is_left_out, report};
use crate::change::FileChange;
use crate::event::{Event, Receipt};
use crate::git::{Checkout, MergedByHand};
use crate::history::{self, Record};
use crate::problem::Problem;
use crate::state::RunState;
use crate::view::status::Unmerged;
use crate::{git, ui};

/// Take back what a run changed
#[derive(Args)]
#[command(after_help = "\
Files that have changed since are left alone, and named.

Example:
  omni undo last")]
pub struct Undo {
    #[command(flatten)]
    which: Which,
}

impl Undo {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let (run, log) = (stored.run, stored.log(stored.family, stored.run)?);
        let entries = stored.entries()?;
        let record = Record::of(&entries);
        // For a run with a worktree, what matters is what reached the workspace. Until any has, it is the worktree.
        let (above, own) = (record.tree_above(run), record.tree_of(run));
        let place = if record.work(run, above).is_empty() { own } else { above };
        let state = stored.state(run)?;
        let unmerged = Unmerged::of(&state).and(record.receipt(run));
        if place != above && !state.undone {
            refuse_if_merged_otherwise(&state, &stored, &self.which)?;
        }
        let is_named = state.worktree.is_some_and(|worktree| worktree.name.is_some());
        let is_gone = place == Some(run) && record.receipt(run).is_some_and(|receipt| !receipt.path.exists());
        let (mut undo, mut summary) =
            (history::Merge::default(), format!("run {} has no changes to undo", run.short()));
        if !is_gone {
            let tree = stored.tree(&record, place, &self.which)?;
            undo = history::undo(&tree, &record.standing_work(run, place), &log)?;
            if !undo.changes.is_empty() {
                let undone = Event::Undone { tree: place, changes: undo.changes.clone() };
                // A folder that is older than the run is the user's. File times lag the journal's clock a little.
                let began =
                    entries.iter().find(|entry| entry.run == run).map_or(0, |entry| entry.at.saturating_sub(10));
                carry_out(
                    &tree,
                    &undo.changes,
                    &log,
                    run,
                    SystemTime::UNIX_EPOCH + Duration::from_millis(began),
                    [undone],
                )?;
                summary = format!("undid run {} in {}", run.short(), tree.root().display());
                match record.receipt(run).filter(|_| is_named) {
                    Some(_) if place == own => {
                        Checkout::commit_undo(tree.root(), &undo.changes, &format!("Undo omni run {}", run.short()))?
                    }
                    Some(Receipt { branch, .. }) => summary += &format!("; the branch {branch} still holds its work"),
                    None => {}
                }
            }
        }
        let history::Merge { changes, conflicts } = undo;
        let is_refused = changes.is_empty() && !conflicts.is_empty();
        if let Some(receipt) = unmerged.filter(|_| !is_refused) {
            append(&log, run, [Event::Discarded])?;
            let left = if place == Some(run) { reverted(receipt) } else { receipt.clone() };
            git::tidy(&stored.journal.family_dir(stored.family), &left).inspect(|kept| ui::note(kept));
            if changes.is_empty() {
                summary = format!("discarded the unmerged work of run {}", run.short());
            }
        }
        if self.which.json {
            ui::json(&json!({"run_id": run, "files": files(&changes), "refused": conflicts}));
        } else if !is_refused {
            report(&changes, &summary);
            name_what_is_left_out(&stored, &record, "undo")?;
        }
        ensure!(conflicts.is_empty(), "changed since the run, and so left alone: {}", history::listed(&conflicts));
        Ok(())
    }
}

/// Undoing such work in its worktree would report success, and leave it in the workspace.
fn refuse_if_merged_otherwise(run: &RunState, stored: &Stored, which: &Which) -> Result<()> {
    let Some(receipt) = run.receipt().filter(|receipt| !receipt.changes.is_empty()) else { return Ok(()) };

    let workspace = stored.workspace(which)?;
    let (how, fix) = match MergedByHand::within(&workspace).has(&receipt.base, receipt.commit.as_deref()) {
        true => ("with git", "take it back with `git revert`".to_owned()),
        false if run.merged => {
            let reverse = format!("omni diff {} | git apply --reverse", run.id.short());
            ("along with other work", format!("undo the run that brought it, or use `{reverse}`"))
        }
        false => return Ok(()),
    };
    bail!(Problem::new(format!("run {} was merged {how}", run.id.short())).fix(fix))
}

/// What a worktree holds once its run has been undone in it.
fn reverted(receipt: &Receipt) -> Receipt {
    let back = |it: &FileChange| FileChange { path: it.path.clone(), before: it.after, after: it.before };
    Receipt { changes: receipt.changes.iter().map(back).collect(), ..receipt.clone() }
}

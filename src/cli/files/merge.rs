//! `omni merge`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;

use super::earlier;
use super::report::{files, report};
use super::stored::{Stored, StoredLog, Which, append};
use crate::changes::{self, Record};
use crate::git::{self, MergedByHand};
use crate::types::change::ChangeLog;
use crate::types::event::{Cause, Event};
use crate::types::id::RunId;
use crate::types::problem::Problem;
use crate::ui;
use crate::view::status::Unmerged;

/// Apply the changes in a run's worktree to the workspace
#[derive(Args)]
#[command(after_help = "\
A conflict changes nothing. Nothing is staged or committed.

Example:
  omni merge 3f9a")]
pub struct Merge {
    #[command(flatten)]
    which: Which,
    /// Merge even if the run or its verify failed, or its commit is on this branch already
    #[arg(long)]
    force: bool,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let entries = stored.entries()?;
        let record = Record::of(&entries);
        let own = record.receipt(stored.run);
        let below = if own.is_some() { Vec::new() } else { stored.unmerged()? };
        let (run, receipt) = match (own, below.as_slice()) {
            (Some(receipt), _) => (stored.run, Some(receipt)),
            (None, [only]) => (only.run_id, record.receipt(only.run_id)),
            (None, []) if record.has_receipts_below(stored.run) && record.tree_of(stored.run) != Some(stored.run) => {
                return nothing_to_merge(&self.which, stored.run, "has no unmerged work");
            }
            (None, []) => (stored.run, None),
            (None, several) => {
                let commands = several.iter().map(|it| format!("`omni merge {}` ({})", it.run_id.short(), it.label));
                let cause = format!("run {} has {} unmerged worktrees", stored.run.short(), several.len());
                bail!(Problem::new(cause).fix(format!("name one: {}", changes::listed(&Vec::from_iter(commands)))))
            }
        };
        let receipt = receipt.ok_or_else(|| match record.tree_of(run) == Some(run) {
            true => Problem::new(format!("run {} has not finished", run.short())).fix("resume it, or cancel it"),
            false => Problem::new(format!("run {} has no worktree to merge", run.short()))
                .fix(format!("what it changed is already in place: see `omni diff {}`", run.short())),
        })?;
        // Only the finished run is locked, so that a program can merge one child while its others work.
        let log = stored.log(run, run)?;
        stored.settle(&log, |interrupted| interrupted.run == run)?;
        let state = stored.state(run)?;
        // A parent's worktree that was merged and removed leaves the workspace as the place to merge to.
        let above = record.tree_above(run).filter(|above| record.receipt(*above).is_none_or(|it| it.path.exists()));
        if let Some(owner) = above.filter(|owner| record.receipt(*owner).is_none()) {
            let cause = format!("run {} has not finished with its worktree", owner.short());
            bail!(Problem::new(cause).fix("resume it, or cancel it"));
        }
        let tree = stored.tree(above)?;
        let mut by_hand = MergedByHand::within(tree.root());
        if !self.force && Unmerged::of(&state).is_some_and(|work| by_hand.has(&work.base, work.commit.as_deref())) {
            return nothing_to_merge(&self.which, run, "has been merged with git; --force applies it again");
        }
        let earlier = if state.merged { Vec::new() } else { stored.unmerged_before(&state, &mut by_hand)? };
        if Unmerged::of(&state).is_none() && earlier.is_empty() {
            let why = if state.merged { "has been merged or undone already" } else { "changed no files" };
            return nothing_to_merge(&self.which, run, why);
        }
        if let Some((failed, why)) = earlier::objected([&state].into_iter().chain(&earlier)).filter(|_| !self.force) {
            let id = run.short();
            let failed = failed.id.short();
            let cause = match failed == id {
                true => format!("run {id} is not merged, because {why}"),
                false => format!("run {id} is not merged, because it builds on run {failed}, and {why}"),
            };
            bail!(
                Problem::new(cause)
                    .fix(format!("see `omni diff {failed}`; to take it anyway, `omni merge {id} --force`"))
            );
        }
        let earlier_logs = earlier.iter().map(|it| stored.log(it.id, it.id)).collect::<Result<Vec<_>>>()?;
        let wanted = changes::overall(&[stored.changes_of(&earlier, &log)?, receipt.changes.clone()].concat());

        let merging = StoredLog { log: &log, run, tree: above, cause: Cause::Merge, copy: None };
        let changes::Merge { changes, conflicts, .. } = changes::merge_into(&tree, &wanted, &merging)?;
        if conflicts.is_empty() {
            if changes.is_empty() {
                // A later undo can then say why it has nothing to take back.
                merging.begin(Vec::new());
            }
            append(&log, run, [Event::Merged])?;
            for (other, log) in earlier.iter().zip(&earlier_logs) {
                append(log, other.id, [Event::Merged])?;
                ui::note(&format!(
                    "this includes run {}, which came before it in {}",
                    other.id.short(),
                    receipt.branch
                ));
            }
            git::tidy(&stored.journal.family_dir(stored.family), receipt).inspect(|kept| ui::note(kept));
        }
        if self.which.json {
            let merged = conflicts.is_empty();
            ui::json(&json!({"run_id": run, "merged": merged, "files": files(&changes), "conflicts": conflicts}));
        } else if conflicts.is_empty() {
            report(&changes, &format!("merged run {} into {}", run.short(), tree.root().display()));
        }
        let names = changes::listed(&conflicts);
        let id = run.short();
        ensure!(conflicts.is_empty(), "nothing was merged, because of conflicts in {names}; see `omni diff {id}`");
        Ok(())
    }
}

fn nothing_to_merge(which: &Which, run: RunId, why: &str) -> Result<()> {
    if which.json {
        ui::json(&json!({"run_id": run, "merged": false, "files": [], "conflicts": []}));
    }
    ui::note(&format!("nothing to merge: run {} {why}", run.short()));
    Ok(())
}

//! `omni undo`.

use anyhow::{Result, bail};
use clap::Args;

use super::report::{conclude_reversal, name_what_is_left_out};
use super::stored::{Stored, Which, append};
use crate::changes::{self, Record, TreeId};
use crate::git::{self, Checkout, MergedByHand};
use crate::journal::Log;
use crate::state::RunState;
use crate::types::change::FileChange;
use crate::types::event::{Cause, Event};
use crate::types::finish::Receipt;
use crate::types::problem::Problem;
use crate::ui;
use crate::view::status::Unmerged;

/// Take back what a run changed
#[derive(Args)]
#[command(after_help = "\
Files that have changed since are left alone, and named. `omni redo` takes an undo back.

Example:
  omni undo last")]
pub struct Undo {
    #[command(flatten)]
    which: Which,
}

impl Undo {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let run = stored.run;
        let log = stored.log(stored.family, run)?;
        stored.settle(&log, |_| true)?;
        let entries = stored.entries()?;
        let record = Record::of(&entries);
        // Undo the run where its work was merged to. If none of it has been merged, undo it in its own worktree.
        let above = record.tree_above(run);
        let own = record.tree_of(run);
        let tree_id = if record.work(run, above).is_empty() { own } else { above };
        let state = stored.state(run)?;
        if tree_id != above && !state.undone {
            refuse_if_merged_otherwise(&state, &stored, &record)?;
        }

        let mut undo = changes::Merge::default();
        let mut summary = format!("run {} has no changes to undo", run.short());
        if tree_id != Some(run) || !stored.is_gone(tree_id)? {
            let tree = stored.tree(tree_id)?;
            undo = take_back(&stored, &log, &record, tree_id, record.work_not_undone(run, tree_id))?;
            if !undo.changes.is_empty() {
                summary = format!("undid run {} in {}", run.short(), tree.root().display());
                match record.receipt(run).filter(|_| stored.has_named_worktree().unwrap_or(false)) {
                    Some(_) if tree_id == own => {
                        Checkout::commit_undo(tree.root(), &undo.changes, &format!("Undo omni run {}", run.short()))?
                    }
                    Some(Receipt { branch, .. }) => summary += &format!("; the branch {branch} still holds its work"),
                    None => {}
                }
            }
        }
        let outside = Vec::from_iter(record.work_not_undone(run, None).into_iter().filter(FileChange::is_outside));
        if tree_id.is_some() && !outside.is_empty() {
            undo.extend(take_back(&stored, &log, &record, None, outside)?);
        }
        undo.failures.extend(stored.unrecorded(&record)?);

        let discarded = Unmerged::of(&state).and(record.receipt(run)).filter(|_| !undo.is_refused());
        if let Some(receipt) = discarded {
            append(&log, run, [Event::Discarded])?;
            let left = if tree_id == Some(run) { reverted(receipt) } else { receipt.clone() };
            git::tidy(&stored.journal.family_dir(stored.family), &left).inspect(|kept| ui::note(kept));
            if undo.changes.is_empty() {
                summary = format!("discarded the unmerged work of run {}", run.short());
            }
        }
        if discarded.is_some() || !undo.changes.is_empty() {
            summary += &format!("; `omni redo {}` puts it back", run.short());
        }
        if undo.changes.is_empty() && discarded.is_none() {
            stored.ensure_whole()?;
        }
        let concluded = conclude_reversal(&self.which, run, &undo, &summary, "run");
        if !self.which.json && !undo.is_refused() {
            name_what_is_left_out(&stored, &record, "undo")?;
        }
        stored.ensure_whole().and(concluded)
    }
}

/// Undoes `work`, except in files where it may include an edit that a person made after omni died.
fn take_back(
    stored: &Stored,
    log: &Log,
    record: &Record<'_>,
    tree_id: TreeId,
    mut work: Vec<FileChange>,
) -> Result<changes::Merge> {
    let tree = stored.tree(tree_id)?;
    let uncertain = record.uncertain(stored.run, tree_id);
    let spared = changes::overall(&Vec::from_iter(work.extract_if(.., |change| uncertain.contains(&*change.path))));
    let mut undo = stored.take_back(log, Cause::Undo, tree_id, &tree, &work)?;
    for FileChange { path, before, .. } in spared {
        if !tree.version(&path).is_ok_and(|now| changes::alike(now, before)) {
            let why = format!(
                "it changed after omni was stopped, perhaps by you; `omni diff {}` shows what it held",
                stored.run.short()
            );
            undo.failures.push((path, why));
        }
    }
    Ok(undo)
}

/// Refuses a run whose work reached the workspace without a recorded merge of its own. Undoing it in its worktree would
/// report success, and leave the work in the workspace.
fn refuse_if_merged_otherwise(run: &RunState, stored: &Stored, record: &Record<'_>) -> Result<()> {
    let Some(receipt) = run.receipt().filter(|receipt| !receipt.changes.is_empty()) else { return Ok(()) };
    let reverse = format!("omni diff {} | git apply --reverse", run.id.short());
    // Only in a named worktree does a later run's merge bring this one's work.
    let is_private = run.worktree.as_ref().is_some_and(|worktree| worktree.name.is_none());
    let (how, fix) = match MergedByHand::within(&stored.workspace).has(&receipt.base, receipt.commit.as_deref()) {
        true => ("with git", "take it back with `git revert`".to_owned()),
        false if run.merged && (is_private || record.was_found_in_place(run.id)) => {
            ("without writing anything, as its changes were there already", format!("to remove them, use `{reverse}`"))
        }
        false if run.merged => ("along with other work", format!("undo the run that brought it, or use `{reverse}`")),
        false => return Ok(()),
    };
    bail!(Problem::new(format!("run {} was merged {how}", run.id.short())).fix(fix))
}

/// What a worktree holds once its run has been undone in it.
fn reverted(receipt: &Receipt) -> Receipt {
    Receipt { changes: receipt.changes.iter().map(FileChange::reversed).collect(), ..receipt.clone() }
}

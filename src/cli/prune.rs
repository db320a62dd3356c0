//! `omni prune`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::find::open_journal;
use super::flags::duration;
use crate::journal::Journal;
use crate::runtime::{Detail, Service};
use crate::types::event::now;
use crate::types::finish::Receipt;
use crate::types::id::RunId;
use crate::{git, ui};

/// Remove old finished runs, of every workspace
#[derive(Args)]
#[command(after_help = "\
A run stays if it is paused or interrupted, has unmerged work, or began a chat that a kept run continues.
The caches of sandboxed commands go too, where no command has run for as long.

Example:
  omni prune --older-than 7d")]
pub struct Prune {
    /// Remove runs that ended at least this long ago
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = duration)]
    older_than: Duration,
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the ids of the runs removed, and of those kept
    #[arg(long)]
    json: bool,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let journal = open_journal()?;
        let before = now().saturating_sub(self.older_than.as_millis().try_into().unwrap_or(u64::MAX));
        let mut removed = Vec::new();
        let mut kept = Vec::new();
        let mut gone = HashSet::new();
        for family in journal.finished_before(before)? {
            let lock = journal.try_lock(family)?;
            let is_continued = !journal.continuations(family)?.iter().all(|later| gone.contains(later));
            let receipts = receipts_if_all_merged(&journal, family);
            let why_kept = match &receipts {
                Err(_) => "it is damaged",
                Ok(_) if lock.is_none() => "another process is using it",
                Ok(None) => "it has unmerged work",
                Ok(Some(_)) => "its chat goes on",
            };
            let receipts = receipts.unwrap_or_else(|error| {
                // Keep a damaged run, because there is no way to tell whether it has unmerged work.
                ui::note(&format!("run {} is damaged: {}", family.short(), error.root_cause()));
                None
            });
            let Some((lock, receipts)) = lock.zip(receipts).filter(|_| !is_continued) else {
                kept.push((family, why_kept));
                continue;
            };
            if !self.dry_run {
                // Remove the worktrees that remain, such as those that a person merged with git instead of omni.
                let folder = journal.family_dir(family);
                receipts.iter().filter_map(|receipt| git::tidy(&folder, receipt)).for_each(|kept| ui::note(&kept));
                journal.remove(family, &lock)?;
            }
            gone.insert(family);
            removed.push(family);
        }
        if !self.dry_run {
            crate::sandbox::remove_caches(journal.dir(), self.older_than)
                .context("cannot remove the caches of commands")?;
            if !removed.is_empty() {
                journal.shrink()?;
            }
        }
        if self.json {
            ui::json(&json!({"removed": removed, "kept": Vec::from_iter(kept.iter().map(|(run, _)| run))}));
        } else {
            let verb = if self.dry_run { "would remove" } else { "removed" };
            let runs = ui::count(removed.len(), "run");
            let age = ui::elapsed(self.older_than);
            ui::out(&format!("{verb} {runs} that ended at least {age} ago"));
            kept.iter().for_each(|(run, why)| ui::out(&format!("kept {}: {why}", run.short())));
        }
        Ok(())
    }
}

/// The receipts of a family's worktrees, or `None` if any of them still holds work.
fn receipts_if_all_merged(journal: &Journal, family: RunId) -> Result<Option<Vec<Receipt>>> {
    let mut receipts = Vec::new();
    let mut has_unmerged = false;
    if journal.had_worktrees(family)? {
        journal.outline(family, |run| receipts.extend(run.receipt().cloned()))?;
        has_unmerged = !Service::new(journal.clone(), None).report(family, Detail::Brief)?.unmerged.is_empty();
    }
    Ok((!has_unmerged && !git::holds_work(&journal.family_dir(family), &receipts)).then_some(receipts))
}

//! `omni diff`.

use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::report::{files, name_what_is_left_out};
use super::stored::{Stored, Which};
use crate::changes::{self, Record};
use crate::fs::case::case_collisions;
use crate::types::change::{self, FileChange};
use crate::{git, ui};

/// Show what a run changed, as a patch
#[derive(Args)]
#[command(after_help = "\
Example:
  omni diff last")]
pub struct Diff {
    #[command(flatten)]
    which: Which,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        // A run that was killed may have changes that only the files know of yet.
        let is_driven = stored.journal.is_driven(stored.family)?;
        if !is_driven
            && !stored.folders().interrupted()?.is_empty()
            && let Ok(log) = stored.log(stored.family, stored.run)
        {
            stored.settle(&log, |_| true)?;
        }
        let run = stored.run;
        let entries = stored.entries()?;
        let record = Record::of(&entries);
        let measured = record.receipt(run).map(|receipt| receipt.changes.clone());
        let changes = measured.unwrap_or_else(|| changes::net(record.work(run, record.tree_of(run))));
        let is_for_reading = self.which.json || std::io::stdout().is_terminal();
        let diff = if is_for_reading { changes::unified(&changes, &stored)? } else { applicable(&changes, &stored)? };
        if self.which.json {
            ui::json(&json!({"run_id": run, "files": files(&changes), "diff": diff}));
            return stored.ensure_whole();
        }
        let unrecorded = if is_driven { Vec::new() } else { stored.unrecorded(&record)? };
        match () {
            () if diff.is_empty() && (!unrecorded.is_empty() || stored.ensure_whole().is_err()) => {}
            () if diff.is_empty() => ui::note(&format!("run {} changed no files", run.short())),
            () if is_for_reading => ui::diff(&diff),
            () => ui::out(&diff),
        }
        let outside = record.work_outside(run);
        if !outside.is_empty() {
            let names = changes::listed(&Vec::from_iter(change::paths(&outside)));
            ui::note(&format!("it also changed files outside the workspace, which `omni undo` takes back: {names}"));
        }
        if !unrecorded.is_empty() {
            ui::note(&format!(
                "this leaves out changes that are not recorded: {}",
                changes::listed_with_reasons(&unrecorded)
            ));
        }
        name_what_is_left_out(&stored, &record, "diff")?;
        stored.ensure_whole()
    }
}

/// A patch that carries binary files too.
fn applicable(changes: &[FileChange], stored: &Stored) -> Result<String> {
    let mut failure = None;
    let patch = changes::unified_with(changes, stored, &mut |old, new| {
        git::binary_patch(old, new).map_err(|error| failure = Some(error)).ok()
    })?;
    if let Some(error) = failure {
        ui::note(&format!("`git apply` will refuse this patch, which only names its binary files: {error:#}"));
    }
    if case_collisions(change::paths(changes)).next().is_some() {
        ui::note(
            "this patch changes the case of a name: on a disk that ignores case, `git apply --reject` deletes the file",
        );
    }
    Ok(patch)
}

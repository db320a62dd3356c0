//! What the commands that work on files say when they are done.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::stored::{Stored, Which};
use crate::changes::{self, Record};
use crate::fs::tree::checkout_around;
use crate::types::change::FileChange;
use crate::types::id::RunId;
use crate::ui;
use crate::view::status::Unmerged;

/// Says what of a run's work `command` does not cover.
pub fn name_what_is_left_out(stored: &Stored, record: &Record<'_>, command: &str) -> Result<()> {
    if record.ran_opaque_programs(stored.run) && checkout_around(&stored.workspace).is_none() {
        ui::note("this leaves out what programs outside the sandbox changed: that shows only in a git repository");
    }
    for Unmerged { run_id, label, .. } in stored.unmerged()?.iter().filter(|other| other.run_id != stored.run) {
        ui::note(&format!("{label} has unmerged work: omni {command} {}", run_id.short()));
    }
    Ok(())
}

/// Prints what an undo or a redo did, and fails if it left any file alone. `since` names what was being reversed, for
/// the message: "run" or "undo".
pub fn conclude_reversal(
    which: &Which,
    run: RunId,
    reversal: &changes::Merge,
    summary: &str,
    since: &str,
) -> Result<()> {
    let changes::Merge { changes, conflicts, failures } = reversal;
    if which.json {
        let refused = Vec::from_iter(conflicts.iter().chain(failures.iter().map(|(path, _)| path)));
        ui::json(&json!({"run_id": run, "files": files(changes), "refused": refused}));
    } else if !reversal.is_refused() {
        report(changes, summary);
    }
    let mut complaints = Vec::new();
    if !conflicts.is_empty() {
        complaints.push(format!("changed since the {since}, and so left alone: {}", changes::listed(conflicts)));
    }
    if !failures.is_empty() {
        complaints.push(format!("could not be put back: {}", changes::listed_with_reasons(failures)));
    }
    ensure!(complaints.is_empty(), complaints.join("; "));
    Ok(())
}

pub fn files(changes: &[FileChange]) -> Vec<Value> {
    let changes = changes.iter().filter(|change| !change.is_folder());
    let mut files: Vec<_> = changes.map(|it| json!({"path": it.path, "change": changes::kind(it)})).collect();
    files.dedup_by(|a, b| a["path"] == b["path"]);
    files
}

pub fn report(changes: &[FileChange], summary: &str) {
    for change in changes.iter().filter(|change| !change.is_folder()) {
        ui::out(&format!("{:<8} {}", changes::kind(change), ui::inert(&change.path).replace('\n', "\\n")));
    }
    ui::note(summary);
}

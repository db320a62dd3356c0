//! `omni diff`, `merge`, `undo`, `redo` and `publish`.

mod diff;
mod earlier;
mod merge;
mod publish;
mod redo;
mod stored;
mod undo;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

pub use self::diff::Diff;
pub use self::merge::Merge;
pub use self::publish::Publish;
pub use self::redo::Redo;
use self::stored::Stored;
pub use self::undo::Undo;
use crate::change::FileChange;
use crate::history::{self, Record};
use crate::id::RunId;
use crate::tree::checkout_around;
use crate::ui;
use crate::view::status::Unmerged;

#[derive(Args)]
struct Which {
    /// A run id, a unique prefix of one, or `last`
    id: String,
    /// The workspace, if it is not where the run was
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Says what of a run's work `command` does not cover.
fn name_what_is_left_out(stored: &Stored, record: &Record<'_>, command: &str) -> Result<()> {
    if record.ran_opaque_programs(stored.run) && checkout_around(&stored.workspace).is_none() {
        ui::note("this leaves out what programs outside the sandbox changed: that shows only in a git repository");
    }
    for Unmerged { run_id, label, .. } in stored.unmerged()?.iter().filter(|other| other.run_id != stored.run) {
        ui::note(&format!("{label} has unmerged work: omni {command} {}", run_id.short()));
    }
    Ok(())
}

/// Prints what an undo or a redo did, and fails if it left any file alone. `since` is what it was to take back.
fn conclude_reversal(which: &Which, run: RunId, reversal: &history::Merge, summary: &str, since: &str) -> Result<()> {
    let history::Merge { changes, conflicts, failures } = reversal;
    if which.json {
        let refused = Vec::from_iter(conflicts.iter().chain(failures.iter().map(|(path, _)| path)));
        ui::json(&json!({"run_id": run, "files": files(changes), "refused": refused}));
    } else if !reversal.is_refused() {
        report(changes, summary);
    }
    let mut complaints = Vec::new();
    if !conflicts.is_empty() {
        complaints.push(format!("changed since the {since}, and so left alone: {}", history::listed(conflicts)));
    }
    if !failures.is_empty() {
        let explained = Vec::from_iter(failures.iter().map(|(path, why)| format!("{path} ({why})")));
        complaints.push(format!("could not be put back: {}", history::listed(&explained)));
    }
    ensure!(complaints.is_empty(), complaints.join("; "));
    Ok(())
}

fn files(changes: &[FileChange]) -> Vec<Value> {
    let changes = changes.iter().filter(|change| !change.is_folder());
    let mut files: Vec<_> = changes.map(|it| json!({"path": it.path, "change": history::kind(it)})).collect();
    files.dedup_by(|a, b| a["path"] == b["path"]);
    files
}

fn report(changes: &[FileChange], summary: &str) {
    for change in changes.iter().filter(|change| !change.is_folder()) {
        ui::out(&format!("{:<8} {}", history::kind(change), ui::inert(&change.path).replace('\n', "\\n")));
    }
    ui::note(summary);
}

//! `omni diff`, `merge`, `undo` and `publish`.

mod diff;
mod earlier;
mod merge;
mod publish;
mod stored;
mod undo;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

pub use self::diff::Diff;
pub use self::merge::Merge;
pub use self::publish::Publish;
use self::stored::Stored;
pub use self::undo::Undo;
use crate::change::FileChange;
use crate::history::{self, Record};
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
    if record.ran_commands(stored.run) && checkout_around(&stored.journal.workspace_of(stored.family)?).is_none() {
        ui::note("this leaves out whatever its commands changed: omni records that only in a git repository");
    }
    for Unmerged { run_id, label, .. } in stored.unmerged()?.iter().filter(|other| other.run_id != stored.run) {
        ui::note(&format!("{label} has unmerged work: omni {command} {}", run_id.short()));
    }
    Ok(())
}

fn files(changes: &[FileChange]) -> Vec<Value> {
    let mut files: Vec<_> = changes.iter().map(|it| json!({"path": it.path, "change": history::kind(it)})).collect();
    files.dedup_by(|a, b| a["path"] == b["path"]);
    files
}

fn report(changes: &[FileChange], summary: &str) {
    for change in changes {
        ui::out(&format!("{:<8} {}", history::kind(change), ui::inert(&change.path).replace('\n', "\\n")));
    }
    ui::note(summary);
}

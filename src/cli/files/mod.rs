//! `omni diff`, `merge`, `undo` and `publish`.

mod stored;

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use clap::Args;
use console::Style;
use serde_json::{Value, json};

use self::stored::{Stored, carry_out};
use crate::change::FileChange;
use crate::event::Event;
use crate::history::{self, Record};
use crate::problem::Problem;
use crate::view::status::Unmerged;
use crate::{git, ui};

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

/// Show what a run changed, as a patch
#[derive(Args)]
#[command(after_help = "\
Example:
  omni diff last")]
pub struct Diff {
    #[command(flatten)]
    which: Which,
}

/// Apply the changes in a run's worktree to the workspace
#[derive(Args)]
#[command(after_help = "\
A conflict changes nothing. Nothing is staged or committed.

Example:
  omni merge 3f9a")]
pub struct Merge {
    #[command(flatten)]
    which: Which,
}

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

/// Push a worktree's branch, and print the clone URL
#[derive(Args)]
#[command(after_help = "\
Example:
  omni publish ../shop-fix-login --remote origin")]
pub struct Publish {
    /// The worktree whose branch to push
    #[arg(default_value = ".")]
    path: PathBuf,
    /// A remote's name or a URL [default: the branch's remote for pushing, or origin]
    #[arg(long, value_name = "R")]
    remote: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let (run, entries) = (stored.run, stored.entries()?);
        let record = Record::of(&entries);
        let measured = record.receipt(run).map(|receipt| receipt.changes.clone());
        let changes = measured.unwrap_or_else(|| history::net(record.work(run, record.tree_of(run))));
        let diff = history::unified(&changes, &stored)?;
        if self.which.json {
            ui::json(&json!({"run_id": run, "files": files(&changes), "diff": diff}));
            return Ok(());
        }
        match () {
            () if diff.is_empty() => ui::note(&format!("run {} changed no files", run.short())),
            () if std::io::stdout().is_terminal() => ui::out(&coloured(&diff)),
            () => ui::out(&diff),
        }
        for Unmerged { run_id, agent_id, .. } in stored.unmerged()?.iter().filter(|other| other.run_id != run) {
            ui::note(&format!("{agent_id} has unmerged work: omni diff {}", run_id.short()));
        }
        Ok(())
    }
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let stored = Stored::find(&self.which)?;
        let entries = stored.entries()?;
        let record = Record::of(&entries);
        let (run, receipt) = match (record.receipt(stored.run), stored.unmerged()?.as_slice()) {
            (Some(receipt), _) => (stored.run, Some(receipt)),
            (None, [only]) => (only.run_id, record.receipt(only.run_id)),
            (None, []) => (stored.run, None),
            (None, several) => {
                let commands = several.iter().map(|it| format!("`omni merge {}` ({})", it.run_id.short(), it.agent_id));
                let cause = format!("run {} has {} unmerged worktrees", stored.run.short(), several.len());
                bail!(Problem::new(cause).fix(format!("name one: {}", history::listed(&Vec::from_iter(commands)))))
            }
        };
        let receipt = receipt.ok_or_else(|| match record.tree_of(run) == Some(run) {
            true => Problem::new(format!("run {} has not finished", run.short())).fix("resume it, or cancel it"),
            false => Problem::new(format!("run {} has no worktree to merge", run.short()))
                .fix(format!("what it changed is already in place: see `omni diff {}`", run.short())),
        })?;
        // Only the finished run is locked, so that a program can merge one child while its others work.
        let log = stored.log(run, run)?;
        // A parent's worktree that was merged and removed leaves the workspace as the place to merge to.
        let above = record.tree_above(run).filter(|above| record.receipt(*above).is_none_or(|it| it.path.exists()));
        let tree = stored.tree(&record, above, &self.which)?;
        // Merges that a program starts together take turns.
        let turn = File::open(tree.root())?;
        turn.lock()?;
        let history::Merge { mut changes, conflicts } = history::merge(&tree, &receipt.changes, &log)?;
        if conflicts.is_empty() {
            let changed = Event::FilesChanged { tree: above, call: None, changes: changes.clone() };
            carry_out(&tree, &changes, &log, run, SystemTime::UNIX_EPOCH, [changed, Event::Merged])?;
            git::tidy(&stored.journal.family_dir(stored.family), receipt).inspect(|kept| ui::note(kept));
        } else {
            changes.clear();
        }
        if self.which.json {
            let merged = conflicts.is_empty();
            ui::json(&json!({"run_id": run, "merged": merged, "files": files(&changes), "conflicts": conflicts}));
        } else if conflicts.is_empty() {
            report(&changes, &format!("merged run {} into {}", run.short(), tree.root().display()));
        }
        let (names, id) = (history::listed(&conflicts), run.short());
        ensure!(conflicts.is_empty(), "nothing was merged, because of conflicts in {names}; see `omni diff {id}`");
        Ok(())
    }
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
        let tree = stored.tree(&record, place, &self.which)?;
        let history::Merge { changes, conflicts } = history::undo(&tree, &record.standing_work(run, place), &log)?;
        let undone = (!changes.is_empty()).then(|| Event::Undone { tree: place, changes: changes.clone() });
        // A folder that is older than the run is the user's. File times lag the journal's clock a little.
        let began = entries.iter().find(|entry| entry.run == run).map_or(0, |entry| entry.at.saturating_sub(10));
        carry_out(&tree, &changes, &log, run, SystemTime::UNIX_EPOCH + Duration::from_millis(began), undone)?;
        if self.which.json {
            ui::json(&json!({"run_id": run, "files": files(&changes), "refused": conflicts}));
        } else if !changes.is_empty() {
            report(&changes, &format!("undid run {} in {}", run.short(), tree.root().display()));
        } else if conflicts.is_empty() {
            ui::note(&format!("run {} has no changes to undo", run.short()));
        }
        ensure!(conflicts.is_empty(), "changed since the run, and so left alone: {}", history::listed(&conflicts));
        Ok(())
    }
}

impl Publish {
    pub fn run(self) -> Result<()> {
        let published = git::publish(&self.path, self.remote.as_deref())?;
        if self.json {
            ui::json(&published);
            return Ok(());
        }
        ui::note(&format!("pushed {} at {:.8}", published.branch, published.commit));
        if !published.uncommitted.is_empty() {
            ui::note(&format!("not committed, and so not pushed: {}", history::listed(&published.uncommitted)));
        }
        ui::out(&ui::inert(&published.url));
        Ok(())
    }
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

fn coloured(diff: &str) -> String {
    let mut in_header = false;
    let lines = diff.lines().map(|line| {
        in_header = line.starts_with("diff ") || in_header && !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if in_header => Style::new().bold(),
            Some('@') => Style::new().cyan(),
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            _ => Style::new(),
        };
        format!("{}\n", style.apply_to(ui::inert(line)))
    });
    lines.collect()
}

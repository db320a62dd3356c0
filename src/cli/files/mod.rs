//! `omni diff`, `merge`, `undo` and `publish`.

mod earlier;
mod stored;

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use clap::Args;
use console::Style;
use serde_json::{Value, json};

use self::stored::{Stored, append, carry_out};
use crate::change::FileChange;
use crate::event::{Event, Receipt};
use crate::history::{self, Record};
use crate::problem::Problem;
use crate::tree::checkout_around;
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
    /// Merge even if the run or its verify failed
    #[arg(long)]
    force: bool,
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
    /// The worktree whose branch to push [default: the one that you are in]
    path: Option<PathBuf>,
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
        let is_for_reading = self.which.json || std::io::stdout().is_terminal();
        let diff = if is_for_reading { history::unified(&changes, &stored)? } else { applicable(&changes, &stored)? };
        if self.which.json {
            ui::json(&json!({"run_id": run, "files": files(&changes), "diff": diff}));
            return Ok(());
        }
        match () {
            () if diff.is_empty() => ui::note(&format!("run {} changed no files", run.short())),
            () if is_for_reading => ui::out(&coloured(&diff)),
            () => ui::out(&diff),
        }
        name_what_is_left_out(&stored, &record, "diff")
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
                let commands = several.iter().map(|it| format!("`omni merge {}` ({})", it.run_id.short(), it.label));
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
        let state = stored.state(run)?;
        let earlier = if state.merged { Vec::new() } else { stored.unmerged_before(&state)? };
        if Unmerged::of(&state).is_none() && earlier.is_empty() {
            let why = if state.merged { "has been merged or undone already" } else { "changed no files" };
            if self.which.json {
                ui::json(&json!({"run_id": run, "merged": false, "files": [], "conflicts": []}));
            }
            ui::note(&format!("nothing to merge: run {} {why}", run.short()));
            return Ok(());
        }
        if let Some((failed, why)) = earlier::objected([&state].into_iter().chain(&earlier)).filter(|_| !self.force) {
            let (id, failed) = (run.short(), failed.id.short());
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
        let wanted = history::overall(&[stored.changes_of(&earlier, &log)?, receipt.changes.clone()].concat());
        // A parent's worktree that was merged and removed leaves the workspace as the place to merge to.
        let above = record.tree_above(run).filter(|above| record.receipt(*above).is_none_or(|it| it.path.exists()));
        let tree = stored.tree(&record, above, &self.which)?;
        // Merges that a program starts together take turns.
        let turn = File::open(tree.root())?;
        turn.lock()?;
        let history::Merge { mut changes, conflicts } = history::merge(&tree, &wanted, &log)?;
        if conflicts.is_empty() {
            let changed = Event::FilesChanged { tree: above, call: None, changes: changes.clone() };
            carry_out(&tree, &changes, &log, run, SystemTime::UNIX_EPOCH, [changed, Event::Merged])?;
            for (other, log) in earlier.iter().zip(&earlier_logs) {
                append(log, other.id, [Event::Merged])?;
                ui::note(&format!(
                    "this includes run {}, which came before it in {}",
                    other.id.short(),
                    receipt.branch
                ));
            }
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
        let unmerged = Unmerged::of(&stored.state(run)?).and(record.receipt(run));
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

impl Publish {
    pub fn run(self) -> Result<()> {
        let published = git::publish(self.path.as_deref(), self.remote.as_deref())?;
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

/// A patch that carries binary files too.
fn applicable(changes: &[FileChange], stored: &Stored) -> Result<String> {
    let mut failure = None;
    let patch = history::unified_with(changes, stored, &mut |old, new| {
        git::binary_patch(old, new).map_err(|error| failure = Some(error)).ok()
    })?;
    if let Some(error) = failure {
        ui::note(&format!("`git apply` will refuse this patch, which only names its binary files: {error:#}"));
    }
    Ok(patch)
}

/// What a worktree holds once its run has been undone in it.
fn reverted(receipt: &Receipt) -> Receipt {
    let back = |it: &FileChange| FileChange { path: it.path.clone(), before: it.after, after: it.before };
    Receipt { changes: receipt.changes.iter().map(back).collect(), ..receipt.clone() }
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

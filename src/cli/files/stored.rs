//! A stored run, and the folders that it worked in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio_util::sync::CancellationToken;

use crate::changes::{self, Interrupted, Locked, Maker, Record, TreeId};
use crate::cli::find::{find_run, open_journal, workspace};
use crate::fs::tree::Tree;
use crate::journal::{Journal, Log};
use crate::runtime::{Detail, FamilyFolders, Service};
use crate::state::RunState;
use crate::types::change::{self, Blobs, ChangeLog, Durability, FileChange, MAX_RECORDED_BYTES};
use crate::types::event::{self, Cause, Entry, Event};
use crate::types::id::{Digest, RunId};
use crate::types::problem::Problem;
use crate::ui;
use crate::view::status::Unmerged;

/// The run that a command names.
pub(super) struct Stored {
    pub journal: Journal,
    pub family: RunId,
    pub run: RunId,
    /// Where `-C` says that the workspace is, or else where it was.
    pub workspace: PathBuf,
    /// Whether `workspace` is another copy of the run's workspace. An undo there is recorded separately, so that the
    /// run can still be undone in the original.
    pub is_copy: bool,
}

impl Stored {
    pub fn find(which: &Which) -> Result<Self> {
        let journal = open_journal()?;
        let run = find_run(&journal, &which.id, which.dir.as_deref())?;
        let family = journal.family_of(run)?;
        let workspace = match &which.dir {
            Some(dir) => workspace(Some(dir))?,
            None => journal.workspace_of(family)?,
        };
        let folders = FamilyFolders { journal: &journal, family, workspace: &workspace };
        folders.refuse_other_folder()?;
        let is_copy = folders.is_copy()?;
        Ok(Self { journal, family, run, workspace, is_copy })
    }

    /// The family's entries, as they hold for this copy of the workspace.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let entries = self.journal.family_entries(self.family)?;
        Ok(entries.into_iter().map(|entry| self.in_this_copy(&entry).unwrap_or(entry)).collect())
    }

    fn in_this_copy(&self, entry: &Entry) -> Option<Entry> {
        let Event::InCopy { workspace, event } = &entry.event else { return None };
        (self.is_copy && *workspace == self.workspace).then(|| Entry { event: (**event).clone(), ..*entry })
    }

    /// Fails if the journal has lost events of the family, since the command's result is then incomplete.
    pub fn ensure_whole(&self) -> Result<()> {
        ensure!(
            !self.journal.has_lost_events(self.family)?,
            "the journal has lost the latest steps of run {}, so this leaves out what they changed; \
             copy the state folder again, with its journal.db-wal whole",
            self.family.short()
        );
        Ok(())
    }

    pub fn unmerged(&self) -> Result<Vec<Unmerged>> {
        Ok(Service::new(self.journal.clone(), None).report(self.run, Detail::Brief)?.unmerged)
    }

    pub fn state(&self, run: RunId) -> Result<RunState> {
        self.journal.state(run)?.with_context(|| format!("there is no run {run}"))
    }

    /// Opens the family of `run` for writing, with `locked` held.
    pub fn log(&self, locked: RunId, run: RunId) -> Result<Log> {
        let busy = Problem::new(format!("another omni process is working on run {}", run.short()))
            .fix(format!("wait for it, or stop it with `omni cancel {}`", locked.short()));
        self.journal.log(
            self.journal.family_of(run)?,
            self.journal.try_lock(locked)?.ok_or(busy)?,
            CancellationToken::new(),
        )
    }

    pub fn folders(&self) -> FamilyFolders<'_> {
        FamilyFolders { journal: &self.journal, family: self.family, workspace: &self.workspace }
    }

    /// Records what became of the changes that a process had begun when it died.
    pub fn settle(&self, log: &Log, is_wanted: impl Fn(&Interrupted) -> bool) -> Result<()> {
        let mut interrupted = self.folders().interrupted()?;
        interrupted.retain(|it| is_wanted(it) && !(self.is_copy && it.tree.is_none()));
        for (run, event) in self.folders().settle(&interrupted, log)? {
            append(log, run, [event])?;
        }
        if self.is_copy {
            let entries = self.journal.family_entries(self.family)?;
            let here = Vec::from_iter(entries.iter().filter_map(|entry| self.in_this_copy(entry)));
            for it in Interrupted::among(&here).iter().filter(|it| is_wanted(it)) {
                let events = it.settle(&self.tree(None)?, log)?;
                append(log, it.run, events.into_iter().map(|event| in_copy(&self.workspace, event)))?;
            }
        }
        Ok(())
    }

    /// The files that the run began to change and whose outcome is not recorded, each with the reason.
    pub fn unrecorded(&self, record: &Record<'_>) -> Result<Vec<(String, String)>> {
        let mut files = Vec::new();
        for it in self.folders().interrupted()?.into_iter().filter(|it| record.is_within(it.run, self.run)) {
            let why = match it.tree {
                None if self.is_copy => "omni stopped while it was being changed in the run's own workspace".to_owned(),
                _ if self.is_gone(it.tree)? => continue,
                _ => format!("it is over {} MiB, or cannot be read", MAX_RECORDED_BYTES >> 20),
            };
            files.extend(it.changes.into_iter().map(|change| (change.path, why.clone())));
        }
        Ok(files)
    }

    pub fn has_named_worktree(&self) -> Result<bool> {
        Ok(self.state(self.run)?.worktree.is_some_and(|worktree| worktree.name.is_some()))
    }

    /// Whether `tree` is a worktree that has been removed.
    pub fn is_gone(&self, tree: TreeId) -> Result<bool> {
        let Some(owner) = tree else { return Ok(false) };
        Ok(self.folders().worktree(owner)?.is_none_or(|root| !root.exists()))
    }

    pub fn tree(&self, tree: TreeId) -> Result<Tree> {
        let root = match tree {
            None => self.workspace.clone(),
            Some(owner) => {
                let gone = || Problem::new(format!("the worktree of run {} is gone", owner.short()));
                self.folders().worktree(owner)?.filter(|root| root.exists()).ok_or_else(gone)?
            }
        };
        Ok(Tree::open(&workspace(Some(&root))?)?.reaching_outside())
    }

    /// Takes `changes` back out of `tree`, as far as it can, and gives what that did.
    pub fn take_back(
        &self,
        log: &Log,
        cause: Cause,
        tree_id: TreeId,
        tree: &Tree,
        changes: &[FileChange],
    ) -> Result<changes::Merge> {
        // A folder that is older than the run is the user's. File times lag the journal's clock a little.
        let began = event::time_of(self.state(self.run)?.started_at.saturating_sub(10));
        let tree = tree.with_owner_access(change::paths(changes));
        let locked = Locked::take(&tree, change::paths(changes))?.sparing_folders_older_than(began);
        let mut reversal = changes::undo(&tree, changes, log)?;
        let copy = (self.is_copy && tree_id.is_none()).then_some(&*self.workspace);
        let failures =
            locked.apply_each(&reversal.changes, &StoredLog { log, run: self.run, tree: tree_id, cause, copy })?;
        log.wait(Durability::Synced)?;

        let failed: HashSet<&String> = failures.iter().map(|(path, _)| path).collect();
        reversal.changes.retain(|change| !failed.contains(&change.path));
        reversal.failures.extend(failures);
        let left = changes::left_behind(&tree, &reversal);
        if !left.is_empty() {
            ui::note(&format!("left in place, as caches or not the run's: {}", ui::inert(&changes::listed(&left))));
        }
        Ok(reversal)
    }
}

/// For reading only.
impl Blobs for Stored {
    fn put(&self, bytes: Vec<u8>) -> Digest {
        Digest::of(&bytes)
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        self.journal.blob(self.family, digest)
    }
}

/// Records changes on a run that no process is executing.
pub struct StoredLog<'a> {
    pub log: &'a Log,
    pub run: RunId,
    pub tree: TreeId,
    pub cause: Cause,
    /// Where the changes are made, if they count only for that copy of the workspace.
    pub copy: Option<&'a Path>,
}

impl StoredLog<'_> {
    fn record(&self, event: Event) {
        let event = match self.copy {
            Some(workspace) => in_copy(workspace, event),
            None => event,
        };
        self.log.append(Entry { run: self.run, at: event::now(), event });
    }
}

impl ChangeLog for StoredLog<'_> {
    fn blobs(&self) -> &dyn Blobs {
        self.log
    }

    fn begin(&self, changes: Vec<FileChange>) {
        self.record(Maker::Other(self.cause).intent(self.tree, changes));
    }

    fn store(&self, durability: Durability) -> Result<()> {
        Ok(self.log.wait(durability)?)
    }

    fn end(&self, made: Vec<FileChange>, unchanged: Vec<String>) {
        Maker::Other(self.cause).outcome(self.tree, made, unchanged).into_iter().for_each(|event| self.record(event));
    }
}

fn in_copy(workspace: &Path, event: Event) -> Event {
    Event::InCopy { workspace: workspace.to_owned(), event: Box::new(event) }
}

/// Records `events`, which are on disk when this returns.
pub fn append(log: &Log, run: RunId, events: impl IntoIterator<Item = Event>) -> Result<()> {
    events.into_iter().for_each(|event| log.append(Entry { run, at: event::now(), event }));
    Ok(log.wait(Durability::Synced)?)
}

#[derive(Args)]
pub struct Which {
    /// A run id, a unique prefix of one, or `last`
    id: String,
    /// The workspace, if it is not where the run was
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

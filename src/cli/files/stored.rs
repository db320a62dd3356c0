//! A stored run, and the folders that it worked in.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::Args;
use tokio_util::sync::CancellationToken;

use crate::changes::{self, Interrupted, Locked, Maker, TreeId};
use crate::cli::find::{find_run, open_journal, workspace};
use crate::fs::tree::Tree;
use crate::journal::{Journal, Log};
use crate::runtime::{Detail, FamilyFolders, Service};
use crate::state::RunState;
use crate::types::change::{self, Blobs, ChangeLog, Durability, FileChange};
use crate::types::event::{self, Cause, Entry, Event};
use crate::types::id::{Digest, RunId};
use crate::types::problem::Problem;
use crate::view::status::Unmerged;

/// The run that a command names.
pub(super) struct Stored {
    pub journal: Journal,
    pub family: RunId,
    pub run: RunId,
    /// Where `-C` says that the workspace is, or else where it was.
    pub workspace: PathBuf,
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
        Ok(Self { journal, family, run, workspace })
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.journal.family_entries(self.family)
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
        interrupted.retain(is_wanted);
        self.folders().settle(&interrupted, log)?.into_iter().try_for_each(|(run, event)| append(log, run, [event]))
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
        place: TreeId,
        tree: &Tree,
        changes: &[FileChange],
    ) -> Result<changes::Merge> {
        // A folder that is older than the run is the user's. File times lag the journal's clock a little.
        let began = SystemTime::UNIX_EPOCH + Duration::from_millis(self.state(self.run)?.started_at.saturating_sub(10));
        let locked = Locked::take(tree, change::paths(changes))?.sparing_folders_older_than(began);
        let reversal = changes::undo(tree, changes, log)?;
        locked.apply(&reversal.changes, &StoredLog { log, run: self.run, tree: place, cause })?;
        log.wait(Durability::Synced)?;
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
}

impl StoredLog<'_> {
    fn record(&self, event: Event) {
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

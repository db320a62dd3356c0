//! A stored run, and the folders that it worked in.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::Which;
use crate::change::{Blobs, FileChange};
use crate::cli::{find_run, open_journal, workspace};
use crate::event::{self, Entry, Event};
use crate::history::{self, Record, TreeId};
use crate::id::{Digest, RunId};
use crate::journal::{Durability, Journal, Log};
use crate::problem::Problem;
use crate::runtime::{self, Detail};
use crate::state::RunState;
use crate::tree::Tree;
use crate::view::status::Unmerged;

/// The run that a command names.
pub(super) struct Stored {
    pub journal: Journal,
    pub family: RunId,
    pub run: RunId,
}

impl Stored {
    pub fn find(which: &Which) -> Result<Self> {
        let journal = open_journal()?;
        let run = find_run(&journal, &which.id, which.dir.as_deref())?;
        Ok(Self { family: journal.family_of(run)?, journal, run })
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.journal.family_entries(self.family)
    }

    pub fn unmerged(&self) -> Result<Vec<Unmerged>> {
        Ok(runtime::report(&self.journal, self.run, Detail::Brief)?.unmerged)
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

    /// Where `-C` says that the workspace is, or else where it was.
    pub fn workspace(&self, which: &Which) -> Result<PathBuf> {
        match &which.dir {
            Some(dir) => Ok(workspace(Some(dir))?),
            None => self.journal.workspace_of(self.family),
        }
    }

    pub fn tree(&self, record: &Record<'_>, tree: TreeId, which: &Which) -> Result<Tree> {
        let root = match tree {
            None => self.workspace(which)?,
            Some(owner) => match record.receipt(owner) {
                Some(receipt) if receipt.path.exists() => receipt.path.clone(),
                Some(_) => bail!(Problem::new(format!("the worktree of run {} is gone", owner.short()))),
                None => {
                    let cause = format!("run {} has not finished with its worktree", owner.short());
                    bail!(Problem::new(cause).fix("resume it, or cancel it"))
                }
            },
        };
        Ok(Tree::open(&workspace(Some(&root))?)?)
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

/// Changes the files and records `events`. Folders made before `spared` stay even when emptied.
pub fn carry_out(
    tree: &Tree,
    changes: &[FileChange],
    log: &Log,
    run: RunId,
    spared: SystemTime,
    events: impl IntoIterator<Item = Event>,
) -> Result<()> {
    // What is about to be replaced is stored first.
    futures::executor::block_on(log.flush(Durability::Synced))?;
    history::apply_sparing(tree, changes, log, spared)?;
    append(log, run, events)
}

/// Records `events`, which are on disk when this returns.
pub fn append(log: &Log, run: RunId, events: impl IntoIterator<Item = Event>) -> Result<()> {
    events.into_iter().for_each(|event| log.append(Entry { run, at: event::now(), event }));
    Ok(futures::executor::block_on(log.flush(Durability::Synced))?)
}

//! Finds a stored family's folders again, and records what a process that died had done in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::changes::{Interrupted, TreeId};
use crate::fs::tree::{Tree, checkout_around, mark};
use crate::git::{self, Repo};
use crate::journal::Journal;
use crate::runtime::family::Family;
use crate::types::change::{Blobs, REPORTS};
use crate::types::event::Event;
use crate::types::id::RunId;
use crate::types::problem::Problem;

/// A family, and where its workspace is now.
#[derive(Clone, Copy)]
pub struct FamilyFolders<'a> {
    pub journal: &'a Journal,
    pub family: RunId,
    pub workspace: &'a Path,
}

impl<'a> FamilyFolders<'a> {
    pub fn of(family: &'a Family) -> Self {
        Self { journal: &family.journal, family: family.id, workspace: &family.workspace }
    }

    /// Whether the workspace is the very one that the family last worked in, and not a fresh clone.
    pub fn is_same_workspace(&self) -> Result<bool> {
        Ok(match self.journal.mark_of(self.family)? {
            Some(recorded) => mark::read(self.workspace) == Some(recorded),
            None => self.journal.workspace_of(self.family)? == self.workspace,
        })
    }

    /// Whether the workspace is another copy of the family's: a clone, or a copy whose original is still in its place.
    pub fn is_copy(&self) -> Result<bool> {
        let original = self.journal.workspace_of(self.family)?;
        let is_duplicate = || original != self.workspace && mark::read(&original) == mark::read(self.workspace);
        Ok(!self.is_same_workspace()? || is_duplicate())
    }

    /// In another folder of the same project, the recorded paths would name the wrong files.
    pub fn refuse_other_folder(&self) -> Result<()> {
        let original = self.journal.workspace_of(self.family)?;
        let is_other = match self.journal.mark_of(self.family)?.zip(mark::read(self.workspace)) {
            Some((recorded, found)) => mark::are_of_other_folders(&recorded, &found),
            None => {
                self.workspace != original
                    && self.workspace.starts_with(&original)
                    && checkout_around(self.workspace) == checkout_around(&original)
            }
        };
        if is_other {
            let id = self.family.short();
            let cause = format!(
                "run {id} worked in {}, and {} is another folder of that project",
                original.display(),
                self.workspace.display()
            );
            bail!(Problem::new(cause).fix("leave out -C, or name the folder that the run's workspace has become"));
        }
        Ok(())
    }

    /// The folder in which `owner` works, or worked. It may be gone.
    pub fn worktree(&self, owner: RunId) -> Result<Option<PathBuf>> {
        let state = self.journal.state(owner)?.with_context(|| format!("there is no run {owner}"))?;
        if let Some(receipt) = state.receipt() {
            return Ok(Some(receipt.path.clone()));
        }
        let Some((worktree, repo)) = state.worktree.zip(Repo::discover(self.workspace)?) else { return Ok(None) };
        Ok(Some(git::worktree_workspace(&repo, &self.journal.family_dir(self.family), owner, worktree.name.as_deref())))
    }

    pub fn interrupted(&self) -> Result<Vec<Interrupted>> {
        Ok(Interrupted::among(&self.journal.intent_entries(self.family)?))
    }

    /// Gives the events that bring the record into step with the files, each with the run to record it on.
    /// Nothing may be working on these changes any more. Those whose files are not here stay open, since they are
    /// the only record of what the files held.
    pub fn settle(&self, interrupted: &[Interrupted], blobs: &dyn Blobs) -> Result<Vec<(RunId, Event)>> {
        let mut events = Vec::new();
        for it in interrupted {
            let Some(tree) = self.tree(it.tree, it.run)? else { continue };
            events.extend(it.settle(&tree, blobs)?.into_iter().map(|event| (it.run, event)));
        }
        Ok(events)
    }

    pub fn can_reach(&self, interrupted: &Interrupted) -> Result<bool> {
        Ok(self.tree(interrupted.tree, interrupted.run)?.is_some())
    }

    /// `None` if the files that `run` was changing are not here.
    fn tree(&self, tree: TreeId, run: RunId) -> Result<Option<Tree>> {
        let root = match tree {
            Some(owner) => self.worktree(owner)?,
            None => self.is_same_workspace()?.then(|| self.workspace.to_owned()),
        };
        let session = self.journal.start_of(run)?.map_or(self.family, |start| start.session);
        let reports = self.journal.family_dir(session).join("out");
        Ok(root.and_then(|root| Tree::open(&root).ok()).map(|it| it.with_alias(REPORTS, &reports).reaching_outside()))
    }
}

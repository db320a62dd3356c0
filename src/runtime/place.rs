//! Where a run works: the family's workspace, or a worktree.

use std::sync::Arc;

use anyhow::Result;

use super::child::Active;
use super::family::{Crew, Family};
use super::run::Run;
use crate::change::FileChange;
use crate::event::Event;
use crate::id::{CallId, RunId};
use crate::tools::{Layout, Workspace};

pub struct Place {
    pub workspace: Arc<Workspace>,
    /// The run whose worktree this is.
    pub tree: Option<RunId>,
}

impl Place {
    pub fn of_family(family: &Family, root: &Run, crew: &Crew) -> Result<Arc<Self>> {
        let workspace = Workspace::open(Layout {
            root: family.workspace.clone(),
            state_dir: family.journal.dir().to_owned(),
            // A run that continues a chat can still read the reports that the chat speaks of.
            family_dir: family.journal.family_dir(root.start.session),
            protected: crew.team.protected.clone(),
            in_worktree: false,
        })?;
        Ok(Arc::new(Self { workspace, tree: None }))
    }

    pub fn changed(&self, run: &Run, call: Option<CallId>, changes: Vec<FileChange>) {
        run.record(Event::FilesChanged { tree: self.tree, call, changes });
    }

    /// Runs a program, which may change files unseen.
    pub async fn tracked<T>(
        &self,
        _active: &Active,
        _call: Option<CallId>,
        program: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        program.await
    }
}

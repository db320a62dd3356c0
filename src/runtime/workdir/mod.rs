//! Where a run works: the family's workspace, or a worktree. Every change to its files is recorded through here.

mod authorship;
mod receipt;
mod recovery;
pub mod restore;
mod results;
pub mod worktree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};

pub use self::authorship::is_agents_file;
use self::receipt::Recorded;
pub use self::recovery::FamilyFolders;
pub use self::results::{restore_results, store_result};
use super::family::{Family, LoadedTeam, Run};
use crate::changes::{self, Maker, TreeId};
use crate::git::{Checkout, Repo, Tracker};
use crate::types::change::{Blobs, ChangeLog, Durability, FileChange, paths};
use crate::types::event::{self, Cause, Event};
use crate::types::id::CallId;
use crate::workspace::{Layout, Workspace};

pub struct WorkDir {
    pub workspace: Arc<Workspace>,
    pub tree: TreeId,
    pub worktree: Option<Worktree>,
    /// How many programs are running here whose changes only a comparison shows.
    running: AtomicUsize,
    /// Lets tasks queue for `tracking` without holding a thread each.
    turn: tokio::sync::Mutex<()>,
    tracking: Mutex<Tracking>,
}

pub struct Worktree {
    pub checkout: Mutex<Checkout>,
    pub recorded: Mutex<Recorded>,
}

enum Tracking {
    /// No program has run here yet.
    Unneeded,
    On {
        tracker: Box<Tracker>,
        looked: Instant,
    },
    NoRepository,
    /// git failed, so changes may have gone unrecorded.
    Failed,
}

impl WorkDir {
    pub fn of_family(family: &Family, root: &Run, team: &LoadedTeam) -> Result<Arc<Self>> {
        Self::open(family, root, family.workspace.clone(), team.config.protected.clone(), None)
    }

    /// The work dir of `owner` and of the runs below it. `recorded` is what has been done there so far.
    pub fn of_worktree(family: &Family, owner: &Run, checkout: Checkout, recorded: Recorded) -> Result<Arc<Self>> {
        let mut protected = family.team(owner.start.team)?.config.protected.clone();
        protected.extend(checkout.counterparts(&family.workspace, &protected));
        let root = checkout.workspace();
        let worktree = Worktree { checkout: Mutex::new(checkout), recorded: Mutex::new(recorded) };
        Self::open(family, owner, root, protected, Some(worktree))
    }

    /// Protects, in a worktree, its copies of what `outer` protects: a program may have used other teams there.
    pub fn protect_like(&self, outer: &Self) {
        let Some(worktree) = &self.worktree else { return };
        let mut protected = outer.workspace.protected();
        protected.extend(worktree.checkout.lock().counterparts(outer.workspace.root(), &protected));
        self.workspace.protect(&protected);
    }

    fn open(
        family: &Family,
        run: &Run,
        root: PathBuf,
        protected: Vec<PathBuf>,
        worktree: Option<Worktree>,
    ) -> Result<Arc<Self>> {
        let workspace = Workspace::open(Layout {
            root,
            state_dir: family.journal.dir().to_owned(),
            // A run that continues a chat can still read the reports that the chat speaks of.
            family_dir: family.journal.family_dir(run.start.session),
            protected,
            in_worktree: worktree.is_some(),
            secrets: family.secrets.clone(),
        })?;
        // A worktree is filled after its run has started, and what it is filled with is not the run's making.
        let began = if worktree.is_some() { SystemTime::now() } else { event::time_of(run.state().started_at) };
        workspace.scanner.ages.count_from(began);
        let tree = worktree.as_ref().map(|_| run.id);
        let tracking = Mutex::new(Tracking::Unneeded);
        Ok(Arc::new(Self { workspace, tree, worktree, running: AtomicUsize::new(0), turn: <_>::default(), tracking }))
    }

    /// `None` outside a git repository.
    pub fn repo(&self, family: &Family) -> Result<Option<Repo>> {
        match &self.worktree {
            Some(worktree) => Ok(Some(worktree.checkout.lock().repo().clone())),
            None => repo_at(family, self.workspace.root()),
        }
    }

    /// Where `run` records the changes that `maker` makes here.
    pub fn log(self: &Arc<Self>, run: &Arc<Run>, maker: Maker) -> WorkDirLog {
        WorkDirLog { workdir: self.clone(), run: run.clone(), maker }
    }

    /// Records changes that are known exactly, and tells the tracker so that it does not credit them to a running
    /// program.
    fn record_made(&self, run: &Run, maker: Maker, made: Vec<FileChange>, unchanged: Vec<String>) {
        // With no program running, the tracker catches up with these before the next one starts.
        let mut tracking = (self.running.load(Ordering::SeqCst) > 0).then(|| self.tracking.lock());
        if let Some(Tracking::On { tracker, .. }) = tracking.as_deref_mut() {
            let here: Vec<FileChange> = made.iter().filter(|change| changes::in_tree(change)).cloned().collect();
            // At worst, an undo goes back only as far as this change.
            self.record_found(run, None, tracker.note_changes_by_others(&here, run.blobs()).unwrap_or_default());
        }
        maker.outcome(self.tree, made, unchanged).into_iter().for_each(|event| self.record(run, event));
    }

    /// Records changes that a comparison has shown.
    pub fn record_found(&self, run: &Run, call: Option<CallId>, changes: Vec<FileChange>) {
        if !changes.is_empty() {
            self.record(run, Event::FilesChanged { tree: self.tree, call, changes, in_sandbox: false });
        }
    }

    fn record(&self, run: &Run, event: Event) {
        let mut recorded = self.worktree.as_ref().map(|worktree| worktree.recorded.lock());
        recorded.iter_mut().for_each(|recorded| recorded.add(&event, self.tree));
        run.record(event);
    }

    /// Whether a comparison here has failed.
    pub fn may_lack_changes(&self) -> bool {
        matches!(*self.tracking.lock(), Tracking::Failed)
    }

    /// Runs a program that omni cannot follow, and records how the tree differs afterwards. `program` must be left to
    /// end by itself.
    pub async fn compared<T>(
        self: &Arc<Self>,
        family: &Arc<Family>,
        run: &Arc<Run>,
        call: Option<CallId>,
        program: impl Future<Output = T>,
    ) -> T {
        let turn = self.turn.lock().await;
        // Only the first program takes a snapshot. While another runs, any change since the snapshot is that one's
        // work.
        if self.running.fetch_add(1, Ordering::SeqCst) == 0 {
            self.look(family, Self::before_program).await;
            run.record(Event::ComparisonBegun { tree: self.tree });
        }
        drop(turn);

        let result = program.await;

        let ended = Instant::now();
        let _turn = self.turn.lock().await;
        // Programs that end together share one comparison.
        if matches!(*self.tracking.lock(), Tracking::On { looked, .. } if looked <= ended) {
            let run = run.clone();
            self.look(family, move |workdir, family, tracking| workdir.after_program(family, tracking, &run, call))
                .await;
        }
        if self.running.fetch_sub(1, Ordering::SeqCst) == 1 && !self.may_lack_changes() {
            run.record(Event::ComparisonEnded { tree: self.tree });
        }
        result
    }

    /// Runs `look` on the tracker, off the async threads. If it fails, the run goes on without tracking.
    async fn look(
        self: &Arc<Self>,
        family: &Arc<Family>,
        look: impl FnOnce(&Self, &Family, &mut Tracking) -> Result<()> + Send + 'static,
    ) {
        if matches!(*self.tracking.lock(), Tracking::NoRepository | Tracking::Failed) {
            return;
        }
        let workdir = self.clone();
        let looking = family.clone();
        let looked = blocking(move || {
            // First record what sandboxed commands have done so far, so that it is credited to them.
            workdir.workspace.open_files.record_so_far(|_| true);
            look(&workdir, &looking, &mut workdir.tracking.lock())
        });
        if let Err(error) = looked.await {
            *self.tracking.lock() = Tracking::Failed;
            family.warn(&format!("what programs outside the sandbox change from now on cannot be undone: {error:#}"));
        }
    }

    fn before_program(&self, family: &Family, tracking: &mut Tracking) -> Result<()> {
        if let Tracking::On { tracker, .. } = tracking {
            return tracker.catch_up();
        }
        let tracker =
            self.repo(family)?.map(|repo| Tracker::start(repo, family.journal.dir().to_owned())).transpose()?;
        *tracking = tracker.map_or(Tracking::NoRepository, |tracker| Tracking::On {
            tracker: Box::new(tracker),
            looked: Instant::now(),
        });
        Ok(())
    }

    fn after_program(&self, family: &Family, tracking: &mut Tracking, run: &Run, call: Option<CallId>) -> Result<()> {
        let Tracking::On { tracker, looked } = tracking else { return Ok(()) };
        *looked = Instant::now();
        let found = tracker.changes(family.log())?;
        if !found.changes.is_empty() {
            self.record_found(run, call, found.changes);
        }
        if !found.unrecorded.is_empty() {
            let files = changes::listed(&found.unrecorded);
            family.warn(&format!("a program changed files that omni could not keep for undo: {files}"));
        }
        Ok(())
    }
}

pub struct WorkDirLog {
    workdir: Arc<WorkDir>,
    run: Arc<Run>,
    maker: Maker,
}

impl WorkDirLog {
    /// Whether omni itself makes the changes. It must then update the open files, which commands do for themselves.
    fn is_made_by_omni(&self) -> bool {
        self.maker != Maker::Other(Cause::Command)
    }
}

impl ChangeLog for WorkDirLog {
    fn blobs(&self) -> &dyn Blobs {
        self.run.blobs()
    }

    fn begin(&self, changes: Vec<FileChange>) {
        if self.is_made_by_omni() {
            let changing: HashSet<&str> = paths(&changes).collect();
            self.workdir.workspace.open_files.record_so_far(|path| changing.contains(path));
        }
        self.run.record(self.maker.intent(self.workdir.tree, changes));
    }

    fn store(&self, durability: Durability) -> Result<()> {
        self.run.wait(durability)
    }

    fn end(&self, made: Vec<FileChange>, unchanged: Vec<String>) {
        self.workdir.record_made(&self.run, self.maker, made.clone(), unchanged.clone());
        if self.is_made_by_omni() {
            self.workdir.workspace.open_files.note_changes_by_others(&made, &unchanged);
        }
    }

    fn warn(&self, text: &str) {
        self.run.record(Event::Warned(text.to_owned()));
    }
}

pub fn repo_at(family: &Family, folder: &Path) -> Result<Option<Repo>> {
    Ok(Repo::discover(folder)?.map(|repo| repo.excluding_folder(family.journal.dir())))
}

/// Runs git, or reads many files, off the threads that drive agents.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Like [`blocking`], for work that borrows. It holds up everything else in the current task.
pub fn blocking_here<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

//! Brings files and the journal back into step before a family goes on.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::recovery::FamilyFolders;
use super::{WorkDir, blocking_here, worktree};
use crate::changes::{self, Maker, Restoration};
use crate::fs::tree::Tree;
use crate::runtime::family::{Family, Run, Update};
use crate::types::builtin::MERGE;
use crate::types::change::{self, Durability, FileChange, Version};
use crate::types::event::{Cause, Entry, Event};
use crate::types::id::{CallId, RunId};
use crate::types::message::{Outcome, ToolResult};
use crate::types::problem::Problem;

/// Prepares the workspace and worktrees for a resume. `unfinished` lists parents first. Nothing in the workspace is put
/// back unless all of it can be.
pub fn workspace(family: &Family, unfinished: &[RunId], how: &Resumption) -> Result<()> {
    blocking_here(|| restore(family, unfinished, how))
}

/// Records what became of the changes that some runs had begun when omni stopped.
pub fn settle(family: &Family, is_wanted: impl Fn(RunId) -> bool) -> Result<()> {
    let mut interrupted = FamilyFolders::of(family).interrupted()?;
    interrupted.retain(|it| is_wanted(it.run));
    for (run, event) in FamilyFolders::of(family).settle(&interrupted, family.log())? {
        let run = family.run(run)?;
        run.record(event);
        run.wait(Durability::Committed)?;
    }
    Ok(())
}

fn restore(family: &Family, unfinished: &[RunId], how: &Resumption) -> Result<()> {
    FamilyFolders::of(family).refuse_other_folder()?;
    settle(family, |_| true)?;
    let mut out_of_reach = FamilyFolders::of(family).interrupted()?;
    out_of_reach.retain(|it| FamilyFolders::of(family).can_reach(it).is_ok_and(|can| !can));
    let root = family.run(family.id)?;
    let home = WorkDir::of_family(family, &root, &*family.team(root.start.team)?)?;
    // Each run is held until what was recorded on it is stored.
    let runs = unfinished.iter().map(|id| family.run(*id)).collect::<Result<Vec<_>>>()?;
    let mut workdirs = HashMap::new();
    let mut in_flight = Vec::new();
    for run in &runs {
        let inherited = run.start.parent.and_then(|parent| workdirs.get(&parent)).unwrap_or(&home).clone();
        let workdir: Arc<WorkDir> = worktree::reopen(family, run)?.unwrap_or(inherited);
        for intent in Intent::all_of(run, &workdir) {
            if !intent.complete_if_begun()? {
                in_flight.push(intent);
            }
        }
        workdirs.insert(run.id, workdir);
    }
    root.wait(Durability::Committed)?;
    reconcile(family, &root, &home, how)?;
    // Only now is it certain that the family moves here, and leaves those files behind.
    for interrupted in &out_of_reach {
        let run = family.run(interrupted.run)?;
        interrupted.give_up().into_iter().for_each(|event| run.record(event));
        run.wait(Durability::Committed)?;
    }
    in_flight.iter().for_each(Intent::give_up_unless_repeatable);
    root.wait(Durability::Committed)
}

fn reconcile(family: &Family, root: &Arc<Run>, home: &Arc<WorkDir>, how: &Resumption) -> Result<()> {
    let entries = family.journal.change_entries(family.id)?;
    let recorded = entries.iter().flat_map(|entry| changes::changes_in(&entry.event, None));
    let tree = home.workspace.tree();
    let Restoration { mut behind, mut diverged } =
        changes::restoration(tree, recorded.filter(|change| changes::in_tree(change)), family.log())?;
    let is_fresh = how.restore || !FamilyFolders::of(family).is_same_workspace()?;
    if !is_fresh {
        // In the original workspace, a file that is back at an earlier version was reverted on purpose.
        diverged.append(&mut behind);
        diverged.sort_by(|a, b| a.path.cmp(&b.path));
    }
    // Build output changes whenever a person runs the tests, and a fresh clone has none.
    let built = build_output(family, home, &entries, &diverged)?;
    let built = diverged.extract_if(.., |change| built.contains(&change.path));
    behind.extend(built.filter(|change| is_fresh && change.before.is_none()));

    // The changes of a program that omni could not follow, and that was killed with it, look like a person's.
    let has_open_comparison = family.journal.has_open_comparison(family.id, None)?;
    let may_be_own = has_open_comparison && !is_fresh && root.state().pause.is_none();
    let names = |changes: &[FileChange]| changes::listed(&Vec::from_iter(change::paths(changes)));
    if !diverged.is_empty() && !how.accept_changes && !may_be_own {
        let mut fix = format!("go on with them as they are: `omni resume {} --accept-changes`", family.id.short());
        if !is_fresh {
            fix += "; if this checkout was reset, --restore puts the run's changes back";
        }
        bail!(Problem::new(format!("files are no longer as the run left them: {}", names(&diverged))).fix(fix));
    }
    if !behind.is_empty() {
        changes::apply(tree, &behind, &home.log(root, Maker::Other(Cause::Restore)))?;
        family.show(Update::Notice(&format!("put back the run's changes to {}", names(&behind))));
    }
    if !diverged.is_empty() {
        root.record(Event::ChangesAccepted { changes: diverged.iter().map(FileChange::reversed).collect() });
    }
    if has_open_comparison {
        root.record(Event::ComparisonEnded { tree: None });
    }
    Ok(())
}

/// Those of `changes` whose files git ignores, and only sandboxed commands wrote.
fn build_output(family: &Family, home: &WorkDir, entries: &[Entry], changes: &[FileChange]) -> Result<HashSet<String>> {
    let deliberate = entries.iter().filter(|it| matches!(it.event, Event::FilesChanged { in_sandbox: false, .. }));
    let deliberate: HashSet<&str> =
        deliberate.flat_map(|it| change::paths(changes::changes_in(&it.event, None))).collect();
    let candidates = Vec::from_iter(change::paths(changes).filter(|path| !deliberate.contains(path)));
    let repo = if candidates.is_empty() { None } else { home.repo(family)? };
    Ok(repo.into_iter().flat_map(|repo| repo.ignored(candidates.iter().copied())).collect())
}

/// File changes that a call was about to make, or was making, when omni stopped.
struct Intent {
    run: Arc<Run>,
    workdir: Arc<WorkDir>,
    tree: Tree,
    call: CallId,
    is_merge: bool,
    recorded_as_made: bool,
    changes: Vec<FileChange>,
}

impl Intent {
    fn all_of(run: &Arc<Run>, workdir: &Arc<WorkDir>) -> Vec<Self> {
        let state = run.state();
        let Some(step) = state.open_step() else { return Vec::new() };
        let calls = step.reply.calls().zip(&step.calls).enumerate();
        let open = calls.filter(|(_, (_, ran))| ran.result.is_none() && !ran.intended.is_empty());
        let intents = open.map(|(index, (call, ran))| Self {
            run: run.clone(),
            workdir: workdir.clone(),
            tree: workdir.workspace.tree().among(change::paths(&ran.intended)),
            call: CallId { step: step.number, index },
            is_merge: call.name == MERGE,
            recorded_as_made: ran.changed,
            changes: ran.intended.clone(),
        });
        intents.collect()
    }

    fn is(&self, change: &FileChange, version: Option<Version>) -> bool {
        self.tree.version(&change.path).is_ok_and(|now| changes::alike(now, version))
    }

    /// If any of the changes was made, makes the rest and ends the call. Returns whether it did.
    fn complete_if_begun(&self) -> Result<bool> {
        if !self.recorded_as_made {
            let left: Vec<_> = self.changes.iter().filter(|change| !self.is(change, change.after)).cloned().collect();
            let can_be_made =
                |change: &FileChange| self.tree.version(&change.path).is_ok_and(|now| now == change.before);
            if left.len() == self.changes.len() || !left.iter().all(can_be_made) {
                return Ok(false);
            }
            changes::apply(&self.tree, &left, &self.workdir.log(&self.run, Maker::Call(self.call)))?;
        }
        // A merge runs again: it finds nothing left to change, and notes that the child is merged.
        if !self.is_merge {
            self.run.record(Event::CallFinished { call: self.call, result: ToolResult::success("Done.") });
        }
        Ok(true)
    }

    /// Ends the call with an unknown outcome, unless it is a merge or changed nothing. Those simply run again.
    fn give_up_unless_repeatable(&self) {
        if !self.is_merge && !self.changes.iter().all(|change| self.is(change, change.before)) {
            let text = "unknown_outcome: omni was stopped during this change. Read the file to check.";
            self.run.record(Event::CallFinished { call: self.call, result: ToolResult::new(Outcome::Unknown, text) });
        }
    }
}

/// What a person says about the files of a family that is to go on.
#[derive(Default)]
pub struct Resumption {
    /// Where the workspace is now, if it has moved.
    pub workspace: Option<PathBuf>,
    pub accept_changes: bool,
    /// Treat the workspace as a fresh clone, although it is the one that the family worked in.
    pub restore: bool,
}

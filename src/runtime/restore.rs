//! Brings files and the journal back into step before a family goes on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};

use super::family::Family;
use super::place::{Place, blocking_here};
use super::run::Run;
use super::{Update, worktree};
use crate::builtin::{FILE_TOOLS, MERGE, starts_children};
use crate::change::{self, FileChange, Version};
use crate::event::Event;
use crate::history::{self, Restoration};
use crate::id::{CallId, RunId};
use crate::journal::Durability;
use crate::message::{Outcome, ToolResult};
use crate::problem::Problem;
use crate::state::RunState;
use crate::tree::Tree;

/// `unfinished` lists parents first. Nothing in the workspace is put back unless all of it can be.
pub fn workspace(family: &Family, unfinished: &[RunId], accept_changes: bool) -> Result<()> {
    blocking_here(|| restore(family, unfinished, accept_changes))
}

fn restore(family: &Family, unfinished: &[RunId], accept_changes: bool) -> Result<()> {
    let root = family.run(family.id)?;
    let flush = || futures::executor::block_on(tokio::task::unconstrained(root.flush(Durability::Committed)));
    let home = Place::of_family(family, &root, &*family.crew(root.start.team)?)?;
    // Each run is held until what was recorded on it is stored.
    let runs = unfinished.iter().map(|id| family.run(*id)).collect::<Result<Vec<_>>>()?;
    let (mut places, mut in_flight, mut program_was_running) = (HashMap::new(), Vec::new(), false);
    for run in &runs {
        let inherited = run.start.parent.and_then(|parent| places.get(&parent)).unwrap_or(&home).clone();
        let place: Arc<Place> = worktree::reopen(family, run)?.unwrap_or(inherited);
        program_was_running |= place.tree.is_none() && may_have_been_running_a_program(&run.state());
        for intent in Intent::all_of(run, &place) {
            if !intent.complete_if_begun()? {
                in_flight.push(intent);
            }
        }
        places.insert(run.id, place);
    }
    flush()?;
    // A program's changes are recorded when it ends, so those of one that was killed with omni look like a person's.
    let killed = program_was_running && root.state().pause.is_none();
    reconcile(family, &root, accept_changes, killed)?;
    in_flight.iter().for_each(Intent::give_up_unless_repeatable);
    flush()
}

fn reconcile(family: &Family, root: &Run, accept_changes: bool, killed_in_program: bool) -> Result<()> {
    let recorded = family.journal.changes(family.id, None)?;
    let tree = Tree::open(&family.workspace)?;
    let in_tree = recorded.iter().filter(|change| history::in_tree(change));
    let Restoration { mut behind, mut diverged } = history::restoration(&tree, in_tree, family.log())?;
    if behind.is_empty() && diverged.is_empty() {
        return Ok(());
    }
    let fresh = is_fresh(family)?;
    if !fresh {
        // Here a file is as it was before because someone wanted it so.
        diverged.append(&mut behind);
        diverged.sort_by(|a, b| a.path.cmp(&b.path));
    }
    let names = |changes: &[FileChange]| history::listed(&Vec::from_iter(changes.iter().map(|change| &change.path)));
    if !diverged.is_empty() && !accept_changes && (fresh || !killed_in_program) {
        let fix = format!("go on with them as they are: `omni resume {} --accept-changes`", family.id.short());
        bail!(Problem::new(format!("files are no longer as the run left them: {}", names(&diverged))).fix(fix));
    }
    if !behind.is_empty() {
        history::apply(&tree, &behind, family.log())?;
        family.show(Update::Notice(&format!("put back the run's changes to {}", names(&behind))));
    }
    if !diverged.is_empty() {
        let found = |FileChange { path, before, after }| FileChange { path, before: after, after: before };
        root.record(Event::ChangesAccepted { changes: diverged.into_iter().map(found).collect() });
    }
    Ok(())
}

/// Whether the workspace is another than the family last worked in. A CI job's clone is often at the same path, so a
/// workspace, a repository or a state folder that was made since then counts too.
fn is_fresh(family: &Family) -> Result<bool> {
    let entries = family.journal.entries(family.id)?;
    let driven = entries.iter().rev().find_map(|entry| match &entry.event {
        Event::Driven { workspace, .. } => {
            Some((workspace, SystemTime::UNIX_EPOCH + Duration::from_millis(entry.at + 1)))
        }
        _ => None,
    });
    let Some((_, driven)) = driven.filter(|(workspace, _)| **workspace == family.workspace) else { return Ok(true) };
    let folders = [&*family.workspace, family.journal.dir()].map(|folder| folder.metadata()?.created());
    // git writes this file once, so it dates a clone even where the system does not date folders.
    let cloned = family.workspace.ancestors().find_map(|top| top.join(".git/description").metadata().ok());
    Ok(folders.into_iter().chain(cloned.map(|file| file.modified())).flatten().any(|made| made > driven))
}

fn may_have_been_running_a_program(state: &RunState) -> bool {
    let Some(step) = state.open_step().filter(|_| state.requested.is_none()) else { return false };
    let is_omnis = |tool: &str| FILE_TOOLS.contains(&tool) || starts_children(tool);
    let mut open = step.reply.calls().zip(&step.calls).filter(|(_, ran)| ran.result.is_none()).peekable();
    // With no call open, it may have been `verify`.
    open.peek().is_none() || open.any(|(call, ran)| ran.started_at.is_some() && !is_omnis(&call.name))
}

/// File changes that a call was about to make, or was making, when omni stopped.
struct Intent {
    run: Arc<Run>,
    place: Arc<Place>,
    tree: Tree,
    call: CallId,
    is_merge: bool,
    recorded_as_made: bool,
    changes: Vec<FileChange>,
}

impl Intent {
    fn all_of(run: &Arc<Run>, place: &Arc<Place>) -> Vec<Self> {
        let state = run.state();
        let Some(step) = state.open_step() else { return Vec::new() };
        let calls = step.reply.calls().zip(&step.calls).enumerate();
        let open = calls.filter(|(_, (_, ran))| ran.result.is_none() && !ran.intended.is_empty());
        let intents = open.map(|(index, (call, ran))| Self {
            run: run.clone(),
            place: place.clone(),
            tree: place.workspace.tree().among(change::paths(&ran.intended)),
            call: CallId { step: step.number, index },
            is_merge: call.name == MERGE,
            recorded_as_made: ran.changed,
            changes: ran.intended.clone(),
        });
        intents.collect()
    }

    fn is(&self, change: &FileChange, version: Option<Version>) -> bool {
        let FileChange { path, .. } = change;
        let now = if history::in_tree(change) { self.tree.version(path) } else { self.place.workspace.version(path) };
        now.is_ok_and(|now| history::alike(now, version))
    }

    /// If any of the changes was made, makes the rest and ends the call.
    fn complete_if_begun(&self) -> Result<bool> {
        if !self.recorded_as_made {
            let left: Vec<_> = self.changes.iter().filter(|change| !self.is(change, change.after)).cloned().collect();
            let can_be_made = |change| history::in_tree(change) && self.is(change, change.before);
            if left.len() == self.changes.len() || !left.iter().all(can_be_made) {
                return Ok(false);
            }
            history::apply(&self.tree, &left, self.run.blobs())?;
            self.place.changed(&self.run, Some(self.call), self.changes.clone());
        }
        // A merge runs again: it finds nothing left to change, and notes that the child is merged.
        if !self.is_merge {
            self.run.record(Event::CallFinished { call: self.call, result: ToolResult::success("Done.") });
        }
        Ok(true)
    }

    /// A call that has left no trace simply runs again.
    fn give_up_unless_repeatable(&self) {
        if !self.is_merge && !self.changes.iter().all(|change| self.is(change, change.before)) {
            let text = "unknown_outcome: omni was stopped during this change. Read the file to check.";
            self.run.record(Event::CallFinished { call: self.call, result: ToolResult::new(Outcome::Unknown, text) });
        }
    }
}

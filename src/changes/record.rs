//! Who in a family changed which files, and in which tree.

use std::collections::{HashMap, HashSet};

use super::sum::{self, alike};
use crate::types::builtin::MERGE;
use crate::types::change::{FileChange, paths};
use crate::types::event::{Cause, Entry, Event};
use crate::types::finish::Receipt;
use crate::types::id::{CallId, RunId};

/// The run that owns a worktree, or `None` for the family's workspace.
pub type TreeId = Option<RunId>;

#[derive(Default)]
pub struct Record<'a> {
    runs: HashMap<RunId, Run<'a>>,
    /// Oldest first.
    batches: Vec<Batch<'a>>,
    /// Files whose recorded change may include an edit that a person made after omni died.
    uncertain: Vec<(RunId, TreeId, &'a str)>,
}

#[derive(Default)]
struct Run<'a> {
    parent: Option<RunId>,
    has_worktree: bool,
    is_discarded: bool,
    was_found_in_place: bool,
    ran_opaque_programs: bool,
    receipt: Option<&'a Receipt>,
    steps: u32,
    /// Its calls of [`MERGE`], each with the id that it gave.
    merges: Vec<(CallId, &'a str)>,
}

struct Batch<'a> {
    /// Whose work this is. A merge belongs to the child that was merged, and an undo to the run that was undone.
    run: RunId,
    /// An undo holds only what has not been redone.
    is_undo: bool,
    tree: TreeId,
    changes: Vec<&'a FileChange>,
}

impl<'a> Record<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let mut record = Self::default();
        for Entry { run: id, event, .. } in entries {
            let run = record.runs.entry(*id).or_default();
            match event {
                Event::Started(start) => run.parent = start.parent,
                Event::WorktreeCreated(_) => run.has_worktree = true,
                Event::Finished(finish) => run.receipt = finish.receipt.as_ref(),
                Event::Restarted { .. } => run.receipt = None,
                Event::ComparisonBegun { .. } => run.ran_opaque_programs = true,
                Event::Discarded => run.is_discarded = true,
                Event::ChangesBegun { cause: Cause::Merge, changes, .. } => run.was_found_in_place = changes.is_empty(),
                Event::ChangesUncertain { tree, paths } => {
                    let tree_of = |path: &str| tree.filter(|_| !path.starts_with('/'));
                    record.uncertain.extend(paths.iter().map(|path| (*id, tree_of(path), path.as_str())));
                }
                Event::Reinstated => run.is_discarded = false,
                Event::ModelReplied { reply, .. } => {
                    run.steps += 1;
                    for (index, call) in reply.calls().enumerate().filter(|(_, call)| call.name == MERGE) {
                        let named = call.arguments.get("run_id").and_then(|named| named.as_str());
                        run.merges.extend(named.map(|named| (CallId { step: run.steps, index }, named)));
                    }
                }
                Event::CallEdited { call, tool_name, arguments } if tool_name == MERGE => {
                    run.merges.extend(arguments["run_id"].as_str().map(|named| (*call, named)));
                }
                Event::FilesChanged { tree, call, changes, .. } => {
                    let run = call.and_then(|call| record.merged_by(*id, call)).unwrap_or(*id);
                    record.add(run, false, *tree, changes);
                }
                Event::Undone { tree, changes } => record.add(*id, true, *tree, changes),
                Event::Redone { tree, changes } => {
                    let redone: HashSet<&str> = paths(changes).collect();
                    for undo in record.batches.iter_mut().filter(|it| it.is_undo && it.run == *id && it.tree == *tree) {
                        undo.changes.retain(|change| !redone.contains(change.path.as_str()));
                    }
                }
                _ => {}
            }
        }
        record
    }

    /// A file outside the workspace is the same file from every worktree, so its changes are listed under the
    /// workspace.
    fn add(&mut self, run: RunId, is_undo: bool, tree: TreeId, changes: &'a [FileChange]) {
        let inside = changes.iter().filter(|change| !change.path.starts_with('/')).collect();
        self.batches.push(Batch { run, is_undo, tree, changes: inside });
        let outside = Vec::from_iter(changes.iter().filter(|change| change.is_outside()));
        self.batches.extend((!outside.is_empty()).then_some(Batch { run, is_undo, tree: None, changes: outside }));
    }

    fn merged_by(&self, parent: RunId, call: CallId) -> Option<RunId> {
        let (_, named) = self.runs.get(&parent)?.merges.iter().rfind(|(merge, _)| *merge == call)?;
        let children = self.runs.iter().filter(|(_, run)| run.parent == Some(parent));
        children.map(|(id, _)| *id).find(|id| id.to_string().starts_with(named))
    }

    /// `run`, then its parent, and so on.
    fn lineage(&self, run: RunId) -> impl Iterator<Item = RunId> {
        std::iter::successors(Some(run), |run| self.runs.get(run)?.parent)
    }

    fn has_worktree(&self, run: RunId) -> bool {
        self.runs.get(&run).is_some_and(|run| run.has_worktree)
    }

    /// Whether `run`, or a run below it, ran a program whose changes only show by comparing the tree.
    pub fn ran_opaque_programs(&self, run: RunId) -> bool {
        self.any_within(run, |it| it.ran_opaque_programs)
    }

    pub fn is_discarded(&self, run: RunId) -> bool {
        self.runs.get(&run).is_some_and(|run| run.is_discarded)
    }

    /// Whether `omni merge` found all of the run's changes there already.
    pub fn was_found_in_place(&self, run: RunId) -> bool {
        self.runs.get(&run).is_some_and(|run| run.was_found_in_place)
    }

    /// The files in `tree` that changed after omni died while `run`, or a run below it, had them open.
    pub fn uncertain(&self, run: RunId, tree: TreeId) -> HashSet<&'a str> {
        let own = self.uncertain.iter().filter(|(by, of, _)| *of == tree && self.is_within(*by, run));
        own.map(|(.., path)| *path).collect()
    }

    pub fn has_receipts_below(&self, run: RunId) -> bool {
        self.any_within(run, |it| it.receipt.is_some())
    }

    fn any_within(&self, run: RunId, test: impl Fn(&Run<'_>) -> bool) -> bool {
        self.runs.iter().any(|(id, below)| test(below) && self.is_within(*id, run))
    }

    /// Whether `run` is `top`, or lies below it.
    pub fn is_within(&self, run: RunId, top: RunId) -> bool {
        self.lineage(run).any(|above| above == top)
    }

    /// Where `run` works.
    pub fn tree_of(&self, run: RunId) -> TreeId {
        self.lineage(run).find(|run| self.has_worktree(*run))
    }

    /// The tree that `run`'s worktree is merged into: where it would work if it had none of its own.
    pub fn tree_above(&self, run: RunId) -> TreeId {
        self.lineage(run).skip(1).find(|run| self.has_worktree(*run))
    }

    pub fn receipt(&self, run: RunId) -> Option<&'a Receipt> {
        self.runs.get(&run)?.receipt
    }

    /// What `run` and the runs below it did to the files in `tree`, oldest first.
    pub fn work(&self, run: RunId, tree: TreeId) -> Vec<&'a FileChange> {
        let batches = self.batches.iter().filter(|batch| batch.tree == tree && self.is_by(batch, run));
        batches.flat_map(|batch| batch.changes.iter().copied()).filter(|change| in_tree(change)).collect()
    }

    /// What `run` and the runs below it did to files outside the workspace.
    pub fn work_outside(&self, run: RunId) -> Vec<FileChange> {
        let changes = self.batches.iter().filter(|batch| self.is_by(batch, run)).flat_map(|batch| &batch.changes);
        sum::overall(&Vec::from_iter(changes.filter(|it| it.is_outside() && !it.is_folder()).copied().cloned()))
    }

    fn is_by(&self, batch: &Batch<'_>, run: RunId) -> bool {
        !batch.is_undo && self.is_within(batch.run, run)
    }

    /// The part of [`Self::work`] that has not been undone, plus folders. For the workspace, this includes the files
    /// outside it.
    pub fn work_not_undone(&self, run: RunId, tree: TreeId) -> Vec<FileChange> {
        let mut files: HashMap<&str, Vec<&FileChange>> = HashMap::new();
        for batch in self.batches.iter().filter(|batch| batch.tree == tree) {
            let own = self.is_by(batch, run);
            for change in &batch.changes {
                let made = files.entry(&change.path).or_default();
                let undoes_own = batch.is_undo && made.last().is_some_and(|last| alike(last.after, change.before));
                if own {
                    made.push(change);
                } else if undoes_own {
                    // An undo of a run above this one may go back further than this run did.
                    let back_to = made.iter().rposition(|made| alike(made.before, change.after));
                    made.truncate(back_to.unwrap_or(0));
                }
            }
        }
        sum::net(files.into_values().flatten())
    }

    /// What undoing `run` did in `tree`, less what has been redone.
    pub fn undo_not_redone(&self, run: RunId, tree: TreeId) -> Vec<FileChange> {
        let undos = self.batches.iter().filter(|batch| batch.is_undo && batch.run == run && batch.tree == tree);
        sum::net(undos.flat_map(|batch| batch.changes.iter().copied()))
    }
}

/// Whether a change is to a file of the workspace or a worktree, and so belongs in a diff or a merge.
pub fn in_tree(change: &FileChange) -> bool {
    let is_gits = change.path.split('/').any(|name| name == ".git");
    !change.path.starts_with('/') && !change.is_folder() && !is_gits
}

/// The changes to `tree` that an event records as made.
pub fn changes_in(event: &Event, tree: TreeId) -> &[FileChange] {
    match event {
        Event::FilesChanged { tree: of, changes, .. }
        | Event::Undone { tree: of, changes }
        | Event::Redone { tree: of, changes }
            if *of == tree =>
        {
            changes
        }
        Event::ChangesAccepted { changes } if tree.is_none() => changes,
        _ => &[],
    }
}

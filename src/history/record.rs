//! Who in a family changed which files, and in which tree.

use std::collections::HashMap;

use crate::builtin::{EXECUTE, MERGE};
use crate::change::FileChange;
use crate::event::{Entry, Event, Receipt};
use crate::id::{CallId, RunId};

/// The run that owns a worktree, or `None` for the family's workspace.
pub type TreeId = Option<RunId>;

#[derive(Default)]
pub struct Record<'a> {
    runs: HashMap<RunId, Run<'a>>,
    /// Oldest first.
    batches: Vec<Batch<'a>>,
}

#[derive(Default)]
struct Run<'a> {
    parent: Option<RunId>,
    has_worktree: bool,
    ran_commands: bool,
    receipt: Option<&'a Receipt>,
    steps: u32,
    /// Its calls of [`MERGE`], each with the id that it gave.
    merges: Vec<(CallId, &'a str)>,
}

struct Batch<'a> {
    /// `None` for an undo. A merge counts as the work of the child that was merged.
    author: Option<RunId>,
    tree: TreeId,
    changes: &'a [FileChange],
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
                Event::ModelReplied { reply, .. } => {
                    run.steps += 1;
                    run.ran_commands |= reply.calls().any(|call| call.name == EXECUTE);
                    for (index, call) in reply.calls().enumerate().filter(|(_, call)| call.name == MERGE) {
                        let named = call.arguments.get("run_id").and_then(|named| named.as_str());
                        run.merges.extend(named.map(|named| (CallId { step: run.steps, index }, named)));
                    }
                }
                Event::CallEdited { call, tool_name, arguments } if tool_name == MERGE => {
                    run.merges.extend(arguments["run_id"].as_str().map(|named| (*call, named)));
                }
                Event::FilesChanged { tree, call, changes, .. } => {
                    let author = Some(call.and_then(|call| record.merged_by(*id, call)).unwrap_or(*id));
                    record.batches.push(Batch { author, tree: *tree, changes });
                }
                Event::Undone { tree, changes } => {
                    record.batches.push(Batch { author: None, tree: *tree, changes });
                }
                _ => {}
            }
        }
        record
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

    /// Whether `run`, or a run below it, called for a command.
    pub fn ran_commands(&self, run: RunId) -> bool {
        self.any_within(run, |it| it.ran_commands)
    }

    pub fn has_receipts_below(&self, run: RunId) -> bool {
        self.any_within(run, |it| it.receipt.is_some())
    }

    fn any_within(&self, run: RunId, test: impl Fn(&Run<'_>) -> bool) -> bool {
        self.runs.iter().any(|(id, below)| test(below) && self.lineage(*id).any(|above| above == run))
    }

    /// Where `run` works.
    pub fn tree_of(&self, run: RunId) -> TreeId {
        self.lineage(run).find(|run| self.has_worktree(*run))
    }

    /// Where `run` would work without a worktree of its own, which is where that is merged to.
    pub fn tree_above(&self, run: RunId) -> TreeId {
        self.lineage(run).skip(1).find(|run| self.has_worktree(*run))
    }

    pub fn receipt(&self, run: RunId) -> Option<&'a Receipt> {
        self.runs.get(&run)?.receipt
    }

    /// What `run` and the runs below it did in `tree`, oldest first.
    pub fn work(&self, run: RunId, tree: TreeId) -> Vec<&'a FileChange> {
        let batches = self.batches.iter().filter(|batch| batch.tree == tree && self.is_by(batch, run));
        batches.flat_map(|batch| batch.changes).filter(|change| in_tree(change)).collect()
    }

    fn is_by(&self, batch: &Batch<'_>, run: RunId) -> bool {
        batch.author.is_some_and(|author| self.lineage(author).any(|above| above == run))
    }

    /// The same, less what has been undone already.
    pub fn standing_work(&self, run: RunId, tree: TreeId) -> Vec<FileChange> {
        let mut files: HashMap<&str, Vec<&FileChange>> = HashMap::new();
        for batch in self.batches.iter().filter(|batch| batch.tree == tree) {
            let own = self.is_by(batch, run);
            for change in batch.changes.iter().filter(|change| in_tree(change)) {
                let made = files.entry(&change.path).or_default();
                let undoes_own = batch.author.is_none() && made.last().is_some_and(|last| last.after == change.before);
                if own {
                    made.push(change);
                } else if undoes_own {
                    // An undo of a run above this one may go back further than this run did.
                    let back_to = made.iter().rposition(|made| super::alike(made.before, change.after));
                    made.truncate(back_to.unwrap_or(0));
                }
            }
        }
        super::net(files.into_values().flatten())
    }
}

/// Reports under `/omni/out/` are recorded too, but they live in the state folder.
pub fn in_tree(change: &FileChange) -> bool {
    !change.path.starts_with('/')
}

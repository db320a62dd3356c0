//! Changes that have an intent but no outcome, because omni died. Reading the files shows what happened.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::apply::Locked;
use super::record::{Record, TreeId};
use super::sum::keep;
use crate::fs::stat::FileStat;
use crate::fs::tree::Tree;
use crate::types::change::{Blobs, FileChange, paths};
use crate::types::event::{self, Cause, Entry, Event, Millis};
use crate::types::id::{CallId, RunId};

/// How often the journal notes that a command is still writing to the files that it has open.
pub const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Maker {
    /// A file tool, or the merge tool.
    Call(CallId),
    Other(Cause),
}

pub struct Interrupted {
    pub run: RunId,
    pub tree: TreeId,
    pub maker: Maker,
    pub changes: Vec<FileChange>,
    /// When a command of the run was last known to be changing files.
    last_active: Millis,
}

impl Interrupted {
    pub fn among(entries: &[Entry]) -> Vec<Self> {
        let record = Record::of(entries);
        let mut open: BTreeMap<(TreeId, &str), (RunId, Maker, &FileChange)> = BTreeMap::new();
        let mut last_active = HashMap::new();
        for &Entry { run, at, ref event } in entries {
            match event {
                Event::ChangesIntended { call, changes } => {
                    let tree = record.tree_of(run);
                    open.extend(changes.iter().map(|it| ((tree, &*it.path), (run, Maker::Call(*call), it))));
                }
                Event::ChangesBegun { tree, cause, changes } => {
                    last_active.extend((*cause == Cause::Command).then_some((run, at)));
                    open.extend(changes.iter().map(|it| ((*tree, &*it.path), (run, Maker::Other(*cause), it))));
                }
                Event::FilesChanged { tree, changes, .. }
                | Event::Undone { tree, changes }
                | Event::Redone { tree, changes } => paths(changes).for_each(|path| _ = open.remove(&(*tree, path))),
                Event::ChangesDropped { tree, paths } => paths.iter().for_each(|path| _ = open.remove(&(*tree, path))),
                _ => {}
            }
        }
        let mut grouped: BTreeMap<_, Vec<FileChange>> = BTreeMap::new();
        for ((tree, _), (run, maker, change)) in open {
            grouped.entry((run, tree, maker)).or_default().push(change.clone());
        }
        let interrupted = grouped.into_iter().map(|((run, tree, maker), changes)| Self {
            run,
            tree,
            maker,
            changes,
            last_active: last_active.get(&run).copied().unwrap_or_default(),
        });
        interrupted.collect()
    }

    /// Looks at the files in `tree`, and returns the events that record what happened to them. The intent for a file
    /// that cannot be read stays open.
    pub fn settle(&self, tree: &Tree, blobs: &dyn Blobs) -> anyhow::Result<Vec<Event>> {
        let tree = tree.with_owner_access(paths(&self.changes));
        let tree = tree.among(paths(&self.changes));
        let locked = Locked::take(&tree, paths(&self.changes))?;
        let mut made = Vec::new();
        let mut uncertain = Vec::new();
        let mut unchanged = Vec::new();
        for change in &self.changes {
            let is_late = self.has_changed_since_command(&tree, change);
            let now = match self.maker {
                Maker::Other(Cause::Command) => keep(&tree, &change.path, blobs).ok(),
                // Anything but the intended contents is someone else's work.
                _ => {
                    let is_made = locked.finish_interrupted(change, blobs).ok();
                    is_made.map(|is_made| if is_made { change.after } else { change.before })
                }
            };
            match now {
                Some(after) if after != change.before => {
                    uncertain.extend(is_late.then(|| change.path.clone()));
                    made.push(FileChange { after, ..change.clone() });
                }
                Some(_) => unchanged.push(change.path.clone()),
                None => {}
            }
        }
        let uncertain =
            (!uncertain.is_empty()).then_some(Event::ChangesUncertain { tree: self.tree, paths: uncertain });
        Ok(uncertain.into_iter().chain(self.maker.outcome(self.tree, made, unchanged)).collect())
    }

    /// A command dies with omni, so a change made well after its last heartbeat is someone else's.
    fn has_changed_since_command(&self, tree: &Tree, change: &FileChange) -> bool {
        let changed_at = || FileStat::at(&tree.host(&change.path)).and_then(FileStat::changed_at);
        self.maker == Maker::Other(Cause::Command)
            && !change.is_folder()
            && changed_at().is_some_and(|at| at > event::time_of(self.last_active) + HEARTBEAT * 3)
    }

    /// Returns the events that drop the intent. This is for files that are out of reach, as after a move to a fresh
    /// clone.
    pub fn give_up(&self) -> Vec<Event> {
        self.maker.outcome(self.tree, Vec::new(), paths(&self.changes).map(str::to_owned).collect())
    }
}

impl Maker {
    pub fn intent(self, tree: TreeId, changes: Vec<FileChange>) -> Event {
        match self {
            Self::Call(call) => Event::ChangesIntended { call, changes },
            Self::Other(cause) => Event::ChangesBegun { tree, cause, changes },
        }
    }

    pub fn outcome(self, tree: TreeId, made: Vec<FileChange>, unchanged: Vec<String>) -> Vec<Event> {
        let made = (!made.is_empty()).then(|| match self {
            Self::Call(call) => Event::FilesChanged { tree, call: Some(call), changes: made, in_sandbox: false },
            Self::Other(cause) => cause.outcome(tree, made),
        });
        let unchanged = (!unchanged.is_empty()).then_some(Event::ChangesDropped { tree, paths: unchanged });
        made.into_iter().chain(unchanged).collect()
    }
}

//! Counts the files that a run leaves changed.

use std::collections::{HashMap, HashSet};

use crate::types::change::{FileChange, REPORTS, Version};
use crate::types::event::{Entry, Event};
use crate::types::id::RunId;

/// Whether it is a change to one of the user's files.
pub fn counts(change: &FileChange) -> bool {
    !change.is_folder() && !change.path.starts_with(REPORTS)
}

/// `lineage` is the run, then its parent and so on; `subtree` is the run and all below it. As in `omni diff`, work in a
/// child's worktree counts once it is merged.
pub fn files_changed(entries: &[Entry], lineage: &[RunId], subtree: &HashSet<RunId>) -> usize {
    let owners = entries.iter().filter(|entry| matches!(entry.event, Event::WorktreeCreated(_)));
    let owners: HashSet<RunId> = owners.map(|entry| entry.run).collect();
    let own_tree = lineage.iter().copied().find(|run| owners.contains(run));

    let mut files = Files::new();
    let mut undone = Files::new();
    for Entry { run, event, .. } in entries {
        match event {
            // Undoing the whole run marks a file as unchanged, even if a person edited it in between.
            Event::Undone { changes, .. } if lineage.contains(run) => transfer(changes, &mut files, &mut undone),
            Event::Redone { changes, .. } if lineage.contains(run) => transfer(changes, &mut undone, &mut files),
            Event::FilesChanged { tree, changes, .. }
            | Event::Undone { tree, changes }
            | Event::Redone { tree, changes }
                if subtree.contains(run) =>
            {
                let is_here = |change: &&FileChange| *tree == own_tree || change.path.starts_with('/');
                for change in changes.iter().filter(is_here).filter(|change| counts(change)) {
                    files.entry(&change.path).or_insert((change.before, None)).1 = change.after;
                }
            }
            _ => {}
        }
    }
    files.values().filter(|(first, last)| first != last).count()
}

/// How each file began and ended.
type Files<'a> = HashMap<&'a str, (Option<Version>, Option<Version>)>;

fn transfer<'a>(changes: &[FileChange], from: &mut Files<'a>, to: &mut Files<'a>) {
    to.extend(changes.iter().filter_map(|change| from.remove_entry(change.path.as_str())));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::id::Digest;

    fn change(path: &str, before: &str, after: &str) -> FileChange {
        let version = |text: &str| Some(Version::new(Digest::of(text.as_bytes()), 0o100_644));
        FileChange { path: path.into(), before: version(before), after: version(after) }
    }

    #[test]
    fn only_files_that_end_otherwise_than_they_began_count() {
        let run = RunId::random();
        let made = |changes| Event::FilesChanged { tree: None, call: None, changes, in_sandbox: true };
        let events = [
            (made(vec![change("a", "1", "2"), change("d/", "1", "2"), change("/omni/out/r", "1", "2")]), 1),
            (made(vec![change("a", "2", "3"), change("b", "1", "2"), change("/etc/c", "1", "2")]), 3),
            (made(vec![change("b", "2", "1")]), 2),
            (Event::Undone { tree: None, changes: vec![change("a", "3", "1"), change("d/", "2", "1")] }, 1),
            (Event::Redone { tree: None, changes: vec![change("a", "1", "3"), change("d/", "1", "2")] }, 2),
        ];
        let mut entries = Vec::new();
        for (event, expected) in events {
            entries.push(Entry { run, at: 0, event });
            assert_eq!(files_changed(&entries, &[run], &HashSet::from([run])), expected, "{entries:#?}");
        }
    }
}

//! Works out how to take a run's changes back out of a tree.

use std::collections::{BTreeSet, HashSet};

use super::merge::{Merge, three_way};
use super::sum::{alike, by_file, keep};
use crate::fs::tree::Tree;
use crate::types::change::{Blobs, FileChange, Version, paths};

/// Takes `changes`, as [`crate::changes::sum::net`] gives them, back out of `tree`.
///
/// A file that has changed since is a conflict. An edit that someone made between two of the changes is kept.
pub fn undo(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<Merge> {
    let tree = &tree.among(paths(changes));
    let mut undo = Merge::default();
    for (path, stretches) in by_file(changes) {
        if let Err(error) = take_back(&mut undo, tree, path, stretches, blobs) {
            undo.failures.push((path.to_owned(), error.root_cause().to_string()));
        }
    }
    keep_repositories_whole(undo.without_obstructed(tree), tree).with_case_on_disk(tree)
}

fn take_back(
    undo: &mut Merge,
    tree: &Tree,
    path: &str,
    stretches: &[FileChange],
    blobs: &dyn Blobs,
) -> anyhow::Result<()> {
    let now = keep(tree, path, blobs)?;
    let left = stretches.last().and_then(|last| last.after);
    let mut original = Some(left);
    for stretch in stretches.iter().rev() {
        let Some(version) = original else { break };
        original = three_way(stretch.after, version, stretch.before, blobs)?;
    }
    if !alike(now, left) {
        let is_undone = original.is_some_and(|original| alike(original, now));
        original = is_undone.then_some(now);
    } else if let Some(Some(version)) = &mut original {
        // Read the contents here, so that damaged ones fail this file alone and not the whole undo.
        blobs.get(version.contents)?;
        version.mode = now.zip(left).map_or(version.mode, |(now, left)| mode_to_restore(*version, left, now));
    }
    undo.settle(path, now, original);
    Ok(())
}

/// If the run did not change the mode, the current mode stays. Otherwise the original mode comes back, without any
/// permission that someone has removed since the run.
fn mode_to_restore(original: Version, left: Version, now: Version) -> u32 {
    if original.mode == left.mode { now.mode } else { original.mode & !(left.mode & !now.mode) }
}

/// Half of a `.git` folder is a broken repository, so one that cannot be taken back whole is left alone.
fn keep_repositories_whole(mut undo: Merge, tree: &Tree) -> Merge {
    let refused = undo.conflicts.iter().chain(undo.failures.iter().map(|(path, _)| path));
    let mut kept: BTreeSet<String> = refused.filter_map(|path| git_folder_of(path)).map(str::to_owned).collect();

    // A repository that the run made may have gained files since, such as a new branch. That is no conflict, but the
    // branch needs the run's objects, so the repository stays.
    let deleted = undo.changes.iter().filter(|change| change.after.is_none());
    let deleted: HashSet<&str> = deleted.map(|change| change.path.as_str()).collect();
    let removed =
        deleted.iter().filter_map(|path| git_folder_of(path).filter(|folder| *path == format!("{folder}/HEAD")));
    kept.extend(removed.filter(|folder| holds_other_files(tree, folder, &deleted)).map(str::to_owned));

    let is_kept = |path: &str| git_folder_of(path).is_some_and(|folder| kept.contains(folder));
    undo.changes.retain(|change| !is_kept(&change.path));
    undo.conflicts.retain(|path| !is_kept(path));
    undo.conflicts.extend(kept);
    undo
}

fn git_folder_of(path: &str) -> Option<&str> {
    let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    folders.find(|folder| folder.rsplit('/').next() == Some(".git"))
}

fn holds_other_files(tree: &Tree, folder: &str, known: &HashSet<&str>) -> bool {
    tree.host(folder).read_dir().into_iter().flatten().flatten().any(|entry| {
        let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => holds_other_files(tree, &path, known),
            _ => !known.contains(&*path),
        }
    })
}

/// What remains in the folders that `undone` should have removed, apart from its own conflicts and failures.
pub fn left_behind(tree: &Tree, undone: &Merge) -> Vec<String> {
    let removed = undone.changes.iter().filter(|change| change.is_folder() && change.after.is_none());
    let removed: BTreeSet<&str> = removed.map(|change| change.path.as_str()).collect();
    let named: HashSet<&String> = undone.conflicts.iter().chain(undone.failures.iter().map(|(path, _)| path)).collect();
    let mut left = Vec::new();
    for folder in removed.iter().filter(|folder| tree.folder_mode(folder.trim_end_matches('/')).is_some()) {
        let entries = tree.host(folder).read_dir().into_iter().flatten().flatten();
        left.extend(entries.map(|entry| format!("{folder}{}", entry.file_name().to_string_lossy())));
    }
    left.retain(|path| !named.contains(path) && !removed.contains(&*format!("{path}/")));
    left.sort();
    left
}

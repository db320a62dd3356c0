//! The one way to change files: lock them, check that they are as expected, record the intent, write, record that.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use super::sum;
use crate::fs::tree::{PathLock, Tree, is_link};
use crate::types::change::{Blobs, ChangeLog, Durability, FileChange, Version, paths};

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("{0} was changed by someone else just now, so nothing was done; try again")]
    Changed(String),
    #[error("cannot change {path}: {error}")]
    File { path: String, error: io::Error },
    /// The journal failed.
    #[error(transparent)]
    Unrecorded(anyhow::Error),
}

/// Makes all of the changes, or none. Each names a different file. Folders that this empties are removed.
pub fn apply(tree: &Tree, changes: &[FileChange], log: &dyn ChangeLog) -> Result<(), ApplyError> {
    Locked::take(tree, paths(changes))?.apply(changes, log)
}

/// A lock on some files. While it is held no other omni changes them, so a change can be based on their contents.
pub struct Locked {
    tree: Tree,
    /// Folders that were made before this stay, even when they are emptied.
    spared: Option<SystemTime>,
    _lock: PathLock,
}

impl Locked {
    pub fn take<'a>(tree: &Tree, paths: impl IntoIterator<Item = &'a str>) -> Result<Self, ApplyError> {
        let paths = Vec::from_iter(paths);
        let lock = PathLock::take(paths.iter().map(|path| tree.locate(path)));
        let lock = lock.map_err(|error| ApplyError::File { path: sum::listed(&paths), error })?;
        Ok(Self { tree: tree.clone(), spared: None, _lock: lock })
    }

    pub fn sparing_folders_older_than(self, spared: SystemTime) -> Self {
        Self { spared: Some(spared), ..self }
    }

    /// As [`apply`], for changes to the locked files.
    pub fn apply(&self, changes: &[FileChange], log: &dyn ChangeLog) -> Result<(), ApplyError> {
        if changes.is_empty() {
            return Ok(());
        }
        let tree = self.tree.among(paths(changes));
        begin(&tree, changes, log)?;
        let ordered = in_order(&tree, changes);
        let moved = as_move(&tree, changes);
        for (done, change) in ordered.iter().enumerate() {
            let made = match moved.filter(|_| done == 0) {
                Some((to, from)) => self.copy(&tree, from, &to.path, log.blobs()),
                None => self.set(&tree, &change.path, change.after, log.blobs()),
            };
            if let Err(error) = made {
                self.roll_back(&tree, &ordered, done, log);
                return Err(ApplyError::File { path: change.path.clone(), error });
            }
        }
        log.end(changes.to_vec(), Vec::new());
        Ok(())
    }

    /// Like [`Self::apply`], but carries on past a file that cannot be written. Returns those files, each with the
    /// reason.
    pub fn apply_each(&self, changes: &[FileChange], log: &dyn ChangeLog) -> Result<Vec<(String, String)>, ApplyError> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let tree = self.tree.among(paths(changes));
        begin(&tree, changes, log)?;
        let linked = link_moved_files(&tree, changes);
        let mut failures = Vec::new();
        for change in in_order(&tree, changes).into_iter().filter(|change| !linked.contains(&*change.path)) {
            if let Err(error) = self.set(&tree, &change.path, change.after, log.blobs()) {
                // A write in place can fail half-way.
                if tree.remove_draft(&change.path) {
                    _ = self.set(&tree, &change.path, change.before, log.blobs());
                }
                failures.push((change.path.clone(), error.to_string()));
            }
        }
        let failed: HashSet<&String> = failures.iter().map(|(path, _)| path).collect();
        let made = changes.iter().filter(|change| !failed.contains(&change.path)).cloned().collect();
        log.end(made, failures.iter().map(|(path, _)| path.clone()).collect());
        Ok(failures)
    }

    /// The first half of a move. The file keeps its owner and its hard links.
    fn copy(&self, tree: &Tree, from: &FileChange, to: &str, blobs: &dyn Blobs) -> io::Result<()> {
        let is_linked = tree.shared_inode(&from.path).is_some() && tree.hard_link(&from.path, to).is_ok();
        if is_linked { Ok(()) } else { self.set(tree, to, from.before, blobs) }
    }

    /// Takes back what was done before `ordered[failed]`. What cannot be taken back is recorded as made.
    fn roll_back(&self, tree: &Tree, ordered: &[&FileChange], failed: usize, log: &dyn ChangeLog) {
        // A write in place can fail half-way.
        let is_torn = tree.remove_draft(&ordered[failed].path);
        let (touched, untouched) = ordered.split_at(failed + usize::from(is_torn));
        let mut stuck = Vec::new();
        let mut unchanged = Vec::from_iter(untouched.iter().map(|change| change.path.clone()));
        for &change in touched.iter().rev() {
            match self.set(tree, &change.path, change.before, log.blobs()) {
                Ok(()) => unchanged.push(change.path.clone()),
                Err(_) => stuck.push(change.clone()),
            }
        }
        log.end(stuck, unchanged);
    }

    /// Clears up after a process that died while it made `change`. Says whether the change has been made.
    pub(super) fn finish_interrupted(&self, change: &FileChange, blobs: &dyn Blobs) -> io::Result<bool> {
        let tree = &self.tree;
        let was_writing = tree.remove_draft(&change.path);
        let is_in_place = change.after.is_some_and(|after| is_in_place(tree, &change.path, after));
        if was_writing && is_in_place && tree.version(&change.path)? != change.before {
            self.set(tree, &change.path, change.after, blobs)?;
        }
        Ok(tree.version(&change.path)? == change.after)
    }

    fn set(&self, tree: &Tree, path: &str, version: Option<Version>, blobs: &dyn Blobs) -> io::Result<()> {
        let owner = version.and_then(|version| version.owner).filter(|_| !tree.has(path.trim_end_matches('/')));
        match (version, path.ends_with('/')) {
            (Some(version), true) => tree.make_folder(path, version.mode),
            // A folder that is not empty stays, since what is left in it is someone else's.
            (None, true) => Ok(_ = tree.remove_folder_if_empty(path)),
            (Some(version), false) => {
                let bytes = blobs.get(version.contents).map_err(|error| io::Error::other(format!("{error:#}")))?;
                let write = if is_in_place(tree, path, version) { Tree::write_in_place } else { Tree::write };
                write(tree, path, &bytes, version.mode)
            }
            (None, false) => self.remove(tree, path),
        }?;
        // Restore the owner, since in a container omni often runs as root among another user's files. For other users
        // this fails, which does no harm.
        owner.inspect(|owner| _ = tree.set_owner(path, *owner));
        Ok(())
    }

    fn remove(&self, tree: &Tree, path: &str) -> io::Result<()> {
        let is_old = |path: &str| {
            let made = tree.host(path).symlink_metadata().and_then(|found| found.created());
            made.is_ok_and(|made| self.spared.is_some_and(|spared| made < spared))
        };
        // An old file at a new path was probably moved along with its folder. That folder then looks old too, but was
        // put here by the run, and should not be spared.
        let was_moved = is_old(path);
        tree.remove(path)?;
        // Outside the workspace, omni knows too little to tidy up.
        if tree.locate(path).0 != Path::new("/") {
            let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
            let stays = |folder| match self.spared {
                Some(_) => is_old(folder) && !was_moved,
                // The folder's mode is not recorded, so an undo would recreate a private folder as a public one.
                None => is_private(tree, folder),
            };
            folders.all(|folder| !stays(folder) && tree.remove_folder_if_empty(folder));
        }
        Ok(())
    }
}

/// Records the intent, if the files are as expected.
fn begin(tree: &Tree, changes: &[FileChange], log: &dyn ChangeLog) -> Result<(), ApplyError> {
    check(tree, changes)?;
    log.begin(changes.to_vec());
    log.store(Durability::Synced).map_err(ApplyError::Unrecorded)?;
    // Check again: the lock does not stop a person's editor, and recording the intent takes a while.
    check(tree, changes).inspect_err(|_| log.end(Vec::new(), paths(changes).map(str::to_owned).collect()))
}

/// Carries out the moves of files that have hard links by linking, since a copy would break those links. Returns the
/// new paths.
fn link_moved_files<'a>(tree: &Tree, changes: &'a [FileChange]) -> HashSet<&'a str> {
    let deleted = changes.iter().filter(|change| change.after.is_none());
    let by_inode: HashMap<u64, _> = deleted.filter_map(|from| Some((from.before?.shared_inode?, from))).collect();
    let link = |to: &'a FileChange| {
        let from = by_inode.get(&to.after?.shared_inode?).filter(|from| from.before == to.after)?;
        tree.hard_link(&from.path, &to.path).ok().map(|()| to.path.as_str())
    };
    changes.iter().filter(|change| change.before.is_none()).filter_map(link).collect()
}

fn check(tree: &Tree, changes: &[FileChange]) -> Result<(), ApplyError> {
    changes.iter().try_for_each(|FileChange { path, before, .. }| match tree.version(path) {
        Ok(now) if now == *before => Ok(()),
        Ok(_) => Err(ApplyError::Changed(path.clone())),
        Err(error) => Err(ApplyError::File { path: path.clone(), error }),
    })
}

/// Whether a folder keeps out people whom the folder above it lets in.
fn is_private(tree: &Tree, folder: &str) -> bool {
    let mode = |path: &Path| path.metadata().map_or(0, |found| found.mode());
    let path = tree.host(folder);
    path.parent().is_some_and(|above| mode(above) & !mode(&path) & 0o055 != 0)
}

/// Whether to overwrite the file in place: it has hard links, and `version` was recorded with the same inode.
fn is_in_place(tree: &Tree, path: &str, version: Version) -> bool {
    version.shared_inode.is_some() && !is_link(version.mode) && version.shared_inode == tree.shared_inode(path)
}

/// Deletions go before new files, because a file may take the place of a folder, or a folder that of a file. What is
/// in a folder goes before the folder, which may end up read-only.
fn in_order<'a>(tree: &Tree, changes: &'a [FileChange]) -> Vec<&'a FileChange> {
    // A move makes its copy first, so that the file always exists under at least one name.
    if let Some((to, from)) = as_move(tree, changes) {
        return vec![to, from];
    }
    let mut ordered = Vec::from_iter(changes);
    ordered.sort_by_key(|change| {
        let is_folder = change.is_folder();
        (change.after.is_some(), is_folder, Reverse(if is_folder { change.path.len() } else { 0 }))
    });
    ordered
}

/// The addition and the deletion, if `changes` move one file and neither path is in the way of the other.
fn as_move<'a>(tree: &Tree, changes: &'a [FileChange]) -> Option<(&'a FileChange, &'a FileChange)> {
    let [to, from] = changes else { return None };
    let is_within =
        |a: &FileChange, b: &FileChange| Path::new(&tree.identity(&a.path)).starts_with(tree.identity(&b.path));
    let is_move = to.before.is_none() && from.after.is_none() && to.after == from.before && !to.is_folder();
    (is_move && !is_within(to, from) && !is_within(from, to)).then_some((to, from))
}

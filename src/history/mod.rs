//! What can be worked out from recorded file changes: their sum, a diff, an undo, a merge, a restoration.

mod diff;
mod merge;
mod record;
mod restore;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Context;

pub use diff::{unified, unified_with};
pub use merge::{Merge, merge, undo};
pub use record::{Record, TreeId, in_tree};
pub use restore::{Restoration, restoration};

use crate::change::{Blobs, FileChange, Version, paths};
use crate::tree::{Tree, is_link};

/// Adds up changes, given oldest first, into a list sorted by path.
///
/// A file that someone else edited between two of its changes appears twice, so that the edit is in neither.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> Vec<FileChange> {
    let mut files: BTreeMap<&str, Vec<FileChange>> = BTreeMap::new();
    for change in changes {
        let stretches = files.entry(&change.path).or_default();
        match stretches.last_mut() {
            Some(last) if alike(last.after, change.before) => last.after = change.after,
            // A file tool and a command that overlap may both report one change.
            Some(last) if last.after == change.after => {}
            _ => stretches.push(change.clone()),
        }
    }
    files.into_values().flatten().filter(|change| change.before != change.after).collect()
}

/// Each file once, from how it began to how it ended, whoever else edited it in between.
pub fn overall(changes: &[FileChange]) -> Vec<FileChange> {
    let mut files: BTreeMap<&str, FileChange> = BTreeMap::new();
    for change in changes {
        files.entry(&change.path).or_insert_with(|| change.clone()).after = change.after;
    }
    files.into_values().filter(|change| change.before != change.after).collect()
}

fn by_file(changes: &[FileChange]) -> impl Iterator<Item = (&str, &[FileChange])> {
    changes.chunk_by(|a, b| a.path == b.path).filter_map(|changes| Some((changes.first()?.path.as_str(), changes)))
}

/// Whether two versions are the same to git. Other permission bits follow each machine's umask.
pub fn alike(a: Option<Version>, b: Option<Version>) -> bool {
    let essence = |version: Version| (version.contents, git_mode(version.mode));
    a.map(essence) == b.map(essence)
}

fn git_mode(mode: u32) -> u32 {
    match mode {
        _ if is_link(mode) => 0o120_000,
        _ if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}

/// One word for what a change did to its file.
pub fn kind(change: &FileChange) -> &'static str {
    match (change.before, change.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

/// The file as it is now, with its contents kept.
pub fn keep(tree: &Tree, path: &str, blobs: &dyn Blobs) -> anyhow::Result<Option<Version>> {
    let file = tree.read(path).with_context(|| format!("cannot read {path}"))?;
    Ok(file.map(|(bytes, mode)| Version { contents: blobs.put(bytes), mode }))
}

/// Makes all of the changes, or none. Each names a different file. Folders that this empties are removed.
pub fn apply(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<()> {
    apply_sparing(tree, changes, blobs, SystemTime::UNIX_EPOCH)
}

/// The same, but a folder that was made before `spared` stays, even if it is empty.
pub fn apply_sparing(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs, spared: SystemTime) -> anyhow::Result<()> {
    let tree = &tree.among(paths(changes));
    let set = |path: &str, version: Option<Version>| {
        if let Some(Version { contents, mode }) = version {
            return anyhow::Ok(tree.write(path, &blobs.get(contents)?, mode)?);
        }
        let is_old = |path: &Path| path.symlink_metadata().and_then(|it| it.created()).is_ok_and(|made| made < spared);
        let file = tree.root().join(path);
        // An old file at a new path most likely came with its folder, which is then as old, and not the user's.
        let was_moved = is_old(&file);
        tree.remove(path)?;
        let is_real = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
        let may_go = |folder: &&Path| *folder != tree.root() && is_real(folder) && (was_moved || !is_old(folder));
        _ = file.ancestors().skip(1).take_while(may_go).try_for_each(std::fs::remove_dir);
        Ok(())
    };
    // Deletions go first, because a file may take the place of a folder, or a folder that of a file.
    let (deleted, written): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.after.is_none());
    let ordered = [deleted, written].concat();
    for (done, change) in ordered.iter().enumerate() {
        if let Err(error) = set(&change.path, change.after) {
            ordered[..done].iter().rev().for_each(|made| _ = set(&made.path, made.before));
            return Err(error.context(format!("cannot change {}", change.path)));
        }
    }
    Ok(())
}

/// Names some of many paths in a message.
pub fn listed(paths: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<&str> = paths.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match paths.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

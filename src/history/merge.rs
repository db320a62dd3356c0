//! Three-way merges: of a worktree's changes into a workspace, and of a run's changes out of one.

use std::collections::HashSet;
use std::path::Path;

use super::{alike, by_file, diff, git_mode, keep};
use crate::change::{Blobs, FileChange, Version, paths};
use crate::tree::{Tree, is_link};

/// What to do to a tree. Nothing has been written yet.
#[derive(Debug, Default)]
pub struct Merge {
    pub changes: Vec<FileChange>,
    /// Files for which there is no right result. They are not in `changes`.
    pub conflicts: Vec<String>,
}

impl Merge {
    /// `wanted` is `None` for a conflict.
    fn settle(&mut self, path: &str, now: Option<Version>, wanted: Option<Option<Version>>) {
        match wanted {
            None => self.conflicts.push(path.to_owned()),
            Some(after) if after == now => {}
            Some(after) => self.changes.push(FileChange { path: path.to_owned(), before: now, after }),
        }
    }

    /// A file that is there keeps the spelling that it has now.
    fn spelled_as(mut self, tree: &Tree) -> anyhow::Result<Self> {
        let mut spellings = tree.spellings();
        for change in self.changes.iter_mut().filter(|change| change.before.is_some()) {
            change.path = spellings.of(&change.path)?;
        }
        Ok(self)
    }

    /// Counts as conflicts the new files that a folder, a file in place of a folder, or another spelling is in the way of.
    fn without_obstructed(mut self, tree: &Tree) -> Self {
        let key = |path: &str| tree.identity(path);
        let deleted = self.changes.iter().filter(|change| change.after.is_none());
        let (deleted, mut added): (HashSet<_>, _) = (deleted.map(|change| key(&change.path)).collect(), HashSet::new());
        let obstructed = |change: &mut FileChange| {
            if change.before.is_some() {
                return false;
            }
            let (path, own) = (&change.path, key(&change.path));
            let is_no_folder = |above: &&str| tree.root().join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let gives_way = || deleted.contains(&own) || deleted.iter().any(|gone| Path::new(gone).starts_with(&own));
            let is_blocked = match path.match_indices('/').map(|(at, _)| &path[..at]).find(is_no_folder) {
                Some(blocker) => !deleted.contains(&key(blocker)),
                None => tree.root().join(path).exists() && !gives_way(),
            };
            is_blocked || !added.insert(own)
        };
        self.conflicts.extend(self.changes.extract_if(.., obstructed).map(|change| change.path));
        self
    }
}

/// Brings `changes`, which were made elsewhere and name each file once, into `tree` as it is now.
pub fn merge(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<Merge> {
    let (mut merge, tree) = (Merge::default(), &tree.among(paths(changes)));
    for change in changes {
        let now = keep(tree, &change.path, blobs)?;
        let merged = three_way(change.before, now, change.after, blobs)?.map(|merged| match (now, merged) {
            // A worktree's permission bits come from the umask, and must not open up a private file.
            (Some(now), Some(merged)) if git_mode(now.mode) == git_mode(merged.mode) => {
                Some(Version { mode: now.mode, ..merged })
            }
            _ => merged,
        });
        merge.settle(&change.path, now, merged);
    }
    merge.without_obstructed(tree).spelled_as(tree)
}

/// Takes `changes`, as [`super::net`] gives them, back out of `tree`.
///
/// A file that has changed since is a conflict. An edit that someone made between two of the changes is kept.
pub fn undo(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<Merge> {
    let (mut undo, tree) = (Merge::default(), &tree.among(paths(changes)));
    for (path, stretches) in by_file(changes) {
        let now = keep(tree, path, blobs)?;
        let left = stretches.last().and_then(|last| last.after);
        let mut original = Some(left);
        for stretch in stretches.iter().rev() {
            let Some(version) = original else { break };
            original = three_way(stretch.after, version, stretch.before, blobs)?;
        }
        let undone_before = |original: &Option<Version>| alike(*original, now);
        undo.settle(path, now, if alike(now, left) { original } else { original.filter(undone_before).map(|_| now) });
    }
    undo.without_obstructed(tree).spelled_as(tree)
}

/// `ours` with the change from `base` to `theirs` made to it, or `None` if the two clash.
fn three_way(
    base: Option<Version>,
    ours: Option<Version>,
    theirs: Option<Version>,
    blobs: &dyn Blobs,
) -> anyhow::Result<Option<Option<Version>>> {
    if alike(base, ours) {
        return Ok(Some(theirs));
    }
    if alike(ours, theirs) || alike(base, theirs) {
        return Ok(Some(ours));
    }
    let (Some(base), Some(ours)) = (base, ours) else { return Ok(None) };
    if [Some(base), Some(ours), theirs].iter().flatten().any(|version| is_link(version.mode)) {
        return Ok(None);
    }
    let (base_bytes, our_bytes) = (blobs.get(base.contents)?, blobs.get(ours.contents)?);
    let Some(theirs) = theirs else {
        let untouched = with_line_ends_of(&our_bytes, &base_bytes).is_some_and(|base| base == our_bytes);
        return Ok(untouched.then_some(None));
    };
    let mode = if git_mode(base.mode) == git_mode(theirs.mode) { ours.mode } else { theirs.mode };
    let contents = match () {
        () if base.contents == ours.contents => Some(theirs.contents),
        () if base.contents == theirs.contents || ours.contents == theirs.contents => Some(ours.contents),
        () => merge_lines(&base_bytes, &our_bytes, &blobs.get(theirs.contents)?).map(|bytes| blobs.put(bytes)),
    };
    Ok(contents.map(|contents| Some(Version { contents, mode })))
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let binary = |bytes: &[u8]| bytes.contains(&0) && diff::text(bytes).is_none();
    if [base, ours, theirs].into_iter().any(binary) {
        return None;
    }
    // With `text=auto`, a checkout and a new worktree may end the same file's lines differently.
    match with_line_ends_of(ours, base) {
        Some(base) => diffy::merge_bytes(&base, ours, &with_line_ends_of(ours, theirs).unwrap_or(theirs.to_vec())).ok(),
        None => diffy::merge_bytes(base, ours, theirs).ok(),
    }
}

/// `text` converted, if `model` ends all of its lines one way and `text` all of its lines the other.
fn with_line_ends_of(model: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        bytes.split_inclusive(|byte| *byte == b'\n')
    }
    let line_end = |bytes: &[u8]| {
        let ended = lines(bytes).filter(|line| line.ends_with(b"\n"));
        let mut ends = ended.map(|line| if line.ends_with(b"\r\n") { "\r\n" } else { "\n" });
        ends.next().filter(|first| !bytes.contains(&0) && ends.all(|end| end == *first)).map(str::as_bytes)
    };
    let (from, to) = line_end(text).zip(line_end(model)).filter(|(from, to)| from != to)?;
    Some(
        lines(text)
            .flat_map(|line| line.strip_suffix(from).map_or([line, &[]], |line| [line, to]))
            .collect::<Vec<_>>()
            .concat(),
    )
}

//! Three-way merges of a worktree's changes into a workspace.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, ensure};

use super::apply::Locked;
use super::diff;
use super::sum::{alike, git_mode, keep};
use crate::fs::tree::{Tree, is_link, is_read_only};
use crate::types::change::{Blobs, ChangeLog, FileChange, Version, paths};

/// What to do to a tree. Nothing has been written yet.
#[derive(Debug, Default)]
pub struct Merge {
    pub changes: Vec<FileChange>,
    /// Files for which there is no right result. They are not in `changes`.
    pub conflicts: Vec<String>,
    /// Files that an undo leaves alone for another reason, such as being unreadable, each with that reason.
    pub failures: Vec<(String, String)>,
}

impl Merge {
    /// Whether there was something to do, and none of it could be done.
    pub fn is_refused(&self) -> bool {
        self.changes.iter().all(FileChange::is_folder) && !(self.conflicts.is_empty() && self.failures.is_empty())
    }

    pub fn extend(&mut self, other: Self) {
        self.changes.extend(other.changes);
        self.conflicts.extend(other.conflicts);
        self.failures.extend(other.failures);
    }

    /// Adds the change from `now` to `wanted`, or a conflict if `wanted` is `None`.
    pub(super) fn settle(&mut self, path: &str, now: Option<Version>, wanted: Option<Option<Version>>) {
        match wanted {
            None => self.conflicts.push(path.to_owned()),
            Some(after) if after == now => {}
            Some(after) => self.changes.push(FileChange { path: path.to_owned(), before: now, after }),
        }
    }

    /// Gives the path of each existing file the case that it has on disk.
    pub(super) fn with_case_on_disk(mut self, tree: &Tree) -> anyhow::Result<Self> {
        let mut names_on_disk = tree.names_on_disk();
        for change in self.changes.iter_mut().filter(|change| change.before.is_some()) {
            change.path = names_on_disk.of(&change.path)?;
        }
        Ok(self)
    }

    /// Turns a new file into a conflict if its path is blocked: by a folder, by a file where a folder is needed, or by
    /// a name that differs only in case.
    pub(super) fn without_obstructed(mut self, tree: &Tree) -> Self {
        let key = |path: &str| tree.identity(path);
        let deleted = self.changes.iter().filter(|change| change.after.is_none());
        let deleted: HashSet<_> = deleted.map(|change| key(&change.path)).collect();
        let mut added = HashSet::new();
        let obstructed = |change: &mut FileChange| {
            if change.before.is_some() {
                return false;
            }
            let path = &change.path;
            let own = key(&change.path);
            let is_no_folder = |above: &&str| tree.root().join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let gives_way = || deleted.contains(&own) || deleted.iter().any(|gone| Path::new(gone).starts_with(&own));
            let is_blocked = match path.match_indices('/').map(|(at, _)| &path[..at]).find(is_no_folder) {
                Some(blocker) => !deleted.contains(&key(blocker)),
                None => tree.root().join(path).exists() && !gives_way(),
            };
            is_blocked || !added.insert(own)
        };
        self.conflicts.extend(self.changes.extract_if(.., obstructed).map(|change| change.path));
        // A folder is not reported as a conflict, since the files in it are.
        self.conflicts.retain(|path| !path.ends_with('/'));
        self
    }
}

/// Brings `changes`, which were made elsewhere and name each file once, into `tree` as it is now.
pub fn merge(tree: &Tree, changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<Merge> {
    let mut merge = Merge::default();
    let tree = &tree.among(paths(changes));
    for change in changes {
        let now = keep(tree, &change.path, blobs)?;
        let merged = three_way(change.before, now, change.after, blobs).with_context(|| change.path.clone())?;
        let merged = merged.map(|merged| match (now, merged) {
            // A worktree's permission bits come from the umask, and must not open up a private file.
            (Some(now), Some(merged)) if git_mode(now.mode) == git_mode(merged.mode) => {
                Some(Version { contents: merged.contents, ..now })
            }
            _ => merged.map(|merged| Version { shared_inode: now.and_then(|now| now.shared_inode), ..merged }),
        });
        // git does not carry the read-only bit into a worktree, so the edit there was never checked against it.
        let is_protected = |version: Option<Version>| version.is_some_and(|version| is_read_only(version.mode));
        let is_frozen = is_protected(now) && !is_protected(change.before);
        ensure!(!is_frozen || merged.is_none_or(|merged| merged == now), "{} is read-only", change.path);
        merge.settle(&change.path, now, merged);
    }
    merge.without_obstructed(tree).with_case_on_disk(tree)
}

/// Works out a [`merge`] and applies it, unless it has conflicts.
pub fn merge_into(tree: &Tree, changes: &[FileChange], log: &dyn ChangeLog) -> anyhow::Result<Merge> {
    let locked = Locked::take(tree, paths(changes))?;
    let mut merge = merge(tree, changes, log.blobs())?;
    if !merge.conflicts.is_empty() {
        merge.changes.clear();
    }
    locked.apply(&merge.changes, log)?;
    Ok(merge)
}

/// Joins one file's `stretches` into one change, without the edits that others made in between. `None` if those edits
/// cannot be separated out.
pub fn without_others_edits(stretches: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<Option<FileChange>> {
    let Some((first, later)) = stretches.split_first() else { return Ok(None) };
    let mut whole = first.clone();
    for stretch in later {
        let Some(after) = three_way(stretch.before, whole.after, stretch.after, blobs)? else { return Ok(None) };
        whole.after = after;
    }
    Ok(Some(whole))
}

/// `ours` with the change from `base` to `theirs` made to it, or `None` if the two clash.
pub(super) fn three_way(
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
    let base_bytes = blobs.get(base.contents)?;
    let our_bytes = blobs.get(ours.contents)?;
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
    Ok(contents.map(|contents| Some(Version { contents, mode, ..theirs })))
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

/// Converts `text` to the line endings of `model`. `None` unless one uses only LF and the other only CRLF.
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

//! Adds up changes, compares versions, and names them in messages.

use std::collections::BTreeMap;

use anyhow::Context;

use crate::fs::tree::{Tree, is_link};
use crate::types::change::{Blobs, FileChange, Version};

/// Adds up changes, given oldest first, into a list sorted by path.
///
/// Consecutive changes to a file join into one, called a stretch. If someone else edited the file between two changes,
/// a new stretch begins, so that their edit is part of neither.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> Vec<FileChange> {
    let mut files: BTreeMap<&str, Vec<FileChange>> = BTreeMap::new();
    for change in changes {
        let stretches = files.entry(&change.path).or_default();
        match stretches.last_mut() {
            Some(last) if alike(last.after, change.before) => {
                // A mode that someone else set in between is not part of the change.
                if let (Some(first), Some(left), Some(found)) = (&mut last.before, last.after, change.before)
                    && first.mode == left.mode
                {
                    first.mode = found.mode;
                }
                last.after = change.after;
            }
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

/// Groups `changes`, which must be sorted by path, by file.
pub fn by_file(changes: &[FileChange]) -> impl Iterator<Item = (&str, &[FileChange])> {
    changes.chunk_by(|a, b| a.path == b.path).filter_map(|changes| Some((changes.first()?.path.as_str(), changes)))
}

/// Whether two versions are the same to git. Other permission bits follow each machine's umask.
pub fn alike(a: Option<Version>, b: Option<Version>) -> bool {
    let essence = |version: Version| (version.contents, git_mode(version.mode));
    a.map(essence) == b.map(essence)
}

pub fn git_mode(mode: u32) -> u32 {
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

/// Reads the file's current version, and stores its contents in `blobs`.
pub fn keep(tree: &Tree, path: &str, blobs: &dyn Blobs) -> anyhow::Result<Option<Version>> {
    let file = tree.read(path).with_context(|| format!("cannot read {path}"))?;
    Ok(file.map(|(bytes, mode)| Version {
        contents: blobs.put(bytes),
        mode,
        shared_inode: tree.shared_inode(path),
        owner: tree.owner(path),
    }))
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

/// Like [`listed`], for paths that each come with a reason.
pub fn listed_with_reasons(paths: &[(String, impl AsRef<str>)]) -> String {
    listed(&Vec::from_iter(paths.iter().map(|(path, why)| format!("{path} ({})", why.as_ref()))))
}

//! Comparing a tree with the record of what was done to it.

use std::collections::BTreeMap;

use super::sum::{alike, keep};
use crate::fs::tree::Tree;
use crate::types::change::{Blobs, FileChange, Version};

/// How a tree differs from what the record ends with. Each change leads from the file as it is to the file as recorded.
#[derive(Debug, Default)]
pub struct Restoration {
    /// Files that are as they were at some earlier point in the record, as in a fresh clone.
    pub behind: Vec<FileChange>,
    /// Files that have changed in some other way.
    pub diverged: Vec<FileChange>,
}

/// Compares `tree` with the result of `changes`, which are given oldest first.
pub fn restoration<'a>(
    tree: &Tree,
    changes: impl IntoIterator<Item = &'a FileChange>,
    blobs: &dyn Blobs,
) -> anyhow::Result<Restoration> {
    let mut files: BTreeMap<&str, Vec<Option<Version>>> = BTreeMap::new();
    for change in changes {
        files.entry(&change.path).or_default().extend([change.before, change.after]);
    }
    let mut restoration = Restoration::default();
    let tree = &tree.among(files.keys().copied());
    for (path, versions) in files {
        let recorded = versions.last().copied().flatten();
        if tree.version(path).is_ok_and(|now| alike(now, recorded)) {
            continue;
        }
        let now = keep(tree, path, blobs)?;
        let known = versions.iter().any(|version| alike(*version, now));
        let list = if known { &mut restoration.behind } else { &mut restoration.diverged };
        list.push(FileChange { path: path.to_owned(), before: now, after: recorded });
    }
    Ok(restoration)
}

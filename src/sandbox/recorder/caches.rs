//! The folders that tools fill again by themselves, and whose changes are therefore not recorded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::fs::cache::{NAMES, TAG, VENV_PARTS, VENV_TAG};
use crate::workspace::Workspace;

pub struct Caches {
    workspace: Arc<Workspace>,
    /// Remembered, because `rm -r` may delete the tag file before the rest of the cache.
    found: Mutex<HashMap<PathBuf, Cache>>,
}

#[derive(Clone, Copy)]
struct Cache {
    is_venv: bool,
    /// The tag was made during this family, perhaps among a person's files, so only new files count as cache.
    has_new_tag: bool,
}

impl Caches {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, found: Mutex::default() }
    }

    /// Whether `folder` is a cache and `path`, which is at or below it, counts as part of that cache.
    pub fn covers(&self, folder: &Path, path: &Path) -> bool {
        let Some(cache) = self.at(folder) else { return false };
        let ages = &self.workspace.scanner.ages;
        let part = path.strip_prefix(folder).ok().and_then(|below| below.iter().next());
        let is_covered = match part {
            // Tools give a new environment an ignore file, but an older one may be the project's.
            Some(part) if cache.is_venv && part == ".gitignore" => !ages.was_ever_old(path),
            _ if cache.is_venv => part.is_some_and(|part| VENV_PARTS.iter().any(|name| part == *name)),
            // A new tag in an old folder is recorded, so that an undo removes it. Otherwise the next run would treat
            // the whole folder as a cache.
            Some(part) if cache.has_new_tag && part == TAG => !ages.is_old(folder),
            _ => true,
        };
        is_covered && !(cache.has_new_tag && ages.was_ever_old(path))
    }

    /// Whether `folder` holds a tag file, and so would still be a cache if it were renamed.
    pub fn is_tagged(&self, folder: &Path) -> bool {
        tag_in(folder).is_some()
    }

    /// A folder in which git tracks anything is no cache.
    fn at(&self, folder: &Path) -> Option<Cache> {
        let mut found = self.found.lock();
        if let Some(cache) = found.get(folder) {
            return Some(*cache);
        }
        let scanner = &self.workspace.scanner;
        let cache = if NAMES.iter().any(|name| folder.ends_with(name)) && !folder.is_symlink() && !folder.is_file() {
            Cache { is_venv: false, has_new_tag: false }
        } else {
            let tag = tag_in(folder)?;
            Cache { is_venv: tag == VENV_TAG, has_new_tag: !scanner.ages.is_old(&folder.join(tag)) }
        };
        (!scanner.tracks_anything_in(folder)).then(|| *found.entry(folder.to_owned()).or_insert(cache))
    }
}

fn tag_in(folder: &Path) -> Option<&'static str> {
    [VENV_TAG, TAG].into_iter().find(|tag| folder.join(tag).is_file()).filter(|_| !folder.is_symlink())
}

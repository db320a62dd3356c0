//! The folders that tools fill again by themselves, and whose changes are therefore not recorded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::fs::cache::{NAMES, TAG, VENV_PARTS, VENV_TAG};
use crate::workspace::Workspace;

pub struct Caches {
    workspace: Arc<Workspace>,
    /// Remembered, because `rm -r` may take the tag first.
    found: Mutex<HashMap<PathBuf, Cache>>,
}

#[derive(Clone, Copy)]
struct Cache {
    is_venv: bool,
    /// The family put the tag there, perhaps among a person's files, so only what is new is left out.
    has_new_tag: bool,
}

impl Caches {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, found: Mutex::default() }
    }

    /// Whether `folder` is a cache that takes in `path`, which is that folder or lies in it.
    pub fn covers(&self, folder: &Path, path: &Path) -> bool {
        let Some(cache) = self.at(folder) else { return false };
        let ages = &self.workspace.scanner.ages;
        let part = path.strip_prefix(folder).ok().and_then(|below| below.iter().next());
        let is_covered = match part {
            // Tools give a new environment an ignore file, but an older one may be the project's.
            Some(part) if cache.is_venv && part == ".gitignore" => !ages.was_ever_old(path),
            _ if cache.is_venv => part.is_some_and(|part| VENV_PARTS.iter().any(|name| part == *name)),
            // An undo takes such a tag away again, or the next run would believe it.
            Some(part) if cache.has_new_tag && part == TAG => !ages.is_old(folder),
            _ => true,
        };
        is_covered && !(cache.has_new_tag && ages.was_ever_old(path))
    }

    /// Whether `folder` would be a cache under any other name too.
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

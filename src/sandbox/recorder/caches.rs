//! The folders that tools fill again by themselves, and whose changes are therefore not recorded.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::workspace::Workspace;

const NAMES: [&str; 2] = ["node_modules", "__pycache__"];
/// A file that marks the folder which holds it: any cache, and a Python virtual environment.
const TAGS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub struct Caches {
    workspace: Arc<Workspace>,
    /// Remembered, because `rm -r` may take the tag first.
    found: Mutex<HashSet<PathBuf>>,
}

impl Caches {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, found: Mutex::default() }
    }

    /// Whether `folder` is a cache. One in which git tracks anything is not.
    pub fn has(&self, folder: &Path) -> bool {
        let mut found = self.found.lock();
        if found.contains(folder) {
            return true;
        }
        let is_named = NAMES.iter().any(|name| folder.ends_with(name)) && !folder.is_symlink() && !folder.is_file();
        let is_cache = (is_named || self.is_tagged(folder)) && !self.workspace.scanner.tracks_anything_in(folder);
        is_cache && found.insert(folder.to_owned())
    }

    pub fn is_tagged(&self, folder: &Path) -> bool {
        TAGS.iter().any(|tag| folder.join(tag).is_file()) && !folder.is_symlink()
    }
}

//! Tells the files that were there before a family began from those made since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Ages {
    began: OnceLock<SystemTime>,
    /// Remembered, because a command may replace an old file and then change it again.
    old_paths: Mutex<HashSet<PathBuf>>,
}

impl Ages {
    /// Only the first call counts.
    pub fn count_from(&self, began: SystemTime) {
        _ = self.began.set(began);
    }

    /// Whether what is at `path` now is older than the family.
    pub fn is_old(&self, path: &Path) -> bool {
        let made = path.symlink_metadata().and_then(|found| found.created().or_else(|_| found.modified()));
        made.is_ok_and(|made| self.began.get().is_none_or(|began| made < *began))
    }

    /// Like [`Self::is_old`], but stays true for a path once it has been true.
    pub fn was_ever_old(&self, path: &Path) -> bool {
        let mut old_paths = self.old_paths.lock();
        old_paths.contains(path) || self.is_old(path) && old_paths.insert(path.to_owned())
    }
}

//! Queues this process's calls that want the same file before they lock it, so that waiting blocks no thread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::fs::case::fold;

/// A mutex for each path that a call holds or is waiting for.
static WANTED: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<()>>>> = parking_lot::Mutex::new(BTreeMap::new());

pub struct PathGuard {
    key: String,
    held: Option<OwnedMutexGuard<()>>,
}

pub async fn wait_for_turn(paths: Vec<PathBuf>) -> Vec<PathGuard> {
    // Sorted to avoid deadlock, and case-folded because some disks ignore case.
    let keys: BTreeSet<_> = paths.iter().map(|path| fold(&path.to_string_lossy()).into_owned()).collect();
    let mut turns = Vec::new();
    for key in keys {
        let mut turn = PathGuard { key, held: None };
        let mutex = WANTED.lock().entry(turn.key.clone()).or_default().clone();
        turn.held = Some(mutex.lock_owned().await);
        turns.push(turn);
    }
    turns
}

impl Drop for PathGuard {
    fn drop(&mut self) {
        self.held = None;
        let mut wanted = WANTED.lock();
        if wanted.get(&self.key).is_some_and(|mutex| Arc::strong_count(mutex) == 1) {
            wanted.remove(&self.key);
        }
    }
}

//! One writer to a file at a time, across all the workspaces of this process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::spelling::fold;

/// Holds only the paths that someone has locked or waits for.
static WANTED: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<()>>>> = parking_lot::Mutex::new(BTreeMap::new());

pub struct Lock {
    key: String,
    held: Option<OwnedMutexGuard<()>>,
}

pub async fn lock(paths: Vec<PathBuf>) -> Vec<Lock> {
    // In order, so that two calls cannot wait for each other; folded, as some disks ignore spelling.
    let keys: BTreeSet<_> = paths.iter().map(|path| fold(&path.to_string_lossy()).into_owned()).collect();
    let mut locks = Vec::new();
    for key in keys {
        let mut lock = Lock { key, held: None };
        let mutex = WANTED.lock().entry(lock.key.clone()).or_default().clone();
        lock.held = Some(mutex.lock_owned().await);
        locks.push(lock);
    }
    locks
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.held = None;
        let mut wanted = WANTED.lock();
        if wanted.get(&self.key).is_some_and(|mutex| Arc::strong_count(mutex) == 1) {
            wanted.remove(&self.key);
        }
    }
}

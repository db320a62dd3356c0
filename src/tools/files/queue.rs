//! The calls of this process that want one file wait here in line, which takes no thread, before they lock it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::fs::case::fold;

/// Holds only the paths that someone has or waits for.
static WANTED: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<()>>>> = parking_lot::Mutex::new(BTreeMap::new());

pub struct Turn {
    key: String,
    held: Option<OwnedMutexGuard<()>>,
}

pub async fn wait_for_turn(paths: Vec<PathBuf>) -> Vec<Turn> {
    // In order, so that two calls cannot wait for each other; folded, as some disks ignore spelling.
    let keys: BTreeSet<_> = paths.iter().map(|path| fold(&path.to_string_lossy()).into_owned()).collect();
    let mut turns = Vec::new();
    for key in keys {
        let mut turn = Turn { key, held: None };
        let mutex = WANTED.lock().entry(turn.key.clone()).or_default().clone();
        turn.held = Some(mutex.lock_owned().await);
        turns.push(turn);
    }
    turns
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.held = None;
        let mut wanted = WANTED.lock();
        if wanted.get(&self.key).is_some_and(|mutex| Arc::strong_count(mutex) == 1) {
            wanted.remove(&self.key);
        }
    }
}

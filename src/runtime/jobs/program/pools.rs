//! A script's hold on the governor's cap. Pools may close in any order, as they do when threads open them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::family::Governor;

/// The cap outside any pool.
const OUTSIDE: u64 = 0;

pub struct Pools {
    governor: Arc<Governor>,
    /// By order of opening. The newest holds.
    caps: Mutex<BTreeMap<u64, usize>>,
}

impl Pools {
    pub fn over(governor: Arc<Governor>) -> Self {
        Self { caps: Mutex::new(BTreeMap::from([(OUTSIDE, governor.cap())])), governor }
    }

    pub fn cap(&self) -> usize {
        self.governor.cap()
    }

    /// Lasts until the newest pool closes.
    pub fn set_cap(&self, cap: usize) {
        self.change(|caps, newest| caps.insert(newest, cap));
    }

    pub fn open(&self, cap: usize) -> u64 {
        self.change(|caps, newest| {
            caps.insert(newest + 1, cap);
            newest + 1
        })
    }

    pub fn close(&self, pool: u64) {
        self.change(|caps, _| caps.retain(|open, _| *open == OUTSIDE || *open != pool));
    }

    fn change<T>(&self, change: impl FnOnce(&mut BTreeMap<u64, usize>, u64) -> T) -> T {
        let mut caps = self.caps.lock();
        let newest = caps.keys().next_back().copied().unwrap_or(OUTSIDE);
        let changed = change(&mut caps, newest);
        caps.values().next_back().into_iter().for_each(|cap| self.governor.set_cap(*cap));
        changed
    }
}

//! Lets a script override the governor's cap with pools. Pools may close in any order, since threads may open them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::family::Governor;

/// The key of the cap that applies when no pool is open.
const OUTSIDE: u64 = 0;

pub struct Pools {
    governor: Arc<Governor>,
    /// The cap of each open pool, in the order of opening. The newest one applies.
    caps: Mutex<BTreeMap<u64, usize>>,
}

impl Pools {
    pub fn over(governor: Arc<Governor>) -> Self {
        Self { caps: Mutex::new(BTreeMap::from([(OUTSIDE, governor.cap())])), governor }
    }

    pub fn cap(&self) -> usize {
        self.governor.cap()
    }

    /// Changes the cap of the newest pool, so the change lasts until that pool closes.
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

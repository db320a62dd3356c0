//! Tells that a file has not changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::tree::LINK_MODE;

/// While this stays the same, so do a file's contents, or a folder's names.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    pub mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        let mode = if file.is_symlink() { LINK_MODE } else { file.mode() };
        Self { inode: file.ino(), size: file.size(), mode, modified, changed }
    }

    /// File times come from a coarse clock, so a file that had only just changed could change again unseen.
    pub fn settled_by(self, time: SystemTime) -> Option<Self> {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { CLOCK_TICK };
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
        (changed + tick < time).then_some(self)
    }
}

pub const CLOCK_TICK: Duration = Duration::from_millis(20);

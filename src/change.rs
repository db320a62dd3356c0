//! The record of a file change. One record serves diff, undo, merge and resuming.

use serde::{Deserialize, Serialize};

use crate::id::Digest;

/// The largest file whose contents omni records, and so the largest that a file tool changes.
pub const MAX_RECORDED_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace, or under `/omni/out/`.
    pub path: String,
    /// `None` when there was no file.
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl FileChange {
    /// A folder's path ends in a slash. Only undo and redo act on folders: a diff or a merge is of files.
    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }
}

/// A file as it was at one time, byte for byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Its contents or, for a symbolic link, its target.
    pub contents: Digest,
    /// The Unix mode, with the bits that tell a file from a link.
    pub mode: u32,
}

/// Keeps bytes by their digest.
pub trait Blobs: Send + Sync {
    /// The bytes are stored no later than any event recorded afterwards.
    fn put(&self, bytes: Vec<u8>) -> Digest;
    fn get(&self, digest: Digest) -> anyhow::Result<Vec<u8>>;
}

pub fn paths(changes: &[FileChange]) -> impl Iterator<Item = &str> {
    changes.iter().map(|change| change.path.as_str())
}

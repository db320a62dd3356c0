//! The record of a file change. One record serves diff, undo, merge and resuming.

use serde::{Deserialize, Serialize};

use super::id::Digest;

/// The largest file whose contents omni records, and so the largest that a file tool changes.
pub const MAX_RECORDED_BYTES: u64 = 256 << 20;

/// How the paths of the family's reports begin. They live in the state folder.
pub const REPORTS: &str = "/omni/out/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace, or under `/omni/out/`, or absolute in a folder that `sandbox.writable` opened.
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

    /// Whether it is neither in the workspace nor among the family's reports.
    pub fn is_outside(&self) -> bool {
        self.path.starts_with('/') && !self.path.starts_with(REPORTS)
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after, after: self.before }
    }
}

/// A file as it was at one time, byte for byte.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Its contents or, for a symbolic link, its target.
    pub contents: Digest,
    /// The Unix mode, with the bits that tell a file from a link.
    pub mode: u32,
    /// The inode, if the file had hard links. It guides how the file is written, and is ignored when comparing
    /// versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_inode: Option<u64>,
    /// The file's user and group, if they were not omni's. This is also ignored when comparing versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<(u32, u32)>,
}

impl Version {
    pub fn new(contents: Digest, mode: u32) -> Self {
        Self { contents, mode, shared_inode: None, owner: None }
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.contents == other.contents && self.mode == other.mode
    }
}

/// Keeps bytes by their digest.
pub trait Blobs: Send + Sync {
    /// The bytes are stored no later than any event recorded afterwards.
    fn put(&self, bytes: Vec<u8>) -> Digest;
    fn get(&self, digest: Digest) -> anyhow::Result<Vec<u8>>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Survives the death of the process.
    Committed,
    /// Survives a power cut.
    Synced,
}

/// Where changes to files are recorded: first that they will be made, and then what came of them.
pub trait ChangeLog: Send + Sync {
    fn blobs(&self) -> &dyn Blobs;
    fn begin(&self, changes: Vec<FileChange>);
    /// Blocks until all that was recorded and put is stored.
    fn store(&self, durability: Durability) -> anyhow::Result<()>;
    fn end(&self, made: Vec<FileChange>, unchanged: Vec<String>);
    /// Tells the person about a change that the record lacks.
    fn warn(&self, _text: &str) {}
}

pub fn paths(changes: &[FileChange]) -> impl Iterator<Item = &str> {
    changes.iter().map(|change| change.path.as_str())
}

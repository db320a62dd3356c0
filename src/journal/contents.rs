//! Stores bytes by their digest, once for all runs.
//!
//! Large contents are cut into pieces at places that the bytes themselves choose, so two versions of a file share
//! every piece but those around an edit.

use anyhow::{Result, ensure};

use super::Journal;
use super::pieces::load;
use crate::types::change::{Blobs, FileChange};
use crate::types::id::{Digest, RunId};

impl Journal {
    /// Fails rather than give bytes that are not the ones that were stored.
    pub fn blob(&self, family: RunId, digest: Digest) -> Result<Vec<u8>> {
        let bytes = self.with(|db| load(db, family, digest))?;
        ensure!(Digest::of(&bytes) == digest, "the stored contents {digest} are damaged or missing");
        Ok(bytes)
    }

    /// Copies the contents of these changes to another family, so that they survive the pruning of `from`.
    pub fn copy_contents(&self, from: RunId, changes: &[FileChange], to: &dyn Blobs) -> Result<()> {
        let mut versions = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
        versions.try_for_each(|version| self.blob(from, version.contents).map(|bytes| _ = to.put(bytes)))
    }
}

//! Temporarily lifts modes that lock an owner out of their own files, so that an undo can reach what a command left.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FileType, Mode};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::{Tree, open_file};

pub(super) const OWNER_ACCESS: u32 = 0o700;

/// A tree in which folders are open to their owner until it is dropped. It still reports their own modes.
pub struct AccessibleTree(Tree);

impl Tree {
    /// Gives the owner full access to the folders in and above `paths`. Another user's folders stay as they are.
    pub fn with_owner_access<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> AccessibleTree {
        let above = |path: &'a str| path.match_indices('/').map(move |(at, _)| &path[..at]);
        let mut opened = BTreeMap::new();
        // No mode stops root.
        if !geteuid().is_root() {
            // A folder sorts before those in it.
            for folder in BTreeSet::from_iter(paths.into_iter().flat_map(above)) {
                if let Some(mode) = self.folder_mode(folder).filter(|mode| mode & OWNER_ACCESS != OWNER_ACCESS)
                    && self.set_folder_mode(folder, mode | OWNER_ACCESS).is_ok()
                {
                    opened.insert(folder.to_owned(), mode);
                }
            }
        }
        AccessibleTree(Self { opened: Some(Arc::new(Mutex::new(opened))), ..self.clone() })
    }

    /// A folder's real mode, ignoring any access that [`Self::open_up`] added.
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
    pub(super) fn read_folder_mode(&self, folder: &str) -> io::Result<Option<u32>> {
        let mode = self.stat(folder)?.st_mode;
        let own = self.opened.as_ref().and_then(|opened| opened.lock().get(folder).copied());
        Ok(FileType::from_raw_mode(mode).is_dir().then(|| own.unwrap_or(mode.into())))
    }

    pub fn folder_mode(&self, folder: &str) -> Option<u32> {
        self.read_folder_mode(folder).ok()?
    }

    fn set_folder_mode(&self, folder: &str, mode: u32) -> io::Result<()> {
        let (above, name) = self.parent(folder, false)?;
        Ok(fs::chmodat(above, name, Mode::from_raw_mode(mode as _), AtFlags::empty())?)
    }

    /// In an opened tree, a file that its owner may not read is made readable for as long as it takes to open it.
    pub(super) fn open_to_read(&self, folder: &OwnedFd, name: &str) -> Result<File, Errno> {
        let opened = open_file(folder, name);
        if self.opened.is_none() || !matches!(opened, Err(Errno::ACCESS)) {
            return opened;
        }
        let mode = Mode::from_raw_mode(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
        fs::chmodat(folder, name, mode | Mode::RUSR, AtFlags::empty()).map_err(|_| Errno::ACCESS)?;
        let opened = open_file(folder, name);
        fs::chmodat(folder, name, mode, AtFlags::empty())?;
        opened
    }
}

impl Deref for AccessibleTree {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.0
    }
}

impl Drop for AccessibleTree {
    fn drop(&mut self) {
        let opened = self.opened.as_ref().map(|opened| std::mem::take(&mut *opened.lock())).unwrap_or_default();
        // Restore inner folders first. A folder may be gone, or a file may have taken its place.
        for (folder, mode) in opened.iter().rev().filter(|(folder, _)| self.folder_mode(folder).is_some()) {
            _ = self.set_folder_mode(folder, *mode);
        }
    }
}

//! An empty `.git` in a workspace that has none, for as long as commands run there. Git overlooks it, and with it
//! mounted read-only no command can make a repository whose hooks the person's own git would later run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::fs::tree::{is_checkout, retry_if_out_of_files};

pub struct Placeholder(PathBuf);

/// For each placeholder: this process's shared lock on it, and how many of its commands are using it.
static HELD: Mutex<BTreeMap<PathBuf, (File, usize)>> = Mutex::new(BTreeMap::new());

impl Placeholder {
    pub fn within(root: &Path) -> Option<Self> {
        let path = (!is_checkout(root)).then(|| root.join(".git"))?;
        let mut held = HELD.lock();
        // If omni cannot make it, neither can a command.
        let (lock, commands) = held.remove(&path).or_else(|| Some((make(&path).ok()?, 0)))?;
        held.insert(path.clone(), (lock, commands + 1));
        Some(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

fn make(path: &Path) -> io::Result<File> {
    loop {
        fs::create_dir_all(path)?;
        let folder = match retry_if_out_of_files(|| File::open(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        // Another omni may have removed the folder before the lock was granted; if so, try again. A file system without
        // locks skips this check.
        if folder.lock_shared().is_err() || folder.metadata()?.nlink() > 0 {
            return Ok(folder);
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let mut held = HELD.lock();
        match held.remove(&self.0) {
            Some((lock, commands @ 2..)) => _ = held.insert(self.0.clone(), (lock, commands - 1)),
            // Remove it only if no other omni holds it, since that would undo the mount in the other's sandbox.
            Some((lock, _)) => {
                if !matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                    _ = fs::remove_dir(&self.0);
                }
                _ = lock.unlock();
            }
            None => {}
        }
    }
}

//! Finds what the sandbox must guard in a workspace. Between commands, only folders that changed are read again.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::repository::Repository;
use crate::policy::is_secret;
use crate::tree::patiently;

/// Other people's code and build output: vast, and full of test keys that their own programs need.
const PASSED_OVER: [&str; 7] = ["node_modules", "site-packages", "__pycache__", "target", ".venv", ".tox", ".cache"];

#[derive(Default)]
pub struct Survey {
    repository: OnceLock<Option<Repository>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    listings: HashMap<PathBuf, Listing>,
    /// The secrets that git was last asked about, and its answer.
    secrets: Vec<PathBuf>,
    tracked: HashSet<PathBuf>,
}

#[derive(Default)]
struct Listing {
    /// The folder's inode and change time; `None` if that was too recent to tell this change from the next.
    stamp: Option<(u64, i64, i64)>,
    folders: Vec<PathBuf>,
    found: Findings,
}

#[derive(Default)]
pub struct Findings {
    /// Without those that git tracks: hiding one would show up in every `git diff`.
    pub secrets: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub dot_gits: Vec<PathBuf>,
}

impl Survey {
    /// Settled before the first command runs, so no command can alter the answer.
    pub(super) fn repository(&self, root: &Path) -> Option<&Repository> {
        self.repository.get_or_init(|| Repository::around(root)).as_ref()
    }

    pub(super) fn findings(&self, top: &Path, state_dir: &Path) -> Findings {
        let mut memory = self.memory.lock();
        let (mut all, mut waiting) = (Findings::default(), vec![top.to_owned()]);
        let mut known = std::mem::take(&mut memory.listings);
        while let Some(folder) = waiting.pop() {
            let stamp = stamp(&folder);
            let listing = known.remove(&folder).filter(|listing| stamp.is_some() && listing.stamp == stamp);
            let listing =
                listing.unwrap_or_else(|| Listing { stamp, ..patiently(|| list(&folder)).unwrap_or_default() });
            waiting.extend(listing.folders.iter().filter(|folder| *folder != state_dir).cloned());
            all.secrets.extend_from_slice(&listing.found.secrets);
            all.sockets.extend_from_slice(&listing.found.sockets);
            all.dot_gits.extend_from_slice(&listing.found.dot_gits);
            memory.listings.insert(folder, listing);
        }
        if !all.secrets.is_empty() && all.secrets != memory.secrets {
            let repository = self.repository.get().and_then(Option::as_ref);
            memory.tracked = repository.map(|repository| repository.tracked(&all.secrets)).unwrap_or_default();
            memory.secrets = all.secrets.clone();
        }
        // A tracked link may lead to a secret that is not tracked.
        all.secrets.retain(|secret| !memory.tracked.contains(secret) || secret.is_symlink());
        all
    }
}

fn stamp(folder: &Path) -> Option<(u64, i64, i64)> {
    let found = folder.symlink_metadata().ok()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    (found.ctime().unsigned_abs() + 2 < now).then(|| (found.ino(), found.ctime(), found.ctime_nsec()))
}

fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for entry in fs::read_dir(folder)?.flatten() {
        let (Ok(kind), name, path) = (entry.file_type(), entry.file_name(), entry.path()) else { continue };
        if name == ".git" {
            listing.found.dot_gits.push(path);
        } else if kind.is_dir() {
            listing.folders.extend((!PASSED_OVER.iter().any(|passed| name == *passed)).then_some(path));
        } else if kind.is_socket() {
            listing.found.sockets.push(path);
        } else if is_secret(&path.to_string_lossy()) {
            listing.found.secrets.push(path);
        }
    }
    Ok(listing)
}

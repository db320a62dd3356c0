//! Finds what the sandbox must guard in a workspace. Between commands, only folders that changed are read again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::path::holds_home;
use super::repository::{Repository, global_ignore_file};
use crate::fs::age::Ages;
use crate::fs::stat::FileStat;
use crate::fs::tree::retry_if_out_of_files;
use crate::policy::{has_secrets_among_settings, is_secret};

/// Other people's code and build output: vast, and full of test keys that their own programs need.
const PASSED_OVER: [&str; 7] = ["node_modules", "site-packages", "__pycache__", "target", ".venv", ".tox", ".cache"];

#[derive(Default)]
pub struct Scanner {
    repository: OnceLock<Option<Repository>>,
    global_ignore_file: OnceLock<Option<PathBuf>>,
    memory: Mutex<Memory>,
    /// By the top of each repository.
    indexes: Mutex<HashMap<PathBuf, Index>>,
    pub ages: Ages,
}

/// The files that git tracks. The list is valid while git's index file still has this `stat`.
struct Index {
    stat: Option<FileStat>,
    files: BTreeSet<PathBuf>,
}

#[derive(Default)]
struct Memory {
    /// Keyed by `OsString`, which is far quicker to hash than a `Path`.
    listings: HashMap<OsString, Listing>,
    /// The secrets that git was last asked about, and its answer.
    secrets: Vec<PathBuf>,
    tracked: HashSet<PathBuf>,
}

#[derive(Default)]
struct Listing {
    /// `None` if the folder's last change was too recent to tell this change from the next.
    stat: Option<FileStat>,
    folders: Vec<PathBuf>,
    found: Findings,
}

#[derive(Default)]
pub struct Findings {
    /// The secret files, except those that git tracks: hiding one of those would show up in every `git diff`.
    pub secrets: Vec<PathBuf>,
    /// All secret files, with links unresolved, and the settings files that may contain secrets.
    with_secrets: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub dot_gits: Vec<PathBuf>,
    /// Folders that cannot be listed. The sandbox hides them, since one command could lock a folder to keep its secrets
    /// from being found and masked for the next.
    pub locked: Vec<PathBuf>,
}

impl Scanner {
    /// Settled before the first command runs, so no command can alter the answer.
    pub fn repository(&self, root: &Path) -> Option<&Repository> {
        self.repository.get_or_init(|| Repository::around(root)).as_ref()
    }

    pub fn global_ignore_file(&self, root: &Path) -> Option<&Path> {
        self.global_ignore_file.get_or_init(|| global_ignore_file(root).filter(|file| file.is_file())).as_deref()
    }

    /// Whether git tracks any file in `folder`, in the workspace's repository or in one nested inside it.
    #[cfg(target_os = "linux")]
    pub fn tracks_anything_in(&self, folder: &Path) -> bool {
        let own = self.repository.get().and_then(Option::as_ref);
        let nearest = Repository::around(folder);
        let mut indexes = self.indexes.lock();
        own.into_iter().chain(&nearest).any(|repository| {
            let stat = FileStat::at(&repository.git_dir.join("index"));
            if indexes.get(&repository.top).is_none_or(|index| index.stat != stat) {
                let files = repository.tracked(&[]).into_iter().collect();
                indexes.insert(repository.top.clone(), Index { stat, files });
            }
            let next = indexes[&repository.top].files.range(folder.to_owned()..).next();
            next.is_some_and(|file| file.starts_with(folder))
        })
    }

    /// The repository to mount for a command in `root`. One that contains the home folder is left out, as it would
    /// expose all of that.
    pub fn shown_repository(&self, root: &Path) -> Option<&Repository> {
        self.repository(root).filter(|it| it.top == root || !holds_home(&it.top))
    }

    pub fn files_with_secrets(&self, root: &Path, state_dir: &Path) -> Vec<PathBuf> {
        let top = self.shown_repository(root).map_or(root, |repository| &repository.top);
        self.memory.lock().walk(top, state_dir).with_secrets
    }

    pub fn findings(&self, top: &Path, state_dir: &Path) -> Findings {
        let mut memory = self.memory.lock();
        let mut all = memory.walk(top, state_dir);
        if !all.secrets.is_empty() && all.secrets != memory.secrets {
            let repository = self.repository.get().and_then(Option::as_ref);
            memory.tracked = repository.map(|repository| repository.tracked(&all.secrets)).unwrap_or_default();
            memory.secrets = all.secrets.clone();
        }
        all.secrets.retain(|secret| !memory.tracked.contains(secret) && !secret.is_dir());
        all
    }
}

impl Memory {
    fn walk(&mut self, top: &Path, state_dir: &Path) -> Findings {
        let mut all = Findings::default();
        let mut waiting = vec![top.to_owned()];
        let mut known = std::mem::take(&mut self.listings);
        let looked = SystemTime::now();
        self.listings.reserve(known.len());
        while let Some(folder) = waiting.pop() {
            let stat = FileStat::at(&folder).and_then(|stat| stat.settled_by(looked));
            let listing = known.remove(folder.as_os_str()).filter(|listing| stat.is_some() && listing.stat == stat);
            let listing = match listing.map_or_else(|| retry_if_out_of_files(|| list(&folder, stat)), Ok) {
                Ok(listing) => listing,
                Err(error) => {
                    all.locked.extend((error.kind() == ErrorKind::PermissionDenied).then_some(folder));
                    continue;
                }
            };
            waiting.extend(listing.folders.iter().filter(|folder| folder.as_os_str() != state_dir).cloned());
            all.secrets.extend(listing.found.secrets.iter().filter_map(|link| link.canonicalize().ok()));
            all.sockets.extend_from_slice(&listing.found.sockets);
            all.dot_gits.extend_from_slice(&listing.found.dot_gits);
            all.with_secrets.extend_from_slice(&listing.found.with_secrets);
            self.listings.insert(folder.into(), listing);
        }
        all
    }
}

fn list(folder: &Path, stat: Option<FileStat>) -> io::Result<Listing> {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK)?;
    let mut listing = Listing { stat, ..Listing::default() };
    for entry in fs::read_dir(folder)?.flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        let name = entry.file_name();
        let path = entry.path();
        if name == ".git" {
            listing.found.dot_gits.push(path);
        } else if kind.is_dir() {
            listing.folders.extend((!PASSED_OVER.iter().any(|passed| name == *passed)).then_some(path));
        } else if kind.is_socket() {
            listing.found.sockets.push(path);
        } else if is_secret(&path.to_string_lossy()) {
            listing.found.secrets.push(path.clone());
            listing.found.with_secrets.push(path);
        } else if has_secrets_among_settings(&path.to_string_lossy()) {
            listing.found.with_secrets.push(path);
        }
    }
    Ok(listing)
}

//! Works out which recorded paths a request may change.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::caches::Caches;
use super::request::Request;
use crate::changes::OpenFiles;
use crate::fs::tree::retry_if_out_of_files;
use crate::sandbox::mounts::Mounts;
use crate::workspace::Workspace;

/// Decides which paths are recorded: those in writable mounts of the host's own folders, except caches. In such a
/// mount, a path names the same file for the command and for omni.
pub struct Scope {
    mounts: Mounts,
    workspace: Arc<Workspace>,
    caches: Caches,
    /// The workspace's files that have hard links, by inode. It is made when a command first writes to one.
    linked: Mutex<Option<HashMap<u64, Vec<PathBuf>>>>,
}

/// A path, and whether it is a folder.
type Entry = (PathBuf, bool);

impl Scope {
    pub fn new(mounts: Mounts, workspace: Arc<Workspace>) -> Self {
        Self { mounts, caches: Caches::new(workspace.clone()), workspace, linked: Mutex::default() }
    }

    pub fn open_files(&self) -> &OpenFiles {
        &self.workspace.open_files
    }

    /// The paths that `request` may change, in the form of `FileChange::path`. The error says why the request cannot be
    /// recorded.
    pub fn paths_at_risk(&self, request: &Request) -> Result<Vec<String>, String> {
        let entries = match request {
            Request::Harmless => Vec::new(),
            Request::Mount => return Err("A mount would hide the command's changes from omni".to_owned()),
            Request::Rename { from, to, swaps } => {
                let mut entries = self.moving(from, to)?;
                entries.extend(if *swaps { self.moving(to, from)? } else { Vec::new() });
                entries
            }
            Request::Write { path, .. }
            | Request::Create(path)
            | Request::HardLink(path)
            | Request::Remove(path)
            | Request::MakeFolder(path)
            | Request::RemoveFolder(path)
            | Request::SetMode(path) => {
                if matches!(request, Request::HardLink(_)) {
                    *self.linked.lock() = None;
                }
                let mut entries = if self.is_recorded(path) { changing(request, path) } else { Vec::new() };
                // A file in a cache may be a hard link to one that is not.
                if matches!(request, Request::Write { .. } | Request::SetMode(_)) && self.mounts.is_writable(path) {
                    entries.extend(self.other_names(path));
                }
                entries
            }
        };
        entries.iter().map(|entry| self.name(entry)).collect()
    }

    /// Whether `path`, in the form of `FileChange::path`, has turned out to be a new file or folder in a cache.
    pub fn is_in_cache(&self, path: &str) -> bool {
        let path = self.open_files().tree().host(path.trim_end_matches('/'));
        !self.is_recorded(&path) && !self.is_old(&path)
    }

    fn is_old(&self, path: &Path) -> bool {
        self.workspace.scanner.ages.is_old(path)
    }

    fn is_recorded(&self, path: &Path) -> bool {
        path != self.workspace.root() && self.mounts.is_writable(path) && self.cache_around(path).is_none()
    }

    fn cache_around<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let root = self.workspace.root();
        let mut folders = path.ancestors().take_while(|folder| *folder != root && self.mounts.is_writable(folder));
        folders.find(|folder| self.caches.covers(folder, path))
    }

    /// Everything that a rename takes away, and everything that it makes or replaces.
    fn moving(&self, from: &Path, to: &Path) -> Result<Vec<Entry>, String> {
        let mut entries = Vec::new();
        // A rename from one mount to another fails, and the program then copies and deletes.
        if self.mounts.is_writable(from) && self.mounts.over(from) == self.mounts.over(to) {
            let goes_with_its_cache = |path: &Path| {
                let cache = self.cache_around(path);
                cache.is_some_and(|cache| cache.starts_with(from) && (cache != from || self.caches.is_tagged(cache)))
            };
            self.walk(from, &|folder| !goes_with_its_cache(folder), &mut |path, found| {
                if goes_with_its_cache(path) {
                    return;
                }
                let moved = to.iter().chain(path.strip_prefix(from).unwrap_or(path)).collect::<PathBuf>();
                // If a file from before the run moves into or out of a cache, both paths are recorded, so that an undo
                // can move it back.
                let leaves = self.is_recorded(path);
                let arrives = self.is_recorded(&moved);
                let is_crossing = leaves != arrives && self.is_old(path);
                entries.extend((leaves || is_crossing).then(|| (path.to_owned(), found.is_dir())));
                entries.extend((arrives || is_crossing).then(|| (moved, found.is_dir())));
            })?;
            // An undo does not move a whole cache back. Recording its new folder lets the undo say where it went.
            if entries.is_empty() && self.cache_around(from) == Some(from) && self.is_old(from) {
                entries.push((to.to_owned(), true));
            }
        }
        Ok(entries)
    }

    /// The other hard links to the file at `path`, since a write through one changes them all.
    fn other_names(&self, path: &Path) -> Vec<Entry> {
        let Some(file) = path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1) else {
            return Vec::new();
        };
        let index = || {
            let root = self.workspace.root();
            let mut linked: HashMap<u64, Vec<PathBuf>> = HashMap::new();
            _ = self.walk(root, &|folder| folder == root || self.is_recorded(folder), &mut |path, found| {
                if found.is_file() && found.nlink() > 1 && self.is_recorded(path) {
                    linked.entry(found.ino()).or_default().push(path.to_owned());
                }
            });
            linked
        };
        let mut linked = self.linked.lock();
        let names = linked.get_or_insert_with(index).get(&file.ino()).into_iter().flatten();
        names.filter(|name| *name != path).map(|name| (name.clone(), false)).collect()
    }

    /// Visits `top` and what is below it, following no link, and keeping to what the command can write.
    fn walk(
        &self,
        top: &Path,
        is_worth_entering: &dyn Fn(&Path) -> bool,
        visit: &mut dyn FnMut(&Path, &Metadata),
    ) -> Result<(), String> {
        let mut waiting = vec![top.to_owned()];
        while let Some(path) = waiting.pop() {
            let Some(found) = path.symlink_metadata().ok().filter(|_| self.mounts.is_writable(&path)) else { continue };
            if found.is_dir() {
                if !is_worth_entering(&path) {
                    continue;
                }
                let listing = retry_if_out_of_files(|| path.read_dir());
                let listing =
                    listing.map_err(|error| format!("{} cannot be kept for undo ({error})", path.display()))?;
                waiting.extend(listing.flatten().map(|entry| entry.path()));
            }
            visit(&path, &found);
        }
        Ok(())
    }

    fn name(&self, (path, is_folder): &Entry) -> Result<String, String> {
        let name = path.strip_prefix(self.workspace.root()).unwrap_or(path);
        let unnamed = || format!("A change to {} cannot be recorded, as its name is not UTF-8", name.display());
        Ok(name.to_str().ok_or_else(unnamed)?.to_owned() + if *is_folder { "/" } else { "" })
    }
}

fn changing(request: &Request, path: &Path) -> Vec<Entry> {
    let is_folder = match (request, path.symlink_metadata().ok()) {
        (Request::Write { creates: true, .. } | Request::Create(_) | Request::HardLink(_), None) => false,
        (Request::MakeFolder(_), None) => true,
        (Request::RemoveFolder(_) | Request::SetMode(_), Some(found)) if found.is_dir() => true,
        (Request::Remove(_), Some(found)) if !found.is_dir() => false,
        (Request::Write { .. } | Request::SetMode(_), Some(found)) if found.is_file() => false,
        _ => return Vec::new(),
    };
    vec![(path.to_owned(), is_folder)]
}

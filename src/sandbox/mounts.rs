//! The file system that a sandboxed command sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::workspace::{Link, real};

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    /// The host's file or folder at the same path.
    ReadOnly,
    Writable,
    /// The host's `source`, mounted at a different path.
    From {
        source: PathBuf,
        writable: bool,
    },
    /// An empty folder that stays empty.
    Sealed,
    /// A file that cannot be opened.
    Masked,
    Link(PathBuf),
    Proc,
    Dev,
}

/// Sorted by path, so that a folder is mounted before what is in it. The deepest mount over a path applies.
#[derive(Clone, Default)]
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    pub fn set(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.0.insert(path.into(), mount);
    }

    pub fn at(&self, path: &Path) -> Option<&Mount> {
        self.0.get(path)
    }

    /// The names in `folder` at or below which something is mounted.
    pub fn names_in(&self, folder: &Path) -> BTreeSet<PathBuf> {
        self.0.keys().filter_map(|path| Some(path.strip_prefix(folder).ok()?.iter().next()?.into())).collect()
    }

    /// The deepest mount at or above `path`, with its mount point.
    pub fn over(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.0.get_key_value(folder))
    }

    /// Whether the host's `path` is visible in the sandbox, at the same path.
    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.over(path), Some((_, Mount::ReadOnly | Mount::Writable)))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.over(path), Some((_, Mount::Writable)))
    }

    pub fn has_any_in(&self, folder: &Path) -> bool {
        self.0.keys().any(|path| path.starts_with(folder))
    }

    pub fn masked(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, mount)| **mount == Mount::Masked).map(|(path, _)| path.as_path())
    }

    /// Makes a host path visible, if it exists, both as given and with its links resolved. This never reduces access.
    pub fn open(&mut self, path: &Path, writable: bool) {
        let Ok(target) = path.canonicalize() else { return };
        if writable {
            self.0.retain(|below, mount| !(*mount == Mount::ReadOnly && below.starts_with(&target)));
            self.set(&target, Mount::Writable);
        } else if !self.shows(&target) {
            self.set(&target, Mount::ReadOnly);
        }
        if let Some(link) = path.ancestors().filter(|folder| folder.is_symlink()).last() {
            self.set(real(link, Link::Keep), Mount::Link(real(link, Link::Follow)));
        }
    }

    /// Makes mount points of the writable folders above `path`, so that a command cannot move it by renaming one.
    pub fn pin(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.is_writable(folder) && folder.canonicalize().is_ok_and(|real| real == folder) {
                self.set(folder, Mount::Writable);
            }
        }
    }

    /// Mounts over `path`, and pins it.
    pub fn guard(&mut self, path: &Path, mount: Mount) {
        self.pin(path);
        self.0.retain(|below, _| !below.starts_with(path));
        self.set(path, mount);
    }

    pub fn arguments(&self) -> Vec<&OsStr> {
        let word = OsStr::new;
        let mut arguments = Vec::new();
        let mut sealed = Vec::new();
        for (path, mount) in &self.0 {
            let at = path.as_os_str();
            match mount {
                // The `-try` forms skip a folder that vanishes while the command starts.
                Mount::ReadOnly => arguments.extend([word("--ro-bind-try"), at, at]),
                Mount::Writable => arguments.extend([word("--bind-try"), at, at]),
                Mount::From { source, writable } => {
                    arguments.extend([word(if *writable { "--bind" } else { "--ro-bind" }), source.as_os_str(), at]);
                }
                Mount::Sealed => {
                    arguments.extend([word("--tmpfs"), at]);
                    sealed.extend([word("--remount-ro"), at]);
                }
                Mount::Masked => arguments.extend([word("--ro-bind"), word("/dev/null"), at]),
                // If the host's folder is visible, it already contains the link.
                Mount::Link(_) if path.parent().is_some_and(|folder| self.shows(folder)) => {}
                Mount::Link(target) => arguments.extend([word("--symlink"), target.as_os_str(), at]),
                Mount::Proc => arguments.extend([word("--proc"), at]),
                Mount::Dev => {
                    arguments.extend([word("--dev"), at]);
                    sealed.extend([word("--remount-ro"), at]);
                }
            }
        }
        if !self.0.contains_key(Path::new("/")) {
            sealed.extend([word("--remount-ro"), word("/")]);
        }
        [arguments, sealed].concat()
    }
}

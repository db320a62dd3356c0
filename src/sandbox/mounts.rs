//! The file system that a sandboxed command sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::workspace::{Link, real};

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    /// The host's own path.
    ReadOnly,
    Writable,
    /// Another path of the host's.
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

/// By path, so a folder is mounted before what is in it, and the deepest mount decides.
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

    /// The mount that decides about `path`, and where it is.
    pub fn over(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.0.get_key_value(folder))
    }

    /// Whether the host's `path` is there.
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

    /// Shows a path of the host's, if it exists, under its real name and under this one. It takes nothing away.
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

    /// Keeps the writable folders above `path` from being renamed, which would carry it away.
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
                // A folder can vanish while a command starts, and is then no loss.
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
                // Where the host's folder shows, the link is in it already.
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

//! Files under one folder, read and written byte for byte.

mod access;
mod lock;
pub mod mark;
mod write;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use tokio::runtime::{Handle, RuntimeFlavor};

pub use self::lock::PathLock;
pub use self::write::{DRAFTS, remove_folder};
use super::case::{self, NamesOnDisk};
use crate::types::change::{MAX_RECORDED_BYTES, Version};
use crate::types::id::Digest;

/// The mode of every symbolic link, whatever the system reports.
pub const LINK_MODE: u32 = 0o120_777;
/// The bits of a mode that mark a regular file.
pub const REGULAR: u32 = 0o100_000;

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub fn is_link(mode: u32) -> bool {
    mode & 0o170_000 == LINK_MODE & 0o170_000
}

pub fn is_read_only(mode: u32) -> bool {
    mode & 0o222 == 0
}

pub fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}

/// Whether `folder` is the top of a git checkout or worktree. As for git, an empty `.git` does not count.
pub fn is_checkout(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
}

/// The top of the checkout or worktree that holds `folder`.
pub fn checkout_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_checkout(folder))
}

/// `folder` and, if it is in a repository, the folders above it up to the top.
pub fn up_to_repository(folder: &Path) -> impl Iterator<Item = &Path> {
    let top = checkout_around(folder).unwrap_or(folder);
    folder.ancestors().take_while(move |above| above.starts_with(top))
}

/// A folder whose files are read and written without ever leaving it.
///
/// Paths are relative to the root, and no link in them is followed. So the path that was checked is the path that is
/// used, even if a command swaps a folder for a link in between. A final link is read and written as a link.
#[derive(Clone, Debug)]
pub struct Tree {
    // No descriptor is kept, so that a thousand trees fit under a low limit on open files.
    root: PathBuf,
    /// An absolute path with one of these prefixes leads into the matching folder.
    aliases: Arc<[(&'static str, PathBuf)]>,
    ignores_case: Arc<OnceLock<bool>>,
    /// Paths that read as absent: see [`Self::among`].
    shadowed: Arc<HashSet<String>>,
    /// The folders that were temporarily made accessible, each with the mode to restore: see [`Self::open_up`].
    opened: Option<Arc<Mutex<BTreeMap<String, u32>>>>,
}

impl Tree {
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        if root.is_dir() { Ok(Self::at(root)) } else { Err(ErrorKind::NotADirectory.into()) }
    }

    /// For a root whose links are resolved already. It need not exist yet.
    pub fn at(root: PathBuf) -> Self {
        Self { root, aliases: Arc::default(), ignores_case: Arc::default(), shadowed: Arc::default(), opened: None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The tree in which paths below `prefix`, which is absolute and ends in a slash, lead into `folder`.
    pub fn with_alias(self, prefix: &'static str, folder: &Path) -> Self {
        let aliases = self.aliases.iter().cloned().chain([(prefix, folder.to_owned())]);
        Self { aliases: aliases.collect(), ..self }
    }

    /// Lets any other absolute path refer to the machine's own files. Use this for recorded paths, never for a model's.
    pub fn reaching_outside(self) -> Self {
        self.with_alias("/", Path::new("/"))
    }

    /// The folder that `path` starts from, and the rest of it.
    pub fn locate<'a>(&self, path: &'a str) -> (&Path, &'a str) {
        let aliased = self.aliases.iter().find_map(|(prefix, folder)| Some((&**folder, path.strip_prefix(prefix)?)));
        aliased.unwrap_or((&self.root, path))
    }

    /// Where `path` is on this machine.
    pub fn host(&self, path: &str) -> PathBuf {
        let (root, rest) = self.locate(path);
        root.join(rest)
    }

    /// Whether `a.txt` and `A.txt` are one file here.
    pub fn ignores_case(&self) -> bool {
        *self.ignores_case.get_or_init(|| case::ignores_case_in(&self.root))
    }

    /// A key that is equal for all paths that name the same file here: case-folded if the disk ignores case.
    pub fn identity(&self, path: &str) -> String {
        if self.ignores_case() { case::fold(path).into_owned() } else { path.to_owned() }
    }

    pub fn names_on_disk(&self) -> NamesOnDisk {
        NamesOnDisk::under(self.ignores_case().then_some(&self.root))
    }

    /// A view of the tree for working on `paths`.
    ///
    /// If several of them name one file, as in a change of case, only the one closest to the disk's case reads as
    /// present. Writing one of the others renames the folders above it to match its case.
    pub fn among<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names_on_disk = self.names_on_disk();
        let mut shadowed = HashSet::new();
        for case_collisions in self.ignores_case().then(|| case::case_collisions(paths)).into_iter().flatten() {
            let likeness = |path: &&&str| {
                let on_disk = names_on_disk.of(path).unwrap_or_default();
                on_disk.split('/').zip(path.split('/')).filter(|(a, b)| a == b).count()
            };
            let there = case_collisions.iter().max_by_key(likeness);
            shadowed.extend(case_collisions.iter().filter(|path| Some(*path) != there).map(|path| (*path).to_owned()));
        }
        Self { shadowed: Arc::new(shadowed), ..self.clone() }
    }

    /// Contents (a link's target) and mode. `None` when no file or link is there, as when a folder is.
    ///
    /// A path that ends in a slash asks for a folder instead, which has a mode and no contents.
    pub fn read(&self, path: &str) -> io::Result<Option<(Vec<u8>, u32)>> {
        if self.shadowed.contains(path) {
            return Ok(None);
        }
        if let Some(folder) = path.strip_suffix('/') {
            return Ok(absent_as(None, self.read_folder_mode(folder))?.map(|mode| (Vec::new(), mode)));
        }
        let read = || {
            let (folder, name) = self.parent(path, false)?;
            let mut file = match self.open_to_read(&folder, name) {
                Err(Errno::LOOP) => return Ok(Some((fs::readlinkat(&folder, name, [])?.into_bytes(), LINK_MODE))),
                Err(Errno::NXIO | Errno::OPNOTSUPP) => return Ok(None),
                opened => opened?,
            };
            let found = file.metadata()?;
            if found.len() > MAX_RECORDED_BYTES {
                let limit = MAX_RECORDED_BYTES >> 20;
                return Err(io::Error::new(ErrorKind::FileTooLarge, format!("the file is over {limit} MiB")));
            }
            let mut bytes = Vec::new();
            found.is_file().then(|| file.read_to_end(&mut bytes).map(|_| (bytes, found.mode()))).transpose()
        };
        absent_as(None, retry_if_out_of_files(read))
    }

    pub fn version(&self, path: &str) -> io::Result<Option<Version>> {
        Ok(self.read(path)?.map(|(bytes, mode)| Version::new(Digest::of(&bytes), mode)))
    }

    /// Opens a regular file of any size.
    pub fn stream(&self, path: &str) -> io::Result<File> {
        if self.shadowed.contains(path) {
            return Err(ErrorKind::NotFound.into());
        }
        let file = retry_if_out_of_files(|| {
            self.parent(path, false).and_then(|(folder, name)| Ok(open_file(&folder, name)?))
        })?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }

    /// Whether anything is there: a file, a link or a folder.
    pub fn has(&self, path: &str) -> bool {
        self.stat(path).is_ok()
    }

    /// The inode of a regular file that has other names too.
    #[allow(clippy::unnecessary_cast, reason = "each system has its own type for this field")]
    pub fn shared_inode(&self, path: &str) -> Option<u64> {
        let found = self.stat(path).ok()?;
        (FileType::from_raw_mode(found.st_mode).is_file() && found.st_nlink > 1).then_some(found.st_ino as u64)
    }

    /// The user and the group of what is at `path`, unless they are omni's own.
    pub fn owner(&self, path: &str) -> Option<(u32, u32)> {
        let found = self.stat(path.trim_end_matches('/')).ok()?;
        Some((found.st_uid, found.st_gid)).filter(|owner| *owner != (geteuid().as_raw(), getegid().as_raw()))
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        retry_if_out_of_files(|| {
            let (folder, name) = self.parent(path, false)?;
            Ok(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?)
        })
    }

    /// The folder that holds `path`, and the name within it.
    fn parent<'a>(&self, path: &'a str, make: bool) -> io::Result<(OwnedFd, &'a str)> {
        let (root, path) = self.locate(path);
        if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(io::Error::new(ErrorKind::InvalidInput, format!("`{path}` is not a plain relative path")));
        }
        let mut names = path.split('/');
        let last = names.next_back().unwrap_or(path);
        let root = fs::open(root, FOLDER, Mode::empty())?;
        Ok((names.try_fold(root, |folder, name| enter(&folder, name, make))?, last))
    }
}

fn enter(folder: &OwnedFd, name: &str, make: bool) -> Result<OwnedFd, Errno> {
    let open = || fs::openat(folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
    match open() {
        Err(Errno::NOENT) if make => match fs::mkdirat(folder, name, Mode::RWXU | Mode::RWXG | Mode::RWXO) {
            Ok(()) | Err(Errno::EXIST) => open(),
            Err(error) => Err(error),
        },
        Err(Errno::LOOP) => Err(Errno::NOTDIR),
        opened => opened,
    }
}

fn open_file(folder: &OwnedFd, name: &str) -> Result<File, Errno> {
    // Without NONBLOCK, opening a named pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    fs::openat(folder, name, flags, Mode::empty()).map(File::from)
}

fn absent_as<T>(absent: T, result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(absent),
        result => result,
    }
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Tries again while the process has too many files open, so that a low limit slows a run and does not fail it.
pub fn retry_if_out_of_files<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(600);
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_out_of_descriptors(&error) && began.elapsed() < PATIENCE => {
                let pause = || std::thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
                // The tasks that will close descriptors must be able to run meanwhile.
                match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
                    Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(pause),
                    _ => pause(),
                }
            }
            result => return result,
        }
    }
}

//! Files under one folder, read and written byte for byte.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Gid, Uid, getegid, geteuid};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::change::{MAX_RECORDED_BYTES, Version};
use crate::id::Digest;
use crate::spelling::{self, Spellings};

/// The mode of every symbolic link, whatever the system reports.
pub const LINK_MODE: u32 = 0o120_777;
/// The bits of a mode that mark a regular file.
pub const REGULAR: u32 = 0o100_000;

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub fn is_link(mode: u32) -> bool {
    mode & 0o170_000 == LINK_MODE & 0o170_000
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

/// Paths are relative to the root and no link in them is ever followed, so a path that was judged is the path that is
/// used, even if a command swaps a folder for a link in between. A final link is read and written as a link.
#[derive(Clone, Debug)]
pub struct Tree {
    // No descriptor is kept, so that a thousand trees fit under a low limit on open files.
    root: PathBuf,
    ignores_spelling: Arc<OnceLock<bool>>,
    /// Paths that read as absent: see [`Self::among`].
    shadowed: Arc<HashSet<String>>,
}

impl Tree {
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        if root.is_dir() { Ok(Self::at(root)) } else { Err(ErrorKind::NotADirectory.into()) }
    }

    /// For a root whose links are resolved already. It need not exist yet.
    pub fn at(root: PathBuf) -> Self {
        Self { root, ignores_spelling: Arc::default(), shadowed: Arc::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether `a.txt` and `A.txt` are one file here.
    pub fn ignores_spelling(&self) -> bool {
        *self.ignores_spelling.get_or_init(|| spelling::is_ignored_in(&self.root))
    }

    /// What all the paths of one file have in common.
    pub fn identity(&self, path: &str) -> String {
        if self.ignores_spelling() { spelling::fold(path).into_owned() } else { path.to_owned() }
    }

    pub fn spellings(&self) -> Spellings {
        Spellings::under(self.ignores_spelling().then_some(&self.root))
    }

    /// The tree for working on `paths`. Where several are one file, as in a change of case, only the one that is most
    /// like the disk's is there, and writing another gives the folders above it that one's spelling.
    pub fn among<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut spellings, mut shadowed) = (self.spellings(), HashSet::new());
        for twins in self.ignores_spelling().then(|| spelling::twins(paths)).into_iter().flatten() {
            let likeness = |path: &&&str| {
                let on_disk = spellings.of(path).unwrap_or_default();
                on_disk.split('/').zip(path.split('/')).filter(|(a, b)| a == b).count()
            };
            let there = twins.iter().max_by_key(likeness);
            shadowed.extend(twins.iter().filter(|path| Some(*path) != there).map(|path| (*path).to_owned()));
        }
        Self { shadowed: Arc::new(shadowed), ..self.clone() }
    }

    /// Contents (a link's target) and mode. `None` when no file or link is there, as when a folder is.
    pub fn read(&self, path: &str) -> io::Result<Option<(Vec<u8>, u32)>> {
        if self.shadowed.contains(path) {
            return Ok(None);
        }
        let read = || {
            let (folder, name) = self.parent(path, false)?;
            let mut file = match open_file(&folder, name) {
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
        absent_as(None, patiently(read))
    }

    pub fn version(&self, path: &str) -> io::Result<Option<Version>> {
        Ok(self.read(path)?.map(|(bytes, mode)| Version { contents: Digest::of(&bytes), mode }))
    }

    /// Opens a regular file of any size.
    pub fn stream(&self, path: &str) -> io::Result<File> {
        if self.shadowed.contains(path) {
            return Err(ErrorKind::NotFound.into());
        }
        let file = patiently(|| self.parent(path, false).and_then(|(folder, name)| Ok(open_file(&folder, name)?)))?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }

    /// Replaces the file in one step, making its folders. With a link's mode, `bytes` is the target.
    pub fn write(&self, path: &str, bytes: &[u8], mode: u32) -> io::Result<()> {
        patiently(|| {
            if self.shadowed.contains(path) {
                self.respell_folders_above(path)?;
            }
            let (folder, name) = self.parent(path, true)?;
            let draft = format!(".omni-{:016x}.tmp", fastrand::u64(..));
            create(&folder, &draft, bytes, mode)
                .inspect(|()| keep_owner(&folder, name, &draft))
                .and_then(|()| Ok(fs::renameat(&folder, &draft, &folder, name)?))
                .inspect_err(|_| _ = fs::unlinkat(&folder, &draft, AtFlags::empty()))
        })
    }

    fn respell_folders_above(&self, path: &str) -> io::Result<()> {
        path.match_indices('/').map(|(at, _)| &path[..at]).try_for_each(|wanted| {
            let now = self.spellings().of(wanted)?;
            if now == wanted { Ok(()) } else { self.rename(&now, wanted) }
        })
    }

    /// Whether anything is there: a file, a link or a folder.
    pub fn has(&self, path: &str) -> bool {
        let look = || {
            self.parent(path, false).and_then(|(folder, name)| Ok(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?))
        };
        patiently(look).is_ok()
    }

    pub fn rename(&self, old: &str, new: &str) -> io::Result<()> {
        patiently(|| {
            let ((from, old), (to, new)) = (self.parent(old, false)?, self.parent(new, false)?);
            Ok(fs::renameat(from, old, to, new)?)
        })
    }

    /// Removes a file or a link, if it is there.
    pub fn remove(&self, path: &str) -> io::Result<()> {
        absent_as((), self.unlink(path, AtFlags::empty()))
    }

    /// Removes the folders above `path` for as long as they are empty.
    pub fn remove_empty_parents(&self, mut path: &str) {
        while let Some((parent, _)) = path.rsplit_once('/')
            && self.unlink(parent, AtFlags::REMOVEDIR).is_ok()
        {
            path = parent;
        }
    }

    fn unlink(&self, path: &str, flags: AtFlags) -> io::Result<()> {
        patiently(|| self.parent(path, false).and_then(|(folder, name)| Ok(fs::unlinkat(folder, name, flags)?)))
    }

    /// The folder that holds `path`, and the name within it.
    fn parent<'a>(&self, path: &'a str, make: bool) -> io::Result<(OwnedFd, &'a str)> {
        if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(io::Error::new(ErrorKind::InvalidInput, format!("`{path}` is not a plain relative path")));
        }
        let mut names = path.split('/');
        let last = names.next_back().unwrap_or(path);
        let mut folder = fs::open(&self.root, FOLDER, Mode::empty())?;
        for name in names {
            let enter = || fs::openat(&folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
            let entered = match enter() {
                Err(Errno::NOENT) if make => match fs::mkdirat(&folder, name, Mode::RWXU | Mode::RWXG | Mode::RWXO) {
                    Ok(()) | Err(Errno::EXIST) => enter(),
                    Err(error) => Err(error),
                },
                Err(Errno::LOOP) => Err(Errno::NOTDIR),
                entered => entered,
            };
            folder = entered?;
        }
        Ok((folder, last))
    }
}

fn open_file(folder: &OwnedFd, name: &str) -> Result<File, Errno> {
    // Without NONBLOCK, opening a named pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    fs::openat(folder, name, flags, Mode::empty()).map(File::from)
}

fn create(folder: &OwnedFd, name: &str, bytes: &[u8], mode: u32) -> io::Result<()> {
    if is_link(mode) {
        return Ok(fs::symlinkat(bytes, folder, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(mode & 0o7777))
}

/// In a container omni is often root, among another user's files. Anyone else may be refused, which does no harm.
fn keep_owner(folder: &OwnedFd, old: &str, new: &str) {
    if let Ok(old) = fs::statat(folder, old, AtFlags::SYMLINK_NOFOLLOW)
        && (old.st_uid, old.st_gid) != (geteuid().as_raw(), getegid().as_raw())
    {
        let (user, group) = (Uid::from_raw(old.st_uid), Gid::from_raw(old.st_gid));
        _ = fs::chownat(folder, new, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    }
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
pub fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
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

//! Reads what a held-up system call is about to do, and to which path.

use std::ffi::OsString;
use std::fs::read_link;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, c_int};

use super::filter::{SYS_FCHMODAT2, WRITING};
use super::listener::Call;
use crate::workspace::{Link, resolve_with};

const PATH_MAX: usize = libc::PATH_MAX as usize;
/// No page of memory is smaller.
const PAGE: u64 = 4096;

/// Each path is absolute and has its links resolved, as the sandbox sees them.
pub enum Request {
    /// It changes nothing, or the kernel will refuse it anyway.
    Harmless,
    Write {
        path: PathBuf,
        creates: bool,
    },
    /// A new file or symbolic link.
    Create(PathBuf),
    HardLink(PathBuf),
    Remove(PathBuf),
    MakeFolder(PathBuf),
    RemoveFolder(PathBuf),
    SetMode(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
        swaps: bool,
    },
    Mount,
}

impl Request {
    pub fn of(call: &Call) -> io::Result<Self> {
        match Self::read(call) {
            // The kernel will refuse these too: a bad pointer, a closed descriptor, an overlong path or a loop of
            // links.
            Err(error) if error.raw_os_error() == Some(libc::EFAULT) => Ok(Self::Harmless),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) => Ok(Self::Harmless),
            read => read,
        }
    }

    fn read(call: &Call) -> io::Result<Self> {
        let thread = Thread(call.thread);
        let argument = |index: usize| call.arguments[index];
        let int = |index: usize| argument(index) as c_int;
        let path = |index: usize, last: Link| thread.resolve(AT_FDCWD, &thread.path(argument(index))?, last);
        // These calls take a folder's descriptor, and then a path from it.
        let path_at = |index: usize, last: Link| thread.resolve(int(index), &thread.path(argument(index + 1))?, last);

        Ok(match call.number {
            libc::SYS_openat => Self::open(int(2), |last| path_at(0, last))?,
            libc::SYS_openat2 => {
                let [flags, _mode, resolving] = thread.words(argument(2))?;
                let written = thread.path(argument(1))?;
                let in_root = written.strip_prefix("/").ok().filter(|_| resolving & libc::RESOLVE_IN_ROOT != 0);
                Self::open(flags as c_int, |last| thread.resolve(int(0), in_root.unwrap_or(&written), last))?
            }
            libc::SYS_truncate => Self::Write { path: path(0, Link::Follow)?, creates: false },
            libc::SYS_unlinkat if int(2) & libc::AT_REMOVEDIR != 0 => Self::RemoveFolder(path_at(0, Link::Keep)?),
            libc::SYS_unlinkat => Self::Remove(path_at(0, Link::Keep)?),
            libc::SYS_renameat | libc::SYS_renameat2 => Self::Rename {
                from: path_at(0, Link::Keep)?,
                to: path_at(2, Link::Keep)?,
                swaps: call.number == libc::SYS_renameat2 && argument(4) as u32 & libc::RENAME_EXCHANGE != 0,
            },
            libc::SYS_linkat => Self::HardLink(path_at(2, Link::Keep)?),
            libc::SYS_symlinkat => Self::Create(path_at(1, Link::Keep)?),
            libc::SYS_mknodat => Self::Create(path_at(0, Link::Keep)?),
            libc::SYS_mkdirat => Self::MakeFolder(path_at(0, Link::Keep)?),
            libc::SYS_setxattr => Self::SetMode(path(0, Link::Follow)?),
            libc::SYS_lsetxattr => Self::SetMode(path(0, Link::Keep)?),
            libc::SYS_fchmod | libc::SYS_fsetxattr => {
                Self::SetMode(thread.resolve(int(0), Path::new(""), Link::Keep)?)
            }
            libc::SYS_fchmodat | SYS_FCHMODAT2 => Self::SetMode(path_at(0, Link::Follow)?),
            libc::SYS_mount | libc::SYS_move_mount => Self::Mount,
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => Self::open(int(1), |last| path(0, last))?,
                libc::SYS_creat => Self::open(libc::O_CREAT, |last| path(0, last))?,
                libc::SYS_unlink => Self::Remove(path(0, Link::Keep)?),
                libc::SYS_rmdir => Self::RemoveFolder(path(0, Link::Keep)?),
                libc::SYS_rename => Self::Rename { from: path(0, Link::Keep)?, to: path(1, Link::Keep)?, swaps: false },
                libc::SYS_link => Self::HardLink(path(1, Link::Keep)?),
                libc::SYS_symlink => Self::Create(path(1, Link::Keep)?),
                libc::SYS_mknod => Self::Create(path(0, Link::Keep)?),
                libc::SYS_mkdir => Self::MakeFolder(path(0, Link::Keep)?),
                libc::SYS_chmod => Self::SetMode(path(0, Link::Follow)?),
                _ => return Err(ErrorKind::Unsupported.into()),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return Err(ErrorKind::Unsupported.into()),
        })
    }

    fn open(flags: c_int, path: impl FnOnce(Link) -> io::Result<PathBuf>) -> io::Result<Self> {
        let has = |wanted: c_int| flags & wanted == wanted;
        // `O_TMPFILE` includes `O_DIRECTORY`. Such a file is recorded when it is given a name.
        Ok(if flags & WRITING == 0 || has(libc::O_PATH) || has(libc::O_DIRECTORY) {
            Self::Harmless
        } else if has(libc::O_CREAT | libc::O_EXCL) {
            Self::Create(path(Link::Keep)?)
        } else {
            let last = if has(libc::O_NOFOLLOW) { Link::Keep } else { Link::Follow };
            Self::Write { path: path(last)?, creates: has(libc::O_CREAT) }
        })
    }
}

/// The thread that made a call, by its id outside the sandbox.
struct Thread(libc::pid_t);

impl Thread {
    /// Where `path` leads for this thread, from the folder that it has open as `folder`.
    fn resolve(&self, folder: c_int, path: &Path, last: Link) -> io::Result<PathBuf> {
        let own = PathBuf::from(format!("/proc/{}", self.0));
        if read_link(own.join("root"))? != Path::new("/") {
            return Err(io::Error::other("its process has changed its root folder"));
        }
        let base = match folder {
            _ if path.is_absolute() => PathBuf::from("/"),
            AT_FDCWD => read_link(own.join("cwd"))?,
            _ => read_link(own.join(format!("fd/{folder}")))?,
        };
        let target = |link: &Path| {
            // Followed as they are, these two would lead to omni's process, and not to the command's.
            match ["/proc/self", "/proc/thread-self"].iter().find_map(|own| link.strip_prefix(own).ok()) {
                Some(rest) => read_link(own.join(rest)).ok(),
                None => read_link(own.join("root").join(link.strip_prefix("/").ok()?)).ok(),
            }
        };
        resolve_with(&base, path, last, target).map_err(|_| ErrorKind::InvalidInput.into())
    }

    fn path(&self, mut address: u64) -> io::Result<PathBuf> {
        let mut path = Vec::new();
        let mut buffer = [0; 256];
        while path.len() < PATH_MAX {
            // The next page may not exist.
            let length = buffer.len().min((PAGE - address % PAGE) as usize);
            self.read(address, &mut buffer[..length])?;
            let end = buffer[..length].iter().position(|&byte| byte == 0);
            path.extend(&buffer[..end.unwrap_or(length)]);
            if end.is_some() {
                return Ok(OsString::from_vec(path).into());
            }
            address += length as u64;
        }
        Err(ErrorKind::InvalidInput.into())
    }

    fn words<const N: usize>(&self, address: u64) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec { iov_base: address as _, iov_len: buffer.len() };
        // SAFETY: the kernel writes to `buffer` alone, and checks the other process's address itself.
        match unsafe { libc::process_vm_readv(self.0, &raw const ours, 1, &raw const theirs, 1, 0) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

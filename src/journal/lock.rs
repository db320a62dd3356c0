//! Says who drives a family: a lock on one byte of one file, which the system frees when its holder dies.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::types::id::RunId;

const HELD: libc::c_short = libc::F_WRLCK as _;
const FREE: libc::c_short = libc::F_UNLCK as _;

pub struct Lock {
    file: File,
    byte: libc::off_t,
    /// 0 stands for all the bytes from `byte` on.
    length: libc::off_t,
}

impl Lock {
    pub(super) fn try_take(dir: &Path, family: RunId) -> Result<Option<Self>> {
        let lock = Self::open(dir, byte_of(family))?;
        match lock.control(libc::F_OFD_SETLK, HELD) {
            Ok(_) => Ok(Some(lock)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error).context("cannot lock the run"),
        }
    }

    /// Checks without taking the lock, so that the check never makes a driver fail to get it.
    pub(super) fn is_held(dir: &Path, family: RunId) -> Result<bool> {
        Ok(Self::open(dir, byte_of(family))?.control(libc::F_OFD_GETLK, HELD)? != FREE)
    }

    /// Whether any family is being driven.
    pub(super) fn is_any_held(dir: &Path) -> Result<bool> {
        let mut all = Self::open(dir, 1)?;
        all.length = 0;
        Ok(all.control(libc::F_OFD_GETLK, HELD)? != FREE)
    }

    pub(super) fn for_setup(dir: &Path) -> Result<Self> {
        let lock = Self::open(dir, 0)?;
        lock.control(libc::F_OFD_SETLKW, HELD)?;
        Ok(lock)
    }

    fn open(dir: &Path, byte: libc::off_t) -> Result<Self> {
        let path = dir.join("drivers.lock");
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        Ok(Self { file: file.with_context(|| format!("cannot open {}", path.display()))?, byte, length: 1 })
    }

    fn control(&self, command: libc::c_int, l_type: libc::c_short) -> io::Result<libc::c_short> {
        let mut range =
            libc::flock { l_type, l_whence: libc::SEEK_SET as _, l_start: self.byte, l_len: self.length, l_pid: 0 };
        // SAFETY: the descriptor is open, and these commands take one pointer to a `flock` that outlives the call.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut range) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(range.l_type),
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough: a process that another thread is starting holds a copy of the descriptor for a moment.
    fn drop(&mut self) {
        _ = self.control(libc::F_OFD_SETLK, FREE);
    }
}

fn byte_of(family: RunId) -> libc::off_t {
    (family.bits() >> 2).cast_signed() + 1
}

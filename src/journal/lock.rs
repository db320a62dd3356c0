//! Says who drives a family: a lock on one byte of one file, which the system frees when its holder dies.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Journal;
use crate::id::RunId;

pub struct Lock(File);

impl Journal {
    /// `None` if another holder has the family, in this process or any other.
    pub fn try_lock(&self, family: RunId) -> Result<Option<Lock>> {
        let lock = Lock::open(self.dir())?;
        match lock.control(libc::F_OFD_SETLK, byte_of(family)) {
            Ok(_) => Ok(Some(lock)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error).context("cannot lock the run"),
        }
    }

    /// Looks without taking the lock, so that a look never turns a driver away.
    pub fn is_driven(&self, family: RunId) -> Result<bool> {
        let found = Lock::open(self.dir())?.control(libc::F_OFD_GETLK, byte_of(family))?;
        Ok(found.l_type != libc::F_UNLCK as libc::c_short)
    }
}

impl Lock {
    pub(super) fn for_setup(dir: &Path) -> Result<Self> {
        let lock = Self::open(dir)?;
        lock.control(libc::F_OFD_SETLKW, 0)?;
        Ok(lock)
    }

    fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("drivers.lock");
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        file.map(Self).with_context(|| format!("cannot open {}", path.display()))
    }

    fn control(&self, command: libc::c_int, byte: libc::off_t) -> io::Result<libc::flock> {
        let (l_type, l_whence) = (libc::F_WRLCK as libc::c_short, libc::SEEK_SET as libc::c_short);
        let mut range = libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 };
        // SAFETY: the descriptor is open, and these commands take one pointer to a `flock` that outlives the call.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &raw mut range) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(range),
        }
    }
}

fn byte_of(family: RunId) -> libc::off_t {
    (family.bits() >> 2).cast_signed() + 1
}

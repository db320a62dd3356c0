//! Tells whether a command has finished writing a file.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::listener::Call;

/// After this long a call is taken to have been carried out, whatever its thread is doing.
const LONGEST_CALL: Duration = Duration::from_secs(1);
/// `libc` does not name it.
const F_SETSIG: libc::c_int = 10;

/// A system call that omni has allowed to proceed.
pub struct AllowedCall {
    call: Call,
    at: Instant,
    /// The thread's time outside the kernel, when it was first seen to be busy.
    user_ticks: Option<u64>,
}

impl AllowedCall {
    pub fn new(call: Call) -> Self {
        Self { call, at: Instant::now(), user_ticks: None }
    }

    pub fn age(&self) -> Duration {
        self.at.elapsed()
    }

    /// Whether the kernel has carried it out.
    pub fn has_returned(&mut self) -> bool {
        let has_returned = match fs::read_to_string(format!("/proc/{}/syscall", self.call.thread)) {
            // The number of the call in which the thread sleeps, or "running".
            Ok(state) => match state.split(' ').next().and_then(|number| number.parse::<libc::c_long>().ok()) {
                Some(number) => number != self.call.number,
                None => self.has_run_its_own_code(),
            },
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        has_returned || self.age() > LONGEST_CALL
    }

    fn has_run_its_own_code(&mut self) -> bool {
        let Some(now) = user_ticks(self.call.thread) else { return false };
        // One tick could be rounding.
        now >= *self.user_ticks.get_or_insert(now) + 2
    }
}

fn user_ticks(thread: libc::pid_t) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{thread}/task/{thread}/stat")).ok()?;
    // It is the twelfth field after the program's name, which may hold spaces.
    stat.rsplit_once(')')?.1.split_whitespace().nth(11)?.parse().ok()
}

/// The kernel grants a read lease only on a file that nobody has open, or mapped, for writing.
pub fn may_be_open_for_writing(path: &Path) -> bool {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return false;
    }
    let Ok(file) = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path) else {
        return true;
    };
    // SAFETY: the descriptor is open, and these commands take a plain number.
    let control = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0;
    // If a writer opens the file during the lease, omni gets a signal. The default, SIGIO, would kill it, whereas
    // SIGURG is ignored.
    !(control(F_SETSIG, libc::SIGURG)
        && control(libc::F_SETLEASE, libc::F_RDLCK)
        && control(libc::F_SETLEASE, libc::F_UNLCK))
}

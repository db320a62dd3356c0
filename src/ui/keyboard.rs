//! Single keys from the terminal, whatever stdin is.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{self, Signal};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

const CTRL_C: u8 = 3;
/// How many reads of a tenth of a second must stay empty before a question may appear.
const QUIET_READS: usize = 3;

/// The terminal's own settings, for as long as ours are in force.
static SAVED: Mutex<Option<(Arc<File>, Termios)>> = Mutex::new(None);

/// Why there will be no answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NoAnswer {
    /// The question no longer matters.
    Lapsed,
    /// The person pressed Ctrl-C, and the process has been sent the signal.
    Interrupted,
    NoTerminal,
}

impl<E: Into<io::Error>> From<E> for NoAnswer {
    fn from(error: E) -> Self {
        if error.into().kind() == io::ErrorKind::Interrupted { Self::Interrupted } else { Self::NoTerminal }
    }
}

pub(super) struct Keyboard<'a> {
    tty: Arc<File>,
    mode: Termios,
    lapsed: &'a dyn Fn() -> bool,
}

impl<'a> Keyboard<'a> {
    /// Returns once the person is not typing. Keys meant for something else, or for the last question, are dropped.
    pub fn open(lapsed: &'a dyn Fn() -> bool) -> Result<Self, NoAnswer> {
        let tty = File::open("/dev/tty").or_else(|_| io::stderr().as_fd().try_clone_to_owned().map(File::from))?;
        let (mut mode, tty) = (termios::tcgetattr(&tty)?, Arc::new(tty));
        *SAVED.lock() = Some((tty.clone(), mode.clone()));
        mode.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        // A read that times out works on macOS too, where a terminal cannot be polled.
        mode.special_codes[SpecialCodeIndex::VMIN] = 0;
        mode.special_codes[SpecialCodeIndex::VTIME] = 1;
        // Ctrl-C arrives as a key, so that the terminal is restored before the signal can end the process.
        mode.special_codes[SpecialCodeIndex::VINTR] = libc::_POSIX_VDISABLE;
        let keyboard = Self { tty, mode, lapsed };
        let mut quiet = 0;
        while quiet < QUIET_READS {
            quiet = if keyboard.read()?.is_empty() { quiet + 1 } else { 0 };
        }
        Ok(keyboard)
    }

    /// Waits for one of `keys`, pressed by itself. A paste or an arrow key is no answer.
    pub fn choose(&self, keys: &[char]) -> Result<char, NoAnswer> {
        loop {
            if let [byte] = self.read()?.trim_ascii_end()
                && let key = char::from(byte.to_ascii_lowercase())
                && keys.contains(&key)
            {
                return Ok(key);
            }
        }
    }

    fn read(&self) -> Result<Vec<u8>, NoAnswer> {
        // Set for every read, because a shell puts its own settings back when the job is suspended.
        match &*SAVED.lock() {
            Some(_) if !(self.lapsed)() => termios::tcsetattr(&*self.tty, OptionalActions::Now, &self.mode)?,
            _ => return Err(NoAnswer::Lapsed),
        }
        let mut bytes = vec![0; 4096];
        match (&*self.tty).read(&mut bytes) {
            Ok(length) => bytes.truncate(length),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => bytes.clear(),
            Err(error) => return Err(error.into()),
        }
        if bytes.contains(&CTRL_C) {
            restore();
            // The terminal would have signalled the whole job, so that a script that runs omni stops too.
            match termios::tcgetpgrp(&*self.tty) {
                Ok(group) if group == process::getpgrp() => process::kill_process_group(group, Signal::INT)?,
                _ => process::kill_process(process::getpid(), Signal::INT)?,
            }
            return Err(NoAnswer::Interrupted);
        }
        Ok(bytes)
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        restore();
    }
}

/// Puts the terminal's settings back, from any thread.
pub(super) fn restore() {
    if let Some((tty, mode)) = SAVED.lock().take() {
        _ = termios::tcsetattr(&*tty, OptionalActions::Now, &mode);
    }
}

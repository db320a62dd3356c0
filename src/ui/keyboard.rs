//! Reads single key presses from the terminal, even when stdin is redirected.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{self, Signal};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

const CTRL_C: u8 = 3;
const CTRL_Z: u8 = 26;
/// How many reads of a tenth of a second must stay empty before a question may appear.
const QUIET_READS: usize = 3;

/// The terminal's original settings, saved while omni has changed them.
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
    /// Takes over the terminal, and returns once the person has stopped typing. Keys pressed until then are discarded,
    /// so that they cannot answer a question that the person has not seen.
    pub fn open(lapsed: &'a dyn Fn() -> bool) -> Result<Self, NoAnswer> {
        let tty = File::open("/dev/tty").or_else(|_| io::stderr().as_fd().try_clone_to_owned().map(File::from))?;
        let mut mode = termios::tcgetattr(&tty)?;
        let tty = Arc::new(tty);
        *SAVED.lock() = Some((tty.clone(), mode.clone()));
        mode.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        // Use reads that time out, because a terminal cannot be polled on macOS.
        mode.special_codes[SpecialCodeIndex::VMIN] = 0;
        mode.special_codes[SpecialCodeIndex::VTIME] = 1;
        // Ctrl-C and Ctrl-Z arrive as keys, so that the terminal is restored before their signals take effect.
        mode.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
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
        // Set the mode before every read, because the shell resets it if the job is suspended.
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
            self.signal(Signal::INT)?;
            return Err(NoAnswer::Interrupted);
        }
        if bytes.contains(&CTRL_Z) {
            SAVED.lock().as_ref().map(set).transpose()?;
            self.signal(Signal::TSTP)?;
            // Another thread may handle the signal. Wait for that, or the next read could begin before the process is
            // suspended and then continue in the shell's terminal mode.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        Ok(bytes)
    }

    /// Signals the whole job, as the terminal would have, so that a script that runs omni stops too.
    fn signal(&self, signal: Signal) -> rustix::io::Result<()> {
        match termios::tcgetpgrp(&*self.tty) {
            Ok(group) if group == process::getpgrp() => process::kill_process_group(group, signal),
            _ => process::kill_process(process::getpid(), signal),
        }
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        restore();
    }
}

/// Puts the terminal's settings back, from any thread.
pub(super) fn restore() {
    _ = SAVED.lock().take().as_ref().map(set);
}

fn set((tty, mode): &(Arc<File>, Termios)) -> rustix::io::Result<()> {
    termios::tcsetattr(&**tty, OptionalActions::Now, mode)
}

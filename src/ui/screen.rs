//! The only writer to stdout and stderr. It keeps a live region below whatever has been printed.
//!
//! Between frames the cursor rests on a blank row at the top of the region, not at its end. Erasing from the cursor
//! down then clears the region even after a resize has rewrapped its rows, and a key that the terminal echoes
//! overwrites nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use console::Term;
use parking_lot::Mutex;

/// Erases from the cursor down. It moves one column right first, because tmux treats an erase from the top left corner
/// as a request to save the screen to its history.
const ERASE: &str = "\r\x1b[K\x1b[C\x1b[J\r";
const SHOW_CURSOR: &str = "\x1b[?25h";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        static TERMINALS: LazyLock<[bool; 2]> =
            LazyLock::new(|| [io::stdout().is_terminal(), io::stderr().is_terminal()]);
        TERMINALS[self as usize]
    }

    /// Rows and columns. `None` for a pipe or a file.
    pub fn size(self) -> Option<(usize, usize)> {
        let term = if self == Self::Out { Term::stdout } else { Term::stderr };
        self.is_terminal().then(|| term().size()).map(|(rows, columns)| (rows.into(), columns.into()))
    }

    /// Styled text as a whole line for this stream.
    pub fn line(self, styled: &str) -> Vec<u8> {
        whole_line(self.with_styles(styled).as_bytes())
    }

    fn with_styles(self, styled: &str) -> std::borrow::Cow<'_, str> {
        let colour = if self == Self::Out { console::colors_enabled() } else { console::colors_enabled_stderr() };
        if colour { styled.into() } else { console::strip_ansi_codes(styled) }
    }

    fn write(self, bytes: &[u8]) {
        if self == Self::Err {
            _ = io::stderr().write_all(bytes);
        } else if STDOUT_ERROR.get().is_none() {
            let mut stdout = io::stdout().lock();
            if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
                _ = STDOUT_ERROR.set(error);
            }
        }
    }
}

pub(super) fn whole_line(bytes: &[u8]) -> Vec<u8> {
    [bytes.strip_suffix(b"\n").unwrap_or(bytes), b"\n"].concat()
}

static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Fails if some of the result could not be written, as on a full disk. A reader that left early is no failure.
pub fn check_stdout() -> anyhow::Result<()> {
    match STDOUT_ERROR.get() {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => anyhow::bail!("cannot write to stdout: {error}"),
        _ => Ok(()),
    }
}

struct Screen {
    region: Vec<String>,
    /// What waits to be printed while a dialog has the terminal.
    held: Option<Vec<(Stream, Vec<u8>)>>,
    /// Whether the process is about to exit, so that nothing may be drawn again.
    ended: bool,
}

/// Whether the region is on the screen. It is outside the mutex because the signal handler cannot take a lock.
static DRAWN: AtomicBool = AtomicBool::new(false);
static SCREEN: Mutex<Screen> = Mutex::new(Screen { region: Vec::new(), held: None, ended: false });

impl Screen {
    fn erase(&mut self) {
        if DRAWN.swap(false, Ordering::Relaxed) {
            Stream::Err.write(ERASE.as_bytes());
        }
    }

    fn clear(&mut self) {
        self.erase();
        if self.held.is_some() {
            Stream::Err.write(format!("\n{SHOW_CURSOR}").as_bytes());
            self.release();
        }
    }

    fn release(&mut self) {
        self.held.take().into_iter().flatten().for_each(|(stream, bytes)| stream.write(&bytes));
    }
}

/// Writes whole lines. At a terminal they take the region's place, and the next frame draws it below them.
pub(super) fn print(stream: Stream, bytes: &[u8]) {
    if !stream.is_terminal() {
        return stream.write(bytes);
    }
    let mut screen = SCREEN.lock();
    if let Some(held) = &mut screen.held {
        return held.push((stream, bytes.to_vec()));
    }
    screen.erase();
    stream.write(bytes);
}

/// Replaces the region. `rows` must fit the window, with one row to spare.
pub(super) fn paint(rows: Vec<String>) {
    let mut screen = SCREEN.lock();
    let unchanged = screen.region == rows && DRAWN.load(Ordering::Relaxed);
    if screen.ended || screen.held.is_some() || unchanged || in_background() {
        return;
    }
    if rows.is_empty() {
        return screen.erase();
    }
    // Turn wrapping off, so that the row count stays right even if the terminal measures a character differently.
    let body: String = rows.iter().map(|row| format!("\r\n\x1b[2K{}", Stream::Err.with_styles(row))).collect();
    Stream::Err.write(format!("{WRAP_OFF}\r\x1b[K{body}\x1b[J{WRAP_ON}\x1b[{}A\r", rows.len()).as_bytes());
    screen.region = rows;
    DRAWN.store(true, Ordering::Relaxed);
    static HANDLER: Once = Once::new();
    HANDLER.call_once(erase_on_ctrl_z);
}

/// Installs a handler that erases the region on Ctrl-Z, because the shell is about to print there.
fn erase_on_ctrl_z() {
    extern "C" fn suspend(signal: libc::c_int) {
        // SAFETY: all of these may be called in a signal handler, and `ERASE` is static.
        unsafe {
            if DRAWN.swap(false, Ordering::Relaxed) {
                libc::write(libc::STDERR_FILENO, ERASE.as_ptr().cast(), ERASE.len());
            }
            let mut blocked = std::mem::zeroed();
            libc::sigemptyset(&raw mut blocked);
            libc::sigaddset(&raw mut blocked, signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const blocked, std::ptr::null_mut());
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        erase_on_ctrl_z();
    }
    // SAFETY: the handler has the signature that `signal` expects.
    unsafe { libc::signal(libc::SIGTSTP, suspend as *const () as libc::sighandler_t) };
}

fn in_background() -> bool {
    rustix::termios::tcgetpgrp(io::stderr()).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// Runs a dialog that draws on the terminal by itself. Other output is held back until it returns.
pub(super) fn run_dialog<T>(dialog: impl FnOnce() -> T) -> T {
    {
        let mut screen = SCREEN.lock();
        screen.erase();
        screen.held = Some(Vec::new());
    }
    let result = dialog();
    Stream::Err.write(SHOW_CURSOR.as_bytes());
    SCREEN.lock().release();
    result
}

/// Erases the region, and takes the terminal back from any dialog.
pub(super) fn clear() {
    SCREEN.lock().clear();
}

/// Like [`clear`], but also stops the region from ever being drawn again.
pub(super) fn end() {
    // A terminal that takes no output, as after Ctrl-S, must not keep the process alive.
    if let Some(mut screen) = SCREEN.try_lock_for(Duration::from_millis(500)) {
        screen.ended = true;
        screen.clear();
    }
}

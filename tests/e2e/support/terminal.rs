//! Runs the binary in a pseudo-terminal, and shows what a person would see.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::{Command, DEADLINE, Output, Running, assert_has, assert_lacks, poll};

pub struct Terminal {
    pub process: Running,
    master: File,
    shown: Arc<Mutex<Shown>>,
    reader: JoinHandle<()>,
}

struct Shown {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

impl Command {
    /// Starts it in a terminal of this size. A stream that was already given a pipe or a file keeps it.
    pub fn terminal(mut self, rows: u16, columns: u16) -> Terminal {
        let (master, slave) = open_pty();
        set_size(&slave, rows, columns);
        for stream in [&mut self.stdin, &mut self.stdout, &mut self.stderr] {
            stream.get_or_insert_with(|| slave.try_clone().unwrap().into());
        }
        // SAFETY: the closure makes one system call, on stderr, which is open.
        unsafe { self.inner.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(2))?)) };
        if self.inner.get_envs().all(|(name, _)| name != "TERM") {
            self.inner.env("TERM", "xterm-256color");
        }
        let process = self.spawn();

        let parser = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let shown = Arc::new(Mutex::new(Shown { parser, bytes: Vec::new() }));
        let mut source = master.try_clone().unwrap();
        let sink = shown.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = source.read(&mut buffer) {
                let mut shown = sink.lock();
                shown.parser.process(&buffer[..count]);
                shown.bytes.extend(&buffer[..count]);
            }
        });
        Terminal { process, master, shown, reader }
    }
}

impl Terminal {
    /// Types these keys. Enter is `"\r"`, and Ctrl-C is `"\x03"`.
    pub fn press(&self, keys: &str) {
        (&self.master).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.shown.lock().parser.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        set_size(&self.master, rows, columns);
    }

    /// The text on the screen now.
    pub fn screen(&self) -> String {
        self.shown.lock().parser.screen().contents()
    }

    /// The screen with its colours, cursor and wrapping.
    pub fn cells(&self) -> vt100::Screen {
        self.shown.lock().parser.screen().clone()
    }

    /// Everything written so far, escape codes included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().bytes).into_owned()
    }

    /// Whether the terminal echoes and edits lines, as a shell expects to find it.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    /// Waits until the screen shows `text`, and gives that screen.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let seen = poll(DEADLINE, || {
            let ended = self.reader.is_finished();
            let screen = self.screen();
            (ended || screen.contains(text)).then_some(screen)
        });
        let screen = seen.unwrap_or_else(|| self.screen());
        assert_has(&screen, text);
        screen
    }

    /// Waits for the exit. The output's `stderr` is the last screen.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let exited = poll(DEADLINE, || self.process.has_exited().then_some(()));
        assert!(exited.is_some(), "omni did not exit:\n{}", self.screen());
        // A process that omni left behind on purpose may keep the terminal open.
        poll(Duration::from_secs(5), || self.reader.is_finished().then_some(()));
        assert_lacks(self.raw(), "panicked at");
        Output { stderr: self.screen(), ..self.process.wait() }
    }
}

fn set_size(pty: &File, rows: u16, columns: u16) {
    tcsetwinsize(pty, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

/// Not `openpty`: its descriptors would leak into the processes that other tests start.
fn open_pty() -> (File, File) {
    static NAME_BUFFER: Mutex<()> = Mutex::new(());
    let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
    let master = open("/dev/ptmx");
    let _only_user = NAME_BUFFER.lock();
    // SAFETY: `master` is an open pseudo-terminal, and the lock guards the buffer that `ptsname` returns.
    let name = unsafe {
        assert_eq!((libc::grantpt(master.as_raw_fd()), libc::unlockpt(master.as_raw_fd())), (0, 0));
        CStr::from_ptr(libc::ptsname(master.as_raw_fd()))
    };
    let slave = open(name.to_str().unwrap());
    (master, slave)
}

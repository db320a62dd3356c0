//! Runs the binary, and says how it ended.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::time::Duration;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{DEADLINE, Shape, assert_has, poll};

/// Unless told otherwise, it runs with an empty stdin and without a controlling terminal.
pub struct Command {
    /// For what the methods do not cover.
    pub inner: std::process::Command,
    pub(super) stdin: Option<Stdio>,
    pub(super) stdout: Option<Stdio>,
    pub(super) stderr: Option<Stdio>,
    input: Option<Vec<u8>>,
    deadline: Duration,
}

impl Command {
    pub(super) fn new(mut inner: std::process::Command) -> Self {
        // SAFETY: `setsid` may be called between fork and exec.
        unsafe { inner.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        Self { inner, stdin: None, stdout: None, stderr: None, input: None, deadline: DEADLINE }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.inner.current_dir(dir);
        self
    }

    /// Pipes this in, and closes the pipe.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self.open_stdin() }
    }

    /// Leaves a pipe open, for [`Running::stdin`].
    pub fn open_stdin(self) -> Self {
        Self { stdin: Some(Stdio::piped()), ..self }
    }

    /// Sends stdout there, instead of keeping it.
    pub fn stdout(self, to: impl Into<Stdio>) -> Self {
        Self { stdout: Some(to.into()), ..self }
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Running {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let kept = |file: &NamedTempFile| file.as_file().try_clone().unwrap().into();
        self.inner.stdin(self.stdin.unwrap_or_else(Stdio::null));
        self.inner.stdout(self.stdout.unwrap_or_else(|| kept(&stdout)));
        self.inner.stderr(self.stderr.unwrap_or_else(|| kept(&stderr)));
        let mut child = self.inner.spawn().unwrap();
        if let Some(input) = self.input {
            let mut pipe = child.stdin.take().unwrap();
            std::thread::spawn(move || pipe.write_all(&input));
        }
        Running { child, stdout, stderr, deadline: self.deadline }
    }
}

/// A live process. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    deadline: Duration,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// The pipe that [`Command::open_stdin`] left open. Dropping it closes it.
    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        poll(self.deadline, || self.stderr().contains(text).then_some(()));
        assert_has(self.stderr(), text);
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Fails the test if the process panics or outlives its deadline.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let status = poll(self.deadline, || self.child.try_wait().unwrap());
        let stdout = self.stdout();
        let stderr = self.stderr();
        let Some(status) = status else { panic!("omni did not exit\n--- stdout\n{stdout}\n--- stderr\n{stderr}") };
        assert!(!stderr.contains("panicked at"), "omni panicked:\n{stderr}");
        Output { code: status.code().or(status.signal().map(|signal| -signal)).unwrap(), stdout, stderr }
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) -> Output {
        self.child.kill().unwrap();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code, or minus the number of the signal that ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Fails the test, showing both streams, on any other exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    /// Fails the test unless stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_has(&self.stderr, text);
        self
    }

    /// All of stdout, as one value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Stdout, as one value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    /// `run_id`, from `--json`.
    #[track_caller]
    pub fn run_id(&self) -> String {
        self.json()["run_id"].text().to_owned()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}\n--- stderr\n{}", self.stderr))
    }
}

/// Signals a process that the test started.
pub fn signal(pid: u32, which: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), which).unwrap();
}

/// Whether a process still runs. One that has ended and was never reaped does not.
pub fn is_alive(pid: u32) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    state.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

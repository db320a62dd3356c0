//! The script's process, and the socket through which it reaches omni.

use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::python;
use super::running::RunningProgram;
use crate::config::shown;
use crate::fs::tree::is_executable;
use crate::process::Process;
use crate::runtime::family::{Family, Update};
use crate::types::problem::Problem;

pub const SOCKET_VARIABLE: &str = "OMNI_SOCKET";
pub const RUN_VARIABLE: &str = "OMNI_RUN_ID";

/// The system's limit on a socket's path is 104 bytes on macOS.
const LONGEST_ADDRESS: usize = 100;
const LONGEST_LINE: u64 = 64 << 20;
/// How much of what a script prints is kept as its answer.
const ANSWER_KEPT: usize = 1 << 20;
/// How long a script has to act on SIGTERM, and its pipes to close once it is gone.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

fn is_python(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "py")
}

pub fn check_script(file: &Path) -> Result<(), Problem> {
    let name = shown(file);
    if !file.is_file() {
        Err(Problem::new(format!("there is no file {name}")).fix("name a .py file, or any executable"))
    } else if !is_python(file) && !is_executable(file) {
        Err(Problem::new(format!("{name} is not executable")).fix(format!("run `chmod +x {name}`")))
    } else {
        Ok(())
    }
}

/// A private folder with the socket and a link to this binary. Dropping it removes it.
pub struct SocketFolder(PathBuf);

impl SocketFolder {
    /// Creates the folder inside the state folder, which every sandbox hides. Uses `/tmp` if that path is too long for
    /// a socket.
    pub fn open(family: &Family) -> Result<(Self, UnixListener)> {
        let mut folder = Self(family.journal.family_dir(family.id).join("line"));
        if folder.socket().as_os_str().len() > LONGEST_ADDRESS {
            // Use /tmp rather than TMPDIR: a sandbox has its own /tmp, but may be able to see TMPDIR.
            let private = fs::Permissions::from_mode(0o700);
            folder = Self(tempfile::Builder::new().prefix("omni-").permissions(private).tempdir_in("/tmp")?.keep());
        } else {
            // A killed process may have left the folder behind. Removing it is safe, since we hold the family's lock.
            _ = fs::remove_dir_all(&folder.0);
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder.0)?;
        }
        symlink(env::current_exe()?, folder.0.join("omni"))?;
        let listener = UnixListener::bind(folder.socket()).context("cannot open a socket for the program")?;
        Ok((folder, listener))
    }

    fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }
}

impl Drop for SocketFolder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

pub struct Script<'a> {
    pub family: &'a Family,
    pub file: &'a Path,
    pub args: &'a [String],
    pub input: Vec<u8>,
    pub socket_folder: &'a SocketFolder,
}

impl Script<'_> {
    /// Runs the script until it and its calls have ended, and returns its exit status and its output. None of its
    /// processes is left running.
    pub async fn run(&self, running: &RunningProgram) -> Result<(ExitStatus, String)> {
        let mut process = self.spawn().await?;
        let child = &mut process.child;
        let stdin = child.stdin.take();
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A script need not read its input.
                _ = stdin.write_all(&self.input).await;
            }
        };
        let mut answer = Vec::new();
        let status = {
            let relayed = self.relay(stdout, Some(&mut answer));
            let streams = async { tokio::join!(feed, relayed, self.relay(stderr, None)) };
            let mut streams = pin!(futures::future::maybe_done(streams));
            let mut life = pin!(wait_for_exit(process, running));
            let status = tokio::select! {
                status = &mut life => status,
                () = &mut streams => life.await,
            };
            _ = timeout(EXIT_GRACE, streams).await;
            status?
        };
        if answer.len() > ANSWER_KEPT {
            answer.truncate(ANSWER_KEPT);
            answer.extend(b"\n[the output was cut at 1 MiB]");
        }
        Ok((status, String::from_utf8_lossy(&answer).trim_end_matches('\n').to_owned()))
    }

    async fn spawn(&self) -> Result<Process> {
        let Family { workspace, journal, id, .. } = self.family;
        let file = workspace.join(self.file);
        check_script(&file)?;
        let mut command = Command::new(if is_python(&file) { Path::new("python3") } else { &file });
        command.args(is_python(&file).then_some(&file)).args(self.args).current_dir(workspace).env("PWD", workspace);
        command.env(SOCKET_VARIABLE, self.socket_folder.socket()).env(RUN_VARIABLE, id.to_string());
        command.env("OMNI_STATE_DIR", journal.dir()).env("PATH", python::first_in("PATH", &self.socket_folder.0)?);
        command.env("PYTHONPATH", python::search_path(journal.dir())?).env("PYTHONUNBUFFERED", "1");
        // The program's team already has its model. An `omni run` in the script would treat this variable as an
        // override.
        command.env_remove("OMNI_MODEL");
        Process::spawn(command).await.map_err(|error| {
            let fix = if is_python(&file) { "install python3" } else { "check the `#!` line that it begins with" };
            Problem::new(format!("cannot start {}: {error}", shown(&file))).fix(fix).into()
        })
    }

    async fn relay(&self, stream: Option<impl AsyncRead + Unpin>, mut answer: Option<&mut Vec<u8>>) {
        let Some(mut stream) = stream.map(BufReader::new) else { return };
        let mut line = Vec::new();
        while let Ok(1..) = (&mut stream).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
            self.family.show(Update::Printed { stderr: answer.is_none(), line: &line });
            if let Some(answer) = answer.as_mut().filter(|answer| answer.len() <= ANSWER_KEPT) {
                answer.extend(&line);
            }
            line.clear();
        }
    }
}

async fn wait_for_exit(mut process: Process, running: &RunningProgram) -> Result<ExitStatus> {
    let group = process.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the script has no id")?;
    let life = async {
        let status = process.child.wait().await?;
        // The script's background processes may still be about to make a call.
        let _waiting = running.script.wait();
        while running.has_live_calls() || (test_kill_process_group(group).is_ok() && !running.script.is_quiet()) {
            sleep(POLL).await;
        }
        io::Result::Ok(status)
    };
    let watched = async {
        tokio::select! {
            status = life => status,
            never = running.script.watch() => never,
        }
    };
    match running.context.run.unless_stopped(watched).await {
        Ok(status) => Ok(status?),
        Err(stopped) => {
            // Stop the script with a signal. If its call failed instead, it could catch the error and carry on.
            _ = kill_process_group(group, Signal::TERM);
            _ = timeout(EXIT_GRACE, process.child.wait()).await;
            Err(stopped.into())
        }
    }
}

//! Runs child processes, and makes sure that their descendants end with them.

mod reaper;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use self::reaper::with_spawn_lock;
use crate::fs::tree::is_out_of_descriptors;

/// How much of stdout, and of stderr, is kept.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// How long processes have between SIGTERM and SIGKILL.
const TIME_TO_END: Duration = Duration::from_secs(2);

/// A running program. Dropping it, or omni's own death, kills the program and all its descendants.
pub struct Process {
    pub child: tokio::process::Child,
    descendants: reaper::Watch,
}

impl Process {
    /// Starts the program in a session of its own, out of reach of the terminal, with its three streams piped.
    pub async fn spawn(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut watch = reaper::Watch::over(&mut command)?;
        let child = loop {
            match with_spawn_lock(|| command.spawn()) {
                Err(error) if is_out_of_descriptors(&error) => sleep(Duration::from_millis(fastrand::u64(5..50))).await,
                spawned => break spawned?,
            }
        };
        tracing::debug!(pid = child.id(), "program started");
        watch.started(child.id());
        Ok(Self { child, descendants: watch })
    }

    /// Sends SIGTERM to the program and its descendants so that they can clean up. Kills any that remain after
    /// [`TIME_TO_END`].
    pub async fn end(mut self) {
        let began = Instant::now();
        let mut is_alive = self.descendants.terminate();
        while is_alive && began.elapsed() < TIME_TO_END {
            sleep((began.elapsed() / 4).max(Duration::from_millis(1))).await;
            _ = self.child.try_wait();
            is_alive = self.descendants.any_alive();
        }
    }
}

pub struct Finished {
    /// `None` if the program timed out or was cancelled.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// The program's stdout followed by its stderr.
    pub fn output(mut self) -> String {
        if !self.stderr.is_empty() && !self.stdout.is_empty() && !self.stdout.ends_with('\n') {
            self.stdout.push('\n');
        }
        self.stdout + &self.stderr
    }
}

/// Describes how a program ended, as in "exit code 3" or "signal 9".
pub fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit code {code}"),
        None => format!("signal {}", status.signal().unwrap_or_default()),
    }
}

/// Runs a program until it exits, `limit` passes or `stop` is cancelled. What it left in the background is ended.
pub async fn run(command: Command, input: &[u8], limit: Duration, stop: &CancellationToken) -> io::Result<Finished> {
    let mut process = Process::spawn(command).await?;
    let stdin = process.child.stdin.take();
    let out = process.child.stdout.take();
    let err = process.child.stderr.take();
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let status = {
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program need not read its input.
                _ = stdin.write_all(input).await;
            }
        };
        let streams = async { tokio::join!(feed, collect(out, &mut stdout), collect(err, &mut stderr)) };
        let mut streams = pin!(futures::future::maybe_done(streams));
        let mut exit = pin!(async move {
            let status = stop.run_until_cancelled(timeout(limit, process.child.wait())).await.and_then(Result::ok);
            process.end().await;
            status.transpose()
        });
        let status = tokio::select! {
            status = &mut exit => status,
            () = &mut streams => exit.await,
        };
        // The pipes close when the last descendant dies. Limit the wait, in case one escaped being killed.
        _ = timeout(Duration::from_secs(2), streams).await;
        status?
    };
    Ok(Finished { status, stdout: text(stdout), stderr: text(stderr) })
}

async fn collect(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    _ = (&mut stream).take(MAX_OUTPUT_BYTES + 1).read_to_end(kept).await;
    _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

fn text(mut bytes: Vec<u8>) -> String {
    if bytes.len() as u64 > MAX_OUTPUT_BYTES {
        bytes.pop();
        bytes.extend(format!("\n[the output was cut at {} MiB]\n", MAX_OUTPUT_BYTES >> 20).bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

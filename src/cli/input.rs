//! Text that is piped in.

use std::io::{self, IsTerminal, Stdin};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::types::problem::Problem;
use crate::{config, ui};

/// How long stdin may be silent before omni says that it is waiting for input.
const PATIENCE: Duration = Duration::from_secs(2);

/// How to wait for stdin.
#[derive(Clone, Copy)]
pub struct Wait {
    /// The message to print, once, when stdin has been silent for a while.
    pub notice: &'static str,
    /// The time limit for all of the input to arrive.
    pub timeout: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[error("stdin did not end within --timeout ({}), so nothing ran", humantime::format_duration(*.0))]
pub struct TimedOut(Duration);

/// Reads all of stdin as text. Returns `None` if stdin is a terminal.
pub fn piped(most_bytes: usize, too_long: impl FnOnce() -> Problem, wait: Wait) -> Result<Option<String>> {
    let not_text = || Problem::new("what was piped in is not UTF-8 or UTF-16 text").fix("convert it, as with iconv");
    let bytes = piped_bytes(most_bytes, too_long, wait)?;
    Ok(bytes.map(|bytes| config::read_text(&bytes).ok_or_else(not_text)).transpose()?)
}

pub fn piped_bytes(most_bytes: usize, too_long: impl FnOnce() -> Problem, wait: Wait) -> Result<Option<Vec<u8>>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    let began = Instant::now();
    let mut notice = Some(wait.notice);
    let mut bytes = Vec::new();
    let mut chunk = vec![0; 64 << 10];
    loop {
        let left = wait.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        if !is_ready(&stdin, left.unwrap_or(PATIENCE).min(PATIENCE))? {
            if let Some(notice) = notice.take() {
                ui::note(notice);
            }
            match wait.timeout {
                Some(timeout) if began.elapsed() >= timeout => return Err(TimedOut(timeout).into()),
                _ => continue,
            }
        }
        match rustix::io::read(&stdin, &mut chunk) {
            Ok(0) => return Ok(Some(bytes)),
            Ok(length) => bytes.extend(&chunk[..length]),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Err(error) => return Err(error).context("cannot read stdin"),
        }
        if bytes.len() > most_bytes {
            return Err(too_long().into());
        }
    }
}

/// Waits until a read would not block, for at most `limit`.
fn is_ready(stdin: &Stdin, limit: Duration) -> Result<bool> {
    let limit = Timespec::try_from(limit)?;
    let ready = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(stdin, PollFlags::IN)], Some(&limit)));
    Ok(ready.context("cannot wait for stdin")? > 0)
}

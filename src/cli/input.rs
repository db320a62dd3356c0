//! Text that is piped in.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::problem::Problem;
use crate::{config, ui};

/// All of stdin, unless it is a terminal. `silent` is said if nothing has come after two seconds.
pub fn piped(most_bytes: usize, too_long: impl FnOnce() -> Problem, silent: &str) -> Result<Option<String>> {
    let not_text = || Problem::new("what was piped in is not UTF-8 or UTF-16 text").fix("convert it, as with iconv");
    let bytes = piped_bytes(most_bytes, too_long, silent)?;
    Ok(bytes.map(|bytes| config::read_text(&bytes).ok_or_else(not_text)).transpose()?)
}

pub fn piped_bytes(most_bytes: usize, too_long: impl FnOnce() -> Problem, silent: &str) -> Result<Option<Vec<u8>>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec { tv_sec: 2, tv_nsec: 0 })) == Ok(0) {
        ui::note(silent);
    }
    let mut bytes = Vec::new();
    stdin.take(most_bytes as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    if bytes.len() > most_bytes {
        return Err(too_long().into());
    }
    Ok(Some(bytes))
}

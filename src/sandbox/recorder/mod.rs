//! Records exactly what a sandboxed command changes.
//!
//! The kernel holds up each of its system calls that could change a file, and asks omni (seccomp user notification).
//! omni stores what the file holds, lets the call go on, and records the result once the command has done with the
//! file. This is bookkeeping for undo. What a command can reach is settled by the mounts alone.

mod caches;
mod filter;
mod finished;
mod keeper;
mod listener;
mod request;
mod scope;

use std::io;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use self::keeper::{FileRecorder, Job};
use self::listener::{Call, Connection, Listener, Stop};
use self::request::Request;
use self::scope::Scope;
use super::mounts::Mounts;
use crate::types::change::ChangeLog;
use crate::workspace::Workspace;

/// Dropping it ends the recording too. Any process that is left can then change no more files.
pub struct Recorder {
    stop: Stop,
    thread: JoinHandle<Vec<String>>,
}

impl Recorder {
    /// Records what `bubblewrap` and its descendants change under the writable `mounts`.
    pub(super) fn attach(
        bubblewrap: &mut Command,
        mounts: Mounts,
        workspace: Arc<Workspace>,
        log: Arc<dyn ChangeLog>,
    ) -> io::Result<Self> {
        let (connection, stop) = Connection::to(bubblewrap)?;
        let record = move || match connection.accept() {
            Some(listener) => record(&listener, &Scope::new(mounts, workspace), log),
            None => Vec::new(),
        };
        Ok(Self { stop, thread: thread::Builder::new().name("recorder".into()).spawn(record)? })
    }

    /// Call it when the command has ended. Blocks until all is recorded, and says what was refused or missed.
    pub fn finish(self) -> Vec<String> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|_| vec!["omni failed while it recorded the command's changes.".to_owned()])
    }

    /// Runs `bubblewrap`, through `run`, to see whether this system lets omni follow its calls.
    pub(super) fn try_out(bubblewrap: &mut Command, run: fn(&mut Command) -> io::Result<()>) -> io::Result<()> {
        let (connection, stop) = Connection::to(bubblewrap)?;
        let follow = move || {
            let Some(listener) = connection.accept() else { return Ok(()) };
            calls_of_command(&listener).try_for_each(|call| Request::of(&call).and_then(|_| listener.allow(&call)))
        };
        let follower = thread::Builder::new().spawn(follow)?;
        let ran = run(bubblewrap);
        drop(stop);
        follower.join().unwrap_or_else(|_| Err(io::Error::other("the recorder panicked"))).and(ran)
    }
}

/// This thread never waits for the journal, since a signal can interrupt a call that has not been picked up yet.
fn record(listener: &Listener, scope: &Scope, log: Arc<dyn ChangeLog>) -> Vec<String> {
    thread::scope(|threads| {
        let (jobs, queue) = mpsc::channel();
        let mut unstarted = Some((FileRecorder::new(listener, scope, log), queue));
        let mut keeper = None;
        let mut notes = Vec::new();
        for call in calls_of_command(listener) {
            let request = Request::of(&call).map_err(|error| format!("omni could not follow a change: {error}"));
            match request.and_then(|request| Ok((scope.paths_at_risk(&request)?, request))) {
                Ok((paths, _)) if paths.is_empty() => _ = listener.allow(&call),
                Ok((paths, request)) => {
                    keeper =
                        keeper.or_else(|| unstarted.take().map(|(it, queue)| threads.spawn(move || it.run(&queue))));
                    _ = jobs.send(Job { call, paths, only_mode: matches!(request, Request::SetMode(_)) });
                }
                // If the refusal fails, the process has died meanwhile, and there is nothing to report.
                Err(why) => notes.extend(listener.refuse(&call).is_ok().then(|| format!("{why}, so it was refused."))),
            }
        }
        drop(jobs);
        notes.extend(keeper.and_then(|keeper| keeper.join().ok()).unwrap_or_default());
        notes
    })
}

/// Yields the command's calls, and allows bubblewrap's own: those before the first mount, and those of the process that
/// mounts.
fn calls_of_command(listener: &Listener) -> impl Iterator<Item = Call> {
    let mut builder = None;
    std::iter::from_fn(|| listener.next()).filter(move |call| {
        builder = builder.or((call.number == libc::SYS_mount).then_some(call.thread));
        let is_bubblewraps = builder.is_none_or(|builder| builder == call.thread);
        if is_bubblewraps {
            _ = listener.allow(call);
        }
        !is_bubblewraps
    })
}

//! Stores files before a command changes them, and records each result as soon as the command is done with that file.
//!
//! If this waited for the command to end, what a person saved in the meantime would be taken for the command's work.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use super::finished::{AllowedCall, may_be_open_for_writing};
use super::listener::{Call, Listener};
use super::scope::Scope;
use crate::changes::HEARTBEAT;
use crate::fs::stat::FileStat;
use crate::types::change::{ChangeLog, Durability};

/// This many of a command's files are recorded and synced promptly. A command that changes more is a build or a bulk
/// edit, where speed matters more.
const FIRST_FILES: usize = 64;
const FIRST_WAIT: Duration = Duration::from_millis(1);
/// Longer than most temporary files live, so that those are never stored.
const LATER_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How many files are read before waiting for the journal, which holds them in memory until it has stored them.
const BATCH: usize = 64;

pub struct Job {
    pub call: Call,
    pub paths: Vec<String>,
    /// The call only sets a mode, so no contents are lost even if the file cannot be stored.
    pub only_mode: bool,
}

pub struct FileRecorder<'a> {
    listener: &'a Listener,
    scope: &'a Scope,
    log: Arc<dyn ChangeLog>,
    open: HashMap<String, Open>,
    /// How often each path has been recorded. One that changes again and again is recorded ever more rarely.
    recorded: HashMap<String, u32>,
    next_check: Option<Instant>,
    /// When it was last checked whether the open files are still being written.
    checked_at: SystemTime,
    syncs: Syncs,
    notes: Vec<String>,
}

struct Open {
    /// The last call that was allowed to change it.
    call: AllowedCall,
    check_at: Instant,
}

/// Limits syncs, which take milliseconds each. After the first `FIRST_FILES` they get at most a fifth of the time.
struct Syncs {
    count: usize,
    next_at: Instant,
    is_due: bool,
}

impl<'a> FileRecorder<'a> {
    pub fn new(listener: &'a Listener, scope: &'a Scope, log: Arc<dyn ChangeLog>) -> Self {
        let syncs = Syncs { count: 0, next_at: Instant::now(), is_due: false };
        Self {
            listener,
            scope,
            log,
            open: HashMap::new(),
            recorded: HashMap::new(),
            next_check: None,
            checked_at: SystemTime::now(),
            syncs,
            notes: vec![],
        }
    }

    /// Works until the channel closes. Returns notes on the changes that were refused or not recorded.
    pub fn run(mut self, jobs: &Receiver<Job>) -> Vec<String> {
        loop {
            let heartbeat = (!self.open.is_empty()).then(|| Instant::now() + self.until_heartbeat());
            let sync = self.syncs.is_due.then_some(self.syncs.next_at);
            let wake_at = [self.next_check, sync, heartbeat].into_iter().flatten().min();
            match jobs.recv_timeout(wake_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))) {
                Ok(job) => self.keep([job].into_iter().chain(jobs.try_iter()).collect()),
                Err(RecvTimeoutError::Timeout) if self.syncs.is_due => _ = self.store(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.note_if_still_writing();
            if self.next_check.is_some_and(|at| at <= Instant::now()) {
                self.record_finished();
            }
        }
        self.record(self.open.keys().cloned().collect());
        if self.syncs.is_due {
            _ = self.log.store(Durability::Synced);
        }
        self.notes
    }

    /// Stores the files that `jobs` will change, in one write to the journal, and then lets their calls go on.
    fn keep(&mut self, mut jobs: Vec<Job>) {
        let mut has_new_intents = false;
        jobs.retain(|job| match self.open_all(job) {
            Ok(opened_any) => {
                has_new_intents |= opened_any;
                true
            }
            Err(error) if job.only_mode && is_unreadable(&error) => true,
            Err(error) => {
                _ = self.listener.refuse(&job.call);
                self.notes.push(format!("A change was refused, as it could not be undone: {error:#}."));
                false
            }
        });
        // If the journal has failed, the family is halting.
        let began = Instant::now();
        let is_stored = !has_new_intents || self.store().is_ok();
        if began.elapsed() > HEARTBEAT {
            // Storing was slow, so add a heartbeat. Otherwise, after a crash, these calls' writes would look too late
            // to be the command's.
            self.log.begin(Vec::new());
        }
        for job in jobs {
            _ = if is_stored { self.listener.allow(&job.call) } else { self.listener.refuse(&job.call) };
        }
    }

    /// Stores the job's files and records their intents. Returns whether any intent was new.
    fn open_all(&mut self, job: &Job) -> anyhow::Result<bool> {
        let mut has_new_intents = false;
        for (index, batch) in job.paths.chunks(BATCH).enumerate() {
            if index > 0 {
                self.log.store(Durability::Committed)?;
            }
            let mut intents = Vec::new();
            let opened = batch.iter().try_for_each(|path| {
                intents.extend(self.scope.open_files().open(path, &self.log)?);
                self.watch(path, job.call);
                anyhow::Ok(())
            });
            self.syncs.is_due |= intents.iter().any(|intent| intent.before.is_some() && !intent.is_folder());
            if !intents.is_empty() {
                has_new_intents = true;
                self.log.begin(intents);
            }
            opened?;
        }
        Ok(has_new_intents)
    }

    fn watch(&mut self, path: &str, call: Call) {
        let wait = if self.recorded.len() + self.open.len() < FIRST_FILES { FIRST_WAIT } else { LATER_WAIT };
        let times = self.recorded.get(path).copied().unwrap_or(0);
        let check_at = Instant::now() + wait * (1 << times.min(16));
        self.open.insert(path.to_owned(), Open { call: AllowedCall::new(call), check_at });
        self.next_check = Some(self.next_check.map_or(check_at, |next| next.min(check_at)));
    }

    fn store(&mut self) -> anyhow::Result<()> {
        let began = Instant::now();
        let Syncs { count, next_at, is_due } = self.syncs;
        if !is_due || count >= FIRST_FILES && began < next_at {
            return self.log.store(Durability::Committed);
        }
        let stored = self.log.store(Durability::Synced);
        self.syncs = Syncs { count: count + 1, next_at: began + began.elapsed() * 5, is_due: false };
        stored
    }

    fn until_heartbeat(&self) -> Duration {
        self.checked_at.elapsed().map_or(Duration::ZERO, |passed| HEARTBEAT.saturating_sub(passed))
    }

    /// Records a heartbeat, which is an empty intent, if an open file is still changing. After a kill, heartbeats tell
    /// the command's last writes from what a person saved later.
    fn note_if_still_writing(&mut self) {
        if !self.until_heartbeat().is_zero() {
            return;
        }
        let since = std::mem::replace(&mut self.checked_at, SystemTime::now());
        let tree = self.scope.open_files().tree();
        let mut stats = self.open.keys().filter_map(|path| FileStat::at(&tree.host(path)));
        if stats.any(|stat| stat.settled_by(since).is_none()) {
            self.log.begin(Vec::new());
        }
    }

    fn record_finished(&mut self) {
        let now = Instant::now();
        let tree = self.scope.open_files().tree();
        let mut finished = Vec::new();
        for (path, open) in self.open.iter_mut().filter(|(_, open)| open.check_at <= now) {
            let age = open.call.age();
            if open.call.has_returned() && !may_be_open_for_writing(&tree.host(path)) {
                finished.push(path.clone());
            }
            open.check_at = now + (age / 2).clamp(FIRST_WAIT, LONGEST_WAIT);
        }
        self.record(finished);
        // Each check goes through all the open files, so check less often when there are many.
        let soonest = now + if self.open.len() < FIRST_FILES { Duration::ZERO } else { LATER_WAIT };
        self.next_check = self.open.values().map(|open| open.check_at.max(soonest)).min();
    }

    fn record(&mut self, mut paths: Vec<String>) {
        paths.sort_unstable();
        let missed = self.scope.open_files().close(&paths, &self.log, |path| self.scope.is_in_cache(path));
        self.notes.extend(missed.iter().map(|error| format!("A change is not recorded: {error:#}.")));
        let too_large = missed.iter().filter(|error| !is_unreadable(error));
        too_large.for_each(|error| {
            self.log.warn(&format!("a command changed a file, and omni cannot record how: {error:#}"))
        });
        for path in paths {
            self.open.remove(&path);
            *self.recorded.entry(path).or_default() += 1;
        }
    }
}

fn is_unreadable(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

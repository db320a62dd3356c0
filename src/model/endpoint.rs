//! Paces all the requests to one server: a cooldown that everyone waits out, and a width that adapts.

use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::error::{Cause, ModelError};
use super::{OnProgress, Progress};

/// A server that asks for a longer pause is out of service, as far as a run is concerned.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The cooldown when a server names none.
const USUAL_PAUSE: Duration = Duration::from_millis(500);

/// A narrowed endpoint is first widened after this many replies in a row, or after one and this long.
const CALM_REPLIES: usize = 8;
const CALM_TIME: Duration = Duration::from_secs(10);

pub struct Endpoint {
    pace: Mutex<Pace>,
    /// Held by the request that is next in line, so that they go in order and only one watches `freed`.
    line: tokio::sync::Mutex<()>,
    freed: Notify,
}

struct Pace {
    open: usize,
    /// How many requests may be open.
    width: usize,
    /// The width that the limit on open files allows.
    widest: usize,
    /// What the next widening adds. It doubles for as long as the server keeps up.
    stride: usize,
    /// The replies since the width last changed, and when it did.
    streak: usize,
    changed: Instant,
    closed_until: Instant,
    replies: u64,
    answered: bool,
}

impl Default for Endpoint {
    fn default() -> Self {
        // Half of the descriptors stay free for files, pipes and the journal.
        let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
        let widest = (files.unwrap_or(usize::MAX) / 2).saturating_sub(16).max(1);
        let now = Instant::now();
        let pace = Pace {
            open: 0,
            width: widest,
            widest,
            stride: 1,
            streak: 0,
            changed: now,
            closed_until: now,
            replies: 0,
            answered: false,
        };
        Self { pace: Mutex::new(pace), line: tokio::sync::Mutex::default(), freed: Notify::new() }
    }
}

/// Why a request cannot go yet.
enum Hold {
    Cooldown(Duration),
    Narrowed,
    Files,
}

impl Endpoint {
    pub async fn admit(&self, progress: OnProgress<'_>) -> Ticket<'_> {
        let hold = self.pace.lock().hold();
        match hold {
            Some(Hold::Cooldown(delay)) => progress(Progress::Waiting { why: "rate limited", delay: Some(delay) }),
            Some(Hold::Narrowed) => progress(Progress::Waiting { why: "rate limited", delay: None }),
            Some(Hold::Files) => progress(Progress::Waiting { why: "no connection is free", delay: None }),
            None => {}
        }
        let _next = self.line.lock().await;
        loop {
            let hold = self.pace.lock().enter();
            match hold {
                Some(Hold::Cooldown(delay)) => tokio::time::sleep(delay).await,
                Some(Hold::Narrowed | Hold::Files) => self.freed.notified().await,
                None => return Ticket(self),
            }
        }
    }

    /// How many whole replies it has given.
    pub fn replies(&self) -> u64 {
        self.pace.lock().replies
    }

    /// Whether a server has ever been found there.
    pub fn has_answered(&self) -> bool {
        self.pace.lock().answered
    }
}

/// One open request.
pub struct Ticket<'a>(&'a Endpoint);

impl Ticket<'_> {
    pub fn settle(self, error: Option<&ModelError>) {
        let mut pace = self.0.pace.lock();
        let cause = error.map(|error| error.cause);
        pace.answered |= !matches!(cause, Some(Cause::Unreachable | Cause::OutOfFiles));
        match cause {
            None => pace.widen(),
            Some(Cause::OutOfFiles) => pace.narrow(),
            Some(Cause::SlowDown) => {
                pace.narrow();
                let pause = error.and_then(|error| error.retry_after).unwrap_or(USUAL_PAUSE);
                if pause <= LONGEST_PAUSE {
                    pace.closed_until = pace.closed_until.max(Instant::now() + pause);
                }
            }
            Some(Cause::Unreachable | Cause::Other) => {}
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.pace.lock().open -= 1;
        self.0.freed.notify_one();
    }
}

impl Pace {
    fn hold(&self) -> Option<Hold> {
        match self.closed_until.saturating_duration_since(Instant::now()) {
            Duration::ZERO if self.open < self.width => None,
            Duration::ZERO if self.width < self.widest => Some(Hold::Narrowed),
            Duration::ZERO => Some(Hold::Files),
            delay => Some(Hold::Cooldown(delay)),
        }
    }

    fn enter(&mut self) -> Option<Hold> {
        let hold = self.hold();
        self.open += usize::from(hold.is_none());
        hold
    }

    /// The requests that are still open are what the server was willing to take. A lone one says nothing about that.
    fn narrow(&mut self) {
        if self.open > 1 {
            self.width = self.width.min(self.open - 1);
        }
        (self.stride, self.streak, self.changed) = (1, 0, Instant::now());
    }

    fn widen(&mut self) {
        self.replies += 1;
        self.streak += 1;
        let needed = if self.stride == 1 { self.width.max(CALM_REPLIES) } else { self.width };
        if self.width < self.widest && (self.streak >= needed || self.changed.elapsed() >= CALM_TIME) {
            self.width = self.width.saturating_add(self.stride).min(self.widest);
            (self.stride, self.streak, self.changed) = (self.stride.saturating_mul(2), 0, Instant::now());
        }
    }
}

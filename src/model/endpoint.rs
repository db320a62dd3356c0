//! Paces all the requests to one server, with a shared cooldown and a *width*: the number of requests that may be open
//! at once. The width narrows when the server is full, and widens again while it keeps up.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::error::{Cause, ModelError};
use super::request::{OnProgress, Progress};

/// A server that asks for a longer pause is out of service, as far as a run is concerned.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The cooldown when a server names none.
const USUAL_PAUSE: Duration = Duration::from_millis(500);

/// After narrowing, the width first grows after this many replies in a row, or at the first reply after `CALM_TIME`.
const CALM_REPLIES: usize = 8;
const CALM_TIME: Duration = Duration::from_secs(10);

/// Servers also refuse requests at random. One that gives no delay counts as full only after this many refusals among
/// requests numbered within `CROWD_REACH` of the latest. If one in twenty is refused at random, that happens by chance
/// once in 140 times.
const REFUSALS_WHEN_FULL: usize = 5;
const CROWD_REACH: u64 = 8;
/// How many refusals are remembered for the `REFUSALS_WHEN_FULL` test.
const REMEMBERED: usize = 64;

/// Once the stride has grown to this, the server counts as recovered and `full_at` is forgotten.
const RECOVERED_STRIDE: usize = 8;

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
    growth_step: usize,
    /// The replies since the width last changed, and when it did.
    streak: usize,
    changed: Instant,
    closed_until: Instant,
    /// How many requests have been admitted, and the numbers of the latest that were refused.
    sent: u64,
    refused: VecDeque<u64>,
    /// The width at which the server was last found full.
    full_at: Option<usize>,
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
            growth_step: 1,
            streak: 0,
            changed: now,
            closed_until: now,
            sent: 0,
            refused: VecDeque::new(),
            full_at: None,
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
            let entered = self.pace.lock().enter();
            match entered {
                Err(Hold::Cooldown(delay)) => tokio::time::sleep(delay).await,
                Err(Hold::Narrowed | Hold::Files) => self.freed.notified().await,
                Ok(number) => return Ticket { endpoint: self, number },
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
pub struct Ticket<'a> {
    endpoint: &'a Endpoint,
    number: u64,
}

impl Ticket<'_> {
    pub fn settle(self, error: Option<&ModelError>) {
        let mut pace = self.endpoint.pace.lock();
        let cause = error.map(|error| error.cause);
        pace.answered |= !matches!(cause, Some(Cause::Unreachable | Cause::OutOfFiles));
        match cause {
            None => pace.widen(),
            Some(Cause::OutOfFiles) => pace.narrow(),
            Some(Cause::SlowDown) => pace.refused(self.number, error.and_then(|error| error.retry_after)),
            Some(Cause::Unreachable | Cause::Other) => {}
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.endpoint.pace.lock().open -= 1;
        self.endpoint.freed.notify_one();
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

    /// Gives the request its number.
    fn enter(&mut self) -> Result<u64, Hold> {
        if let Some(hold) = self.hold() {
            return Err(hold);
        }
        self.open += 1;
        self.sent += 1;
        Ok(self.sent)
    }

    /// The server has told request `number` to slow down, and may have said for how long.
    fn refused(&mut self, number: u64, delay: Option<Duration>) {
        self.refused.push_front(number);
        self.refused.truncate(REMEMBERED);
        let crowd = self.refused.iter().filter(|other| other.abs_diff(number) <= CROWD_REACH).count();
        if delay.is_some() || crowd >= REFUSALS_WHEN_FULL {
            self.narrow();
            self.full_at = Some(self.width).filter(|width| *width < self.widest);
            let pause = delay.unwrap_or(USUAL_PAUSE);
            if pause <= LONGEST_PAUSE {
                self.closed_until = self.closed_until.max(Instant::now() + pause);
            }
        } else if self.full_at.is_some_and(|full_at| self.open > full_at - full_at / 4) {
            // Near the width where it was full, one refusal is enough. Chance cannot narrow it much below that.
            self.narrow();
        }
    }

    /// Narrows to the number of other open requests, which is what the server accepted. With no others, the width
    /// stays.
    fn narrow(&mut self) {
        if self.open > 1 {
            self.width = self.width.min(self.open - 1);
        }
        self.start_streak(1);
    }

    fn start_streak(&mut self, growth_step: usize) {
        self.growth_step = growth_step;
        self.streak = 0;
        self.changed = Instant::now();
    }

    fn widen(&mut self) {
        self.replies += 1;
        self.streak += 1;
        let needed = if self.growth_step == 1 { self.width.max(CALM_REPLIES) } else { self.width };
        if self.width < self.widest && (self.streak >= needed || self.changed.elapsed() >= CALM_TIME) {
            self.width = self.width.saturating_add(self.growth_step).min(self.widest);
            self.full_at = self.full_at.filter(|_| self.growth_step < RECOVERED_STRIDE);
            self.start_streak(self.growth_step.saturating_mul(2));
        }
    }
}

//! When to try a request again, and when to call it an outage.

use std::sync::Arc;
use std::time::Duration;

use super::endpoint::{Endpoint, LONGEST_PAUSE};
use super::error::{Cause, ErrorKind, ModelError};

/// The most retries in a row while the endpoint answers no request at all.
const RETRIES: u32 = 8;
/// The most retries while the endpoint answers other requests, which suggests that this one was only unlucky.
const RETRIES_WHILE_UP: u32 = 16;
/// Retries of an address where nothing has ever answered, which is more likely a mistake than an outage.
const RETRIES_UNHEARD: u32 = 3;

const LONGEST_BACKOFF: Duration = Duration::from_secs(20);

pub struct Retries {
    endpoint: Arc<Endpoint>,
    /// `max_retries`, which replaces the limits above.
    limit: Option<u32>,
    failures: u32,
    /// The failures since the endpoint's count of replies was `replies`.
    in_a_row: u32,
    replies: u64,
}

impl Retries {
    pub(super) fn new(endpoint: Arc<Endpoint>, limit: Option<u32>) -> Self {
        Self { replies: endpoint.replies(), endpoint, limit, failures: 0, in_a_row: 0 }
    }

    /// How long to wait before the next try. `None` means that there should be none.
    pub fn after(&mut self, error: &ModelError) -> Option<Duration> {
        let replies = self.endpoint.replies();
        if std::mem::replace(&mut self.replies, replies) != replies {
            self.in_a_row = 0;
        }
        self.failures += 1;
        self.in_a_row += 1;

        let allowed = match (error.cause, self.limit) {
            (Cause::OutOfFiles, _) => self.in_a_row <= RETRIES_WHILE_UP,
            (_, Some(limit)) => self.failures <= limit,
            (Cause::Unreachable, None) if !self.endpoint.has_answered() => self.failures <= RETRIES_UNHEARD,
            (Cause::SlowDown, None) => self.in_a_row <= RETRIES,
            (_, None) => self.in_a_row <= RETRIES && self.failures <= RETRIES_WHILE_UP,
        };
        let asked = error.retry_after.unwrap_or_default();
        (error.kind == ErrorKind::Transient && allowed && asked <= LONGEST_PAUSE).then(|| self.delay(error))
    }

    fn delay(&self, error: &ModelError) -> Duration {
        // Rate limits are mostly per minute, so without a `retry_after` the retries must span more than a minute. A
        // first refusal may be chance, and is retried quickly.
        let blind = error.cause == Cause::SlowDown && error.retry_after.is_none() && self.failures > 1;
        let first = Duration::from_millis(if blind { 1000 } else { 250 });
        let backoff = (first * (1 << (self.in_a_row - 1).min(10))).min(LONGEST_BACKOFF);
        let jitter = |delay: Duration, from: f64, to: f64| delay.mul_f64(from + fastrand::f64() * (to - from));
        match error.retry_after.filter(|asked| !asked.is_zero()) {
            Some(asked) => jitter(asked, 1.0, 1.1),
            None => jitter(backoff, 0.5, 1.0),
        }
    }
}

//! Stops all of a family's runs so that they can be resumed, and remembers why.

use std::sync::OnceLock;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::types::event::Pause;

#[derive(Default)]
pub struct Halt {
    token: CancellationToken,
    reason: OnceLock<Pause>,
    fault: Mutex<Option<anyhow::Error>>,
}

impl Halt {
    /// Cancelled once the family is to stop.
    pub fn token(&self) -> &CancellationToken {
        &self.token
    }

    pub fn interrupt(&self, why: Pause) {
        _ = self.reason.set(why);
        self.token.cancel();
    }

    /// Stops the family because of an error that no run caused.
    pub fn abort(&self, error: anyhow::Error) {
        self.note_fault(error);
        self.token.cancel();
    }

    /// Keeps `error` to be returned when driving ends, unless an earlier error is already kept.
    pub fn note_fault(&self, error: anyhow::Error) {
        self.fault.lock().get_or_insert(error);
    }

    pub fn reason(&self) -> Option<&Pause> {
        self.reason.get()
    }

    pub fn take_fault(&self) -> Option<anyhow::Error> {
        self.fault.lock().take()
    }
}

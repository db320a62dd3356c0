//! Lets tool calls wait for approval decisions.

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::activity::Waker;

#[derive(Default)]
pub struct ApprovalQueue {
    parked: Mutex<Vec<Waker>>,
    decided: Notify,
}

impl ApprovalQueue {
    /// Wakes every waiting call to check for its decision. They count as working at once, so the family cannot pause
    /// before they have run.
    pub fn wake(&self) {
        self.parked.lock().drain(..).for_each(Waker::wake);
        self.decided.notify_waiters();
    }

    /// Completes at the next [`Self::wake`], even if that happens before the future is first polled.
    pub fn next_decision(&self) -> Notified<'_> {
        self.decided.notified()
    }

    /// The calls that are waiting for a decision from another process. A call holds this lock from checking for its
    /// decision until it has parked, so that it cannot miss a wake-up.
    pub fn parked(&self) -> MutexGuard<'_, Vec<Waker>> {
        self.parked.lock()
    }
}

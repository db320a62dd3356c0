//! Where calls wait for decisions.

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
    /// Has every waiting call look again. They count as working from now, so the family cannot pause in between.
    pub fn wake(&self) {
        self.parked.lock().drain(..).for_each(Waker::wake);
        self.decided.notify_waiters();
    }

    /// Ends at the next [`Self::wake`], even if that comes before the future is first polled.
    pub fn next_decision(&self) -> Notified<'_> {
        self.decided.notified()
    }

    /// The calls that wait for a decision from outside. A call holds this while it looks for its decision, so that
    /// none can arrive between that look and its parking.
    pub fn parked(&self) -> MutexGuard<'_, Vec<Waker>> {
        self.parked.lock()
    }
}

//! Caps the children that work at once, and queues the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::activity::{Activity, ActivityState};

pub struct Governor(Mutex<Queue>);

struct Queue {
    cap: usize,
    live: usize,
    arrivals: u64,
    waiting: BTreeMap<(Reverse<Rank>, u64), oneshot::Sender<Slot>>,
}

/// A run's priority in the queue. Deeper runs go first, and then those that have begun, because finishing work that is
/// under way frees the most resources.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub depth: u32,
    pub begun: bool,
}

/// Permission for one child to work. Dropping it admits the next child in the queue.
pub struct Slot(Option<Arc<Governor>>);

impl Governor {
    pub fn new(cap: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Queue { cap, live: 0, arrivals: 0, waiting: BTreeMap::new() })))
    }

    pub fn cap(&self) -> usize {
        self.0.lock().cap
    }

    pub fn live(&self) -> usize {
        self.0.lock().live
    }

    /// Lowering the cap cancels nothing.
    pub fn set_cap(self: &Arc<Self>, cap: usize) {
        self.adjust(|queue| queue.cap = cap);
    }

    /// Joins the queue at once, so that children are admitted in the order in which they were started.
    pub fn enqueue(self: &Arc<Self>, rank: Rank) -> Ticket {
        let (sender, receiver) = oneshot::channel();
        self.adjust(|queue| {
            queue.arrivals += 1;
            queue.waiting.insert((Reverse(rank), queue.arrivals), sender);
        });
        Ticket(receiver)
    }

    fn adjust(self: &Arc<Self>, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.0.lock();
        change(&mut queue);
        while queue.live < queue.cap
            && let Some((_, next)) = queue.waiting.pop_first()
        {
            match next.send(Slot(Some(self.clone()))) {
                Ok(()) => queue.live += 1,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

/// A place in the queue.
pub struct Ticket(oneshot::Receiver<Slot>);

impl Ticket {
    pub async fn admitted(mut self, activity: &Activity) -> Slot {
        match self.0.try_recv() {
            Ok(slot) => slot,
            Err(_) => activity.idle(ActivityState::Waiting, self.0).await.unwrap_or(Slot(None)),
        }
    }
}

impl From<Slot> for Ticket {
    fn from(slot: Slot) -> Self {
        let (sender, receiver) = oneshot::channel();
        _ = sender.send(slot);
        Self(receiver)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(governor) = self.0.take() {
            governor.adjust(|queue| queue.live -= 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: Rank = Rank { depth: 1, begun: false };

    fn admitted(ticket: &mut Ticket) -> Option<Slot> {
        ticket.0.try_recv().ok()
    }

    #[test]
    fn deeper_runs_go_first_then_begun_ones_then_the_earliest() {
        let governor = Governor::new(1);
        let mut held = admitted(&mut governor.enqueue(NEW));
        let ranks = [NEW, NEW, Rank { begun: true, ..NEW }, Rank { depth: 2, ..NEW }];
        let mut tickets = ranks.map(|rank| governor.enqueue(rank));
        for next in [3, 2, 0, 1] {
            assert!(admitted(&mut tickets[next]).is_none(), "the cap was passed");
            drop(held);
            held = admitted(&mut tickets[next]);
            assert!(held.is_some(), "{next} was not next");
        }
    }

    #[test]
    fn a_run_that_stops_waiting_takes_no_slot_with_it() {
        let governor = Governor::new(1);
        let admitted_but_unused = governor.enqueue(NEW);
        drop(governor.enqueue(NEW));
        let mut last = governor.enqueue(NEW);
        drop(admitted_but_unused);
        drop(admitted(&mut last).unwrap());
        assert_eq!(governor.live(), 0);
    }

    #[test]
    fn a_lower_cap_cancels_nothing_and_a_higher_one_admits_at_once() {
        let governor = Governor::new(2);
        let [first, _second, mut third] = [NEW; 3].map(|rank| governor.enqueue(rank));
        governor.set_cap(1);
        assert_eq!(governor.live(), 2);
        drop(first);
        assert!(admitted(&mut third).is_none());
        governor.set_cap(2);
        assert!(admitted(&mut third).is_some());
    }
}

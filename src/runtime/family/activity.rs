//! Tracks whether work is in progress, so that timeouts count only working time and a family knows when to pause.
//!
//! Activities form a tree. One that has forks takes the state of its most active fork.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityState {
    Working,
    /// Waiting for something that this process will provide: a slot, a budget reservation, or the answer to a prompt.
    Waiting,
    /// Waiting for something from outside this process, such as `omni approve` or a resume.
    Parked,
}

pub struct Activity(Arc<Node>);

/// Lets another task mark an activity as working before the activity's own task is next polled.
pub struct Waker(Arc<Node>);

struct Node {
    parent: Option<Arc<Node>>,
    mode: watch::Sender<ActivityState>,
    /// How many forks are in each state. `None` once the activity has been dropped.
    forks: Mutex<Option<[usize; 3]>>,
}

impl Activity {
    pub fn root() -> Self {
        Self::under(None)
    }

    pub fn fork(&self) -> Self {
        self.0.count(None, Some(ActivityState::Working));
        Self::under(Some(self.0.clone()))
    }

    fn under(parent: Option<Arc<Node>>) -> Self {
        Self(Arc::new(Node {
            parent,
            mode: watch::Sender::new(ActivityState::Working),
            forks: Mutex::new(Some([0; 3])),
        }))
    }

    /// Has no effect on an activity that has forks.
    pub fn set(&self, mode: ActivityState) {
        self.0.set(mode);
    }

    pub async fn idle<T>(&self, mode: ActivityState, wait: impl Future<Output = T>) -> T {
        self.set(mode);
        let value = wait.await;
        self.set(ActivityState::Working);
        value
    }

    pub fn waker(&self) -> Waker {
        Waker(self.0.clone())
    }

    pub fn is_parked(&self) -> bool {
        *self.0.mode.borrow() == ActivityState::Parked
    }

    pub async fn parked(&self) {
        _ = self.0.mode.subscribe().wait_for(|mode| *mode == ActivityState::Parked).await;
    }

    /// Returns once the activity has spent `limit` in the working state. With no limit, it never returns.
    pub async fn worked_for(&self, limit: Option<Duration>) {
        let Some(mut left) = limit else { return std::future::pending().await };
        let mut mode = self.0.mode.subscribe();
        loop {
            _ = mode.wait_for(|mode| *mode == ActivityState::Working).await;
            let since = Instant::now();
            if timeout(left, mode.wait_for(|mode| *mode != ActivityState::Working)).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
        }
    }
}

impl Waker {
    pub fn wake(self) {
        self.0.set(ActivityState::Working);
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let mut forks = self.0.forks.lock();
        *forks = None;
        let mode = *self.0.mode.borrow();
        if let Some(parent) = &self.0.parent {
            parent.count(Some(mode), None);
        }
    }
}

// A node's lock is held while its parent's is taken, and never the other way round.
impl Node {
    fn set(&self, mode: ActivityState) {
        let forks = self.forks.lock();
        if *forks == Some([0; 3]) {
            self.publish(mode);
        }
    }

    fn count(&self, was: Option<ActivityState>, is: Option<ActivityState>) {
        let mut forks = self.forks.lock();
        let Some(forks) = forks.as_mut() else { return };
        was.into_iter().for_each(|mode| forks[mode as usize] -= 1);
        is.into_iter().for_each(|mode| forks[mode as usize] += 1);
        let liveliest = [ActivityState::Working, ActivityState::Waiting, ActivityState::Parked]
            .into_iter()
            .find(|mode| forks[*mode as usize] > 0);
        self.publish(liveliest.unwrap_or(ActivityState::Working));
    }

    fn publish(&self, mode: ActivityState) {
        let was = *self.mode.borrow();
        if was != mode {
            self.mode.send_replace(mode);
            if let Some(parent) = &self.parent {
                parent.count(Some(was), Some(mode));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_parked_only_while_all_of_its_work_is() {
        let root = Activity::root();
        let child = root.fork();
        let [asking, working] = [child.fork(), root.fork()];
        asking.set(ActivityState::Parked);
        assert!(child.is_parked() && !root.is_parked());
        working.set(ActivityState::Waiting);
        assert!(!root.is_parked());
        drop(working);
        assert!(root.is_parked());
        asking.waker().wake();
        assert!(!root.is_parked());
    }
}

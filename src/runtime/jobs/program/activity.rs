//! Judges whether a script is working or only waiting for omni, so that a family can tell when to pause.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::runtime::family::{Activity, ActivityState};

/// A script that waits for one call may be about to make others, from other threads or processes.
const GRACE: Duration = Duration::from_secs(1);
/// A script that has polled unfinished runs for this long is treated as waiting for them.
const POLLING: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct ScriptActivity {
    activity: Activity,
    observations: Mutex<Observations>,
}

struct Observations {
    waits: usize,
    progressed_at: Instant,
    /// The first and the latest time, since `progressed_at`, that the script polled an unfinished run.
    polled: Option<(Instant, Instant)>,
}

/// Marks the script as waiting for omni until this is dropped.
pub struct Wait<'a>(&'a ScriptActivity);

impl ScriptActivity {
    pub fn new(activity: Activity) -> Self {
        Self {
            activity,
            observations: Mutex::new(Observations { waits: 0, progressed_at: Instant::now(), polled: None }),
        }
    }

    /// The script has done something, or has been given something to act on.
    pub fn note_progress(&self) {
        let mut observations = self.observations.lock();
        observations.progressed_at = Instant::now();
        observations.polled = None;
        self.activity.set(ActivityState::Working);
    }

    pub fn wait(&self) -> Wait<'_> {
        self.note_progress();
        self.observations.lock().waits += 1;
        Wait(self)
    }

    pub fn polled(&self) {
        let now = Instant::now();
        self.observations.lock().polled.get_or_insert((now, now)).1 = now;
    }

    pub fn is_quiet(&self) -> bool {
        self.observations.lock().progressed_at.elapsed() >= GRACE
    }

    /// Parks the activity whenever the script appears to be only waiting. Never returns.
    pub async fn watch<T>(&self) -> T {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let observations = self.observations.lock();
            let is_polling = observations.polled.is_some_and(|(first, latest)| latest - first >= POLLING);
            if is_polling || (observations.waits > 0 && observations.progressed_at.elapsed() >= GRACE) {
                self.activity.set(ActivityState::Parked);
            }
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.observations.lock().waits -= 1;
        self.0.note_progress();
    }
}

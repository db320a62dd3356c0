//! Paces the looks of one who waits for another process to write to the journal.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_millis(50);

/// A short wait is seen to end at once, and a long one costs little.
#[derive(Default)]
pub struct Poll {
    waited: Duration,
}

impl Poll {
    pub async fn pause(&mut self) {
        let pause = (self.waited / 4).clamp(SHORTEST, LONGEST);
        self.waited += pause;
        tokio::time::sleep(pause).await;
    }
}

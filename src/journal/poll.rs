//! Paces polling while waiting for another process to write to the journal.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_millis(50);

/// The pause grows with the time waited, so a short wait ends promptly and a long one costs little.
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

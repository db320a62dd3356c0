//! The last lines that a server wrote to its standard error, which usually say what went wrong.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio_util::task::TaskTracker;

const KEPT_BYTES: usize = 2_000;
const KEPT_LINES: usize = 10;

#[derive(Default)]
pub struct Stderr {
    tail: Arc<Mutex<Vec<u8>>>,
    reader: TaskTracker,
}

impl Stderr {
    pub fn follow(&self, stream: Option<ChildStderr>) {
        let Some(mut stream) = stream else { return };
        let tail = self.tail.clone();
        self.reader.spawn(async move {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = stream.read(&mut chunk).await {
                let mut tail = tail.lock();
                tail.extend(&chunk[..count]);
                let excess = tail.len().saturating_sub(KEPT_BYTES);
                tail.drain(..excess);
            }
        });
    }

    pub fn append_to(&self, why: &str) -> String {
        let tail = String::from_utf8_lossy(&self.tail.lock()).into_owned();
        let lines: Vec<_> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        let why = why.trim_end_matches('.');
        match &lines[lines.len().saturating_sub(KEPT_LINES)..] {
            [] => format!("{why}."),
            last => format!("{why}. The end of its stderr:\n{}", last.join("\n")),
        }
    }

    /// Like [`Self::append_to`], for a server that has died. It first waits briefly for output still in the pipe.
    pub async fn append_after_exit(&self, why: &str) -> String {
        self.reader.close();
        _ = tokio::time::timeout(Duration::from_secs(1), self.reader.wait()).await;
        self.append_to(why)
    }
}

//! A family's handle for appending to the journal.

use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Context, Result};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::lock::Lock;
use super::write::{CommandId, Job, Stream, Write, WriteFailed, write_groups};
use super::{Journal, schema};
use crate::types::change::{Blobs, Durability};
use crate::types::event::Entry;
use crate::types::id::{Digest, RunId};

/// The right to append to one family.
pub struct Log {
    journal: Journal,
    writer: mpsc::Sender<Job>,
    stream: Arc<Stream>,
    _lock: Lock,
}

impl Journal {
    /// Opens a locked family for writing. `halt` is cancelled if a write fails.
    pub fn log(&self, family: RunId, lock: Lock, halt: CancellationToken) -> Result<Log> {
        if self.0.writer.get().is_none() {
            let connection = schema::connect(self.dir())?;
            let (writer, jobs) = mpsc::channel();
            let thread = std::thread::Builder::new().name("journal".into());
            let dir = self.dir().to_owned();
            thread.spawn(move || write_groups(connection, &dir, &jobs)).context("cannot start the journal's writer")?;
            _ = self.0.writer.set(writer);
        }
        let has_lost_events = self.has_lost_events(family)?;
        let stream = Arc::new(Stream { family, has_lost_events, failure: OnceLock::new(), halt });
        Ok(Log { journal: self.clone(), writer: self.0.writer.wait().clone(), stream, _lock: lock })
    }
}

impl Log {
    pub fn append(&self, entry: Entry) {
        self.send(Write::Event(entry));
    }

    /// Takes a command off the family's list, along with what has been appended for it.
    pub fn obeyed(&self, command: CommandId) {
        self.send(Write::Obeyed(command));
    }

    /// Waits until all that has been appended is stored.
    pub async fn flush(&self, durability: Durability) -> Result<(), WriteFailed> {
        let (done, stored) = oneshot::channel();
        self.send(Write::Barrier(durability, done));
        let stopped = stored.await.err().map(|_| WriteFailed("its writer has stopped".into()));
        self.stream.failure.get().cloned().or(stopped).map_or(Ok(()), Err)
    }

    /// Like [`Self::flush`], for a thread that may block.
    pub fn wait(&self, durability: Durability) -> Result<(), WriteFailed> {
        futures::executor::block_on(tokio::task::unconstrained(self.flush(durability)))
    }

    fn send(&self, write: Write) {
        // If the writer is gone, the next flush says so.
        _ = self.writer.send(Job { stream: self.stream.clone(), write });
    }
}

impl Blobs for Log {
    fn put(&self, bytes: Vec<u8>) -> Digest {
        let digest = Digest::of(&bytes);
        self.send(Write::Blob(digest, bytes));
        digest
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        self.journal.blob(self.stream.family, digest).or_else(|_| {
            // It may still be in the queue.
            self.wait(Durability::Committed)?;
            self.journal.blob(self.stream.family, digest)
        })
    }
}

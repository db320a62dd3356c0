//! One thread writes, and commits whatever has queued up as one group.
//!
//! A family's writes reach the disk in order and stop at the first failure, so what is stored is always a true prefix.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Context, Result};
use rusqlite::{Connection, TransactionBehavior, params};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{CommandId, Journal, Lock, contents, progress, schema};
use crate::change::{Blobs, Durability};
use crate::event::{Entry, Event};
use crate::id::{Digest, RunId};

const MOST_IN_A_GROUP: usize = 4096;

/// The right to append to one family.
pub struct Log {
    journal: Journal,
    writer: mpsc::Sender<Job>,
    stream: Arc<Stream>,
    _lock: Lock,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot write to the journal: {0}")]
pub struct WriteFailed(String);

struct Stream {
    family: RunId,
    /// Such a family must go on failing that check, so its progress is no longer noted.
    has_lost_events: bool,
    failure: OnceLock<WriteFailed>,
    /// Cancelled on a failure, so that nothing more is paid for or done unrecorded.
    halt: CancellationToken,
}

pub struct Job {
    stream: Arc<Stream>,
    write: Write,
}

enum Write {
    Event(Entry),
    Blob(Digest, Vec<u8>),
    Obeyed(CommandId),
    Barrier(Durability, oneshot::Sender<()>),
}

impl Journal {
    /// Opens a locked family for writing. `halt` is cancelled if a write fails.
    pub fn log(&self, family: RunId, lock: Lock, halt: CancellationToken) -> Result<Log> {
        if self.0.writer.get().is_none() {
            let (connection, (writer, jobs)) = (schema::connect(self.dir())?, mpsc::channel());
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

    /// The same, for a thread that may block.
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

fn write_groups(mut connection: Connection, dir: &Path, jobs: &mpsc::Receiver<Job>) {
    let (mut group, mut durability) = (Vec::new(), None);
    while let Ok(first) = jobs.recv() {
        group.push(first);
        group.extend(jobs.try_iter().take(MOST_IN_A_GROUP));
        if commit(&mut connection, &mut durability, &group).is_err() {
            // Keep all that can be kept: on a nearly full disk, that is replies already paid for.
            for job in &group {
                if let Err(error) = commit(&mut connection, &mut durability, std::slice::from_ref(job)) {
                    _ = job.stream.failure.set(WriteFailed(error.to_string()));
                    job.stream.halt.cancel();
                }
            }
        }
        for job in group.drain(..) {
            if let Write::Barrier(durability, done) = job.write {
                let Stream { family, has_lost_events, failure, .. } = &*job.stream;
                if durability == Durability::Synced && !has_lost_events && failure.get().is_none() {
                    // Without the note, only a later loss of the log would go unnoticed.
                    _ = progress::note(&connection, dir, *family);
                }
                _ = done.send(());
            }
        }
    }
}

fn commit(connection: &mut Connection, current: &mut Option<Durability>, group: &[Job]) -> Result<()> {
    let live = || group.iter().filter(|job| job.stream.failure.get().is_none());
    let synced = live().any(|job| matches!(job.write, Write::Barrier(Durability::Synced, _)));
    if !synced && live().all(|job| matches!(job.write, Write::Barrier(..))) {
        return Ok(());
    }
    let wanted = if synced { Durability::Synced } else { Durability::Committed };
    if *current != Some(wanted) {
        connection.pragma_update(None, "synchronous", if synced { "FULL" } else { "NORMAL" })?;
        *current = Some(wanted);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let written = transaction.total_changes();
    for Job { stream, write } in live() {
        match write {
            Write::Event(entry) => insert(&transaction, stream.family, entry)?,
            Write::Blob(digest, bytes) => contents::store(&transaction, stream.family, &digest.to_bytes(), bytes)?,
            Write::Obeyed(command) => execute(&transaction, "DELETE FROM commands WHERE id = ?", [command.0])?,
            Write::Barrier(..) => {}
        }
    }
    if synced && transaction.total_changes() == written {
        // An empty commit syncs nothing, and earlier groups are what must reach the disk.
        transaction.pragma_update(None, "application_id", i32::from_be_bytes(*b"omni"))?;
    }
    Ok(transaction.commit()?)
}

fn insert(db: &Connection, family: RunId, Entry { run, at, event }: &Entry) -> Result<()> {
    let body = serde_json::to_string(event)?;
    // Serde writes a variant's name first.
    let kind = body.split('"').nth(1);
    let sql = "INSERT INTO events (family, run, at, kind, body) VALUES (?, ?, ?, ?, ?)";
    execute(db, sql, params![family, run, at.cast_signed(), kind, body])?;
    let seq = db.last_insert_rowid();
    match event {
        Event::Started(start) => {
            if let Some(origin) = &start.origin {
                let workspace = origin.workspace.as_os_str().as_bytes();
                execute(db, "INSERT INTO families VALUES (?, ?, ?)", params![seq, run, workspace])?;
            }
            let sql = "INSERT INTO runs (id, family, chat, started) VALUES (?, ?, ?, ?)";
            execute(db, sql, params![run, family, start.chat, seq])
        }
        Event::Driven { workspace, .. } => {
            let sql = "UPDATE families SET workspace = ? WHERE id = ?";
            execute(db, sql, params![workspace.as_os_str().as_bytes(), family])
        }
        Event::Finished(_) => execute(db, "UPDATE runs SET finished = ? WHERE id = ?", params![seq, run]),
        Event::Merged | Event::Discarded => execute(db, "UPDATE runs SET merged = ? WHERE id = ?", params![seq, run]),
        Event::Reinstated => execute(db, "UPDATE runs SET merged = NULL WHERE id = ?", [run]),
        Event::Restarted { .. } => execute(db, "UPDATE runs SET finished = NULL, merged = NULL WHERE id = ?", [run]),
        Event::ApprovalRequested(approval) => {
            execute(db, "INSERT OR IGNORE INTO approvals VALUES (?, ?)", params![approval.id, run])
        }
        _ => Ok(()),
    }
}

fn execute(db: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

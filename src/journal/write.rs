//! One thread writes, and commits whatever has queued up as one group.
//!
//! A family's writes reach the disk in order and stop at the first failure, so what is stored is always a true prefix.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};

use anyhow::Result;
use rusqlite::{Connection, TransactionBehavior, params};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{pieces, progress};
use crate::types::change::Durability;
use crate::types::event::{Entry, Event};
use crate::types::id::{Digest, RunId};

const MOST_IN_A_GROUP: usize = 4096;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot write to the journal: {0}")]
pub struct WriteFailed(pub(super) String);

pub struct Stream {
    pub family: RunId,
    /// If set, progress is not noted, since a new note would hide that events were lost.
    pub has_lost_events: bool,
    pub failure: OnceLock<WriteFailed>,
    /// Cancelled on a failure, so that nothing more is paid for or done unrecorded.
    pub halt: CancellationToken,
}

pub struct Job {
    pub stream: Arc<Stream>,
    pub write: Write,
}

pub enum Write {
    Event(Entry),
    Blob(Digest, Vec<u8>),
    Obeyed(CommandId),
    Barrier(Durability, oneshot::Sender<()>),
}

pub fn write_groups(mut connection: Connection, dir: &Path, jobs: &mpsc::Receiver<Job>) {
    let mut group = Vec::new();
    let mut durability = None;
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
        tracing::trace!(writes = group.len(), is_synced = durability == Some(Durability::Synced), "committed");
        for job in group.drain(..) {
            if let Write::Barrier(durability, done) = job.write {
                let Stream { family, has_lost_events, failure, .. } = &*job.stream;
                if durability == Durability::Synced && !has_lost_events && failure.get().is_none() {
                    // A failure here is ignored: the note only serves to detect a later loss of the write-ahead log.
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
            Write::Blob(digest, bytes) => pieces::store(&transaction, stream.family, &digest.to_bytes(), bytes)?,
            Write::Obeyed(command) => execute(&transaction, "DELETE FROM commands WHERE id = ?", [command.0])?,
            Write::Barrier(..) => {}
        }
    }
    if synced && transaction.total_changes() == written {
        // An empty commit syncs nothing, so make a dummy write to force the earlier groups to disk.
        transaction.pragma_update(None, "application_id", i32::from_be_bytes(*b"omni"))?;
    }
    Ok(transaction.commit()?)
}

pub(super) fn insert(db: &Connection, family: RunId, Entry { run, at, event }: &Entry) -> Result<()> {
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

#[derive(Clone, Copy, Debug)]
pub struct CommandId(pub(super) i64);

//! The SQLite journal: the only state that omni has, and the only module that knows SQL.

mod activity;
mod commands;
mod contents;
mod folder;
mod lock;
mod log;
mod migrate;
mod pieces;
mod poll;
mod progress;
mod prune;
mod read;
mod rows;
mod schema;
mod states;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql};

pub use self::commands::Command;
use self::folder::{family_dir, private_folder};
pub use self::lock::Lock;
pub use self::log::Log;
pub use self::poll::Poll;
pub use self::read::Position;
use crate::types::id::{ApprovalId, RunId};

/// A handle on a state folder. Clones share their connections.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    connection: Mutex<Connection>,
    /// Started by the first [`Log`], so that commands which only read pay for no thread.
    writer: OnceLock<mpsc::Sender<write::Job>>,
}

impl Journal {
    pub fn open(dir: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            private_folder(dir)?;
            let dir = fs::canonicalize(dir)?;
            let connection = Mutex::new(schema::open(&dir)?);
            Ok(Self(Arc::new(Shared { dir, connection, writer: OnceLock::new() })))
        };
        open().with_context(|| format!("cannot use the state folder {}", dir.display()))
    }

    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// Where a family keeps its reports and large results. It may not exist yet.
    pub fn family_dir(&self, family: RunId) -> PathBuf {
        family_dir(self.dir(), family)
    }

    /// `None` if another holder has the family, in this process or any other.
    pub fn try_lock(&self, family: RunId) -> Result<Option<Lock>> {
        Lock::try_take(self.dir(), family)
    }

    /// Whether a process holds the family's lock.
    pub fn is_driven(&self, family: RunId) -> Result<bool> {
        Lock::is_held(self.dir(), family)
    }

    /// Moves what this process has written out of the write-ahead log, so that the database file alone holds it.
    pub fn checkpoint(&self) -> Result<()> {
        self.with(|db| {
            if self.0.writer.get().is_some() || db.total_changes() > 0 {
                // If another process is busy for longer than this, it does the rest when it ends.
                db.busy_timeout(Duration::from_secs(1))?;
                let done = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
                db.busy_timeout(schema::PATIENCE)?;
                done?;
            }
            Ok(())
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        work(&mut self.0.connection.lock())
            .with_context(|| format!("cannot use the journal in {}", self.dir().display()))
    }
}

macro_rules! stored_as_integer {
    ($($id:ty),*) => {$(
        impl ToSql for $id {
            fn to_sql(&self, place: Assign<'_>) -> rusqlite::Result<()> {
                self.bits().cast_signed().into_sql(place)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Ok(Self::from_bits(value.as_i64()?.cast_unsigned()))
            }
        }
    )*};
}

stored_as_integer!(RunId, ApprovalId);

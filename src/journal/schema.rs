//! Opens the database, and makes or migrates its tables if it must.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::folder::private_folder;
use super::lock::Lock;
use super::{migrate, pieces};
use crate::types::problem::Problem;

/// The version of these tables and of every type that they hold. A change that an older omni would misread raises it,
/// and brings a migration.
const FORMAT: u32 = 2;

const FILE: &str = "journal.db";

/// How long a write waits for another process's.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A CI job keeps the state folder in its checkout, where `git add -A` must not pick up conversations.
const IGNORED: &[u8] = b"/.gitignore\n/drivers.lock\n/families/\n/journal.db*\n";

/// `events` is the record, with the contents that it names. `runs`, `families` and `approvals` only index it.
const TABLES: &str = "
    CREATE TABLE events (seq INTEGER PRIMARY KEY, family INTEGER NOT NULL, run INTEGER NOT NULL, at INTEGER NOT NULL,
                         kind TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX events_by_run ON events (run);
    CREATE INDEX events_by_family ON events (family);
    CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, family INTEGER NOT NULL, body TEXT NOT NULL);

    CREATE TABLE runs (id INTEGER PRIMARY KEY, family INTEGER NOT NULL, chat INTEGER NOT NULL, started INTEGER NOT NULL,
                       finished INTEGER, merged INTEGER);
    CREATE INDEX runs_by_family ON runs (family, started);
    CREATE INDEX runs_by_chat ON runs (chat, started) WHERE chat != id;
    CREATE TABLE families (started INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE, workspace BLOB NOT NULL);
    CREATE INDEX families_by_workspace ON families (workspace);
    CREATE TABLE approvals (id INTEGER PRIMARY KEY, run INTEGER NOT NULL);
";

pub fn open(dir: &Path) -> Result<Connection> {
    let file = dir.join(FILE);
    if !file.exists() {
        // Closing any descriptor of a database drops SQLite's locks on it, so one that is in use is never opened here.
        _ = create_private(&file);
    }
    let had_log = dir.join(format!("{FILE}-wal")).exists();
    let mut connection = connect(dir)?;
    match format(&connection)? {
        0..FORMAT => bring_up_to_date(dir, &mut connection)?,
        FORMAT => {}
        newer => {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log)?;
            let cause = format!("a newer omni wrote it, in format {newer}; this one reads format {FORMAT}");
            return Err(Problem::new(cause).fix("upgrade omni, or set OMNI_STATE_DIR to another folder").into());
        }
    }
    keep_private(dir)?;
    Ok(connection)
}

pub fn connect(dir: &Path) -> Result<Connection> {
    let connection = Connection::open(dir.join(FILE))?;
    connection.busy_timeout(PATIENCE)?;
    // On macOS a plain sync stops at the drive's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn format(connection: &Connection) -> Result<u32> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn bring_up_to_date(dir: &Path, connection: &mut Connection) -> Result<()> {
    // SQLite does not wait for its turn to switch to WAL, so processes that start together take turns here.
    let _turn = Lock::for_setup(dir)?;
    let found = format(connection)?;
    if found == 0 {
        _ = create_private(&dir.join(".gitignore")).and_then(|mut file| file.write_all(IGNORED));
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")?;
    }
    let db = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match found {
        0 => db.execute_batch(&[TABLES, pieces::TABLES].concat())?,
        // The older omni would fail at its next write, and lose the record of what its run was doing.
        1 if Lock::is_any_held(dir)? => {
            let cause = "an older omni is running with it, and upgrading it now would break that run";
            let fix = "wait until that run ends or pauses, or set OMNI_STATE_DIR to another folder";
            return Err(Problem::new(cause).fix(fix).into());
        }
        1 => migrate::from_format_1(&db)?,
        _ => return Ok(()),
    }
    db.pragma_update(None, "user_version", FORMAT)?;
    Ok(db.commit()?)
}

/// Makes the journal's files private. The state folder itself may be one that the user chose, or a copy that lost its
/// modes, so its own mode is not relied on.
fn keep_private(dir: &Path) -> Result<()> {
    private_folder(&dir.join("families"))?;
    let parts = [("families", 0o700), (FILE, 0o600), ("journal.db-wal", 0o600), ("journal.db-shm", 0o600)];
    for (name, mode) in parts {
        let path = dir.join(name);
        if fs::metadata(&path).is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}

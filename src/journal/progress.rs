//! Notes, outside the database, how far a family had got before its latest effect.
//!
//! SQLite reads a database without its write-ahead log as a sound but older one. A resume from that would repeat
//! effects, so it first looks for the event that was noted here.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;

use super::folder::{family_dir, private_folder};
use crate::types::id::RunId;

/// Call it only once the events are synced, so that not even a power cut leaves the note ahead of them.
pub fn note(db: &Connection, dir: &Path, family: RunId) -> Result<()> {
    let sql = "SELECT printf('%20d %20d', seq, length(body)) FROM events WHERE family = ? ORDER BY seq DESC LIMIT 1";
    let latest: String = db.prepare_cached(sql)?.query_row([family], |row| row.get(0))?;
    private_folder(&family_dir(dir, family))?;
    // Every note has one length, so it replaces the last with no moment at which the file is empty.
    let mut file = File::options().write(true).create(true).truncate(false).mode(0o600).open(file(dir, family))?;
    Ok(file.write_all(latest.as_bytes())?)
}

pub fn file(dir: &Path, family: RunId) -> PathBuf {
    family_dir(dir, family).join("progress")
}

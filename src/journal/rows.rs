//! Turns the rows of a query into values.

use anyhow::Result;
use rusqlite::{Connection, Params, Row};

use crate::types::event::Entry;
use crate::types::id::RunId;

pub fn rows<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

pub fn entries_of(db: &Connection, run: RunId) -> Result<Vec<Entry>> {
    rows(db, "SELECT run, at, body FROM events WHERE run = ? ORDER BY seq", [run], |row| entry(row, 0))
}

/// Reads the columns `run`, `at` and `body`, from `first` on.
pub fn entry(row: &Row<'_>, first: usize) -> Result<Entry> {
    let mut body = serde_json::Deserializer::from_str(row.get_ref(first + 2)?.as_str()?);
    // A model's arguments were read under the usual limit on depth, and an event wraps them a few levels deeper.
    body.disable_recursion_limit();
    let event = serde::Deserialize::deserialize(&mut body)?;
    Ok(Entry { run: row.get(first)?, at: row.get::<_, i64>(first + 1)?.cast_unsigned(), event })
}

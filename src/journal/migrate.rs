//! Brings a journal of an earlier format up to date.

use anyhow::Result;
use rusqlite::Connection;

use super::pieces;

/// Format 1 kept contents whole, once for each family. Its events read as they are.
pub fn from_format_1(db: &Connection) -> Result<()> {
    db.execute_batch(pieces::TABLES)?;
    {
        let mut select = db.prepare("SELECT family, digest, bytes FROM blobs")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            pieces::store(db, row.get(0)?, row.get_ref(1)?.as_blob()?, row.get_ref(2)?.as_blob()?)?;
        }
    }
    Ok(db.execute_batch("DROP TABLE blobs")?)
}

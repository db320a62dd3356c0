//! Stores contents once for all families, cut into pieces that versions of a file can share.

use anyhow::Result;
use fastcdc::v2020::FastCDC;
use rusqlite::{Connection, OptionalExtension, params};

use crate::types::id::{Digest, RunId};

const SMALLEST_PIECE: usize = 2 << 10;

const USUAL_PIECE: usize = 8 << 10;

const LARGEST_PIECE: usize = 32 << 10;

/// A row of `pieces` holds bytes or, with `is_list`, the digests of other rows. `uses` says which families need a row.
pub const TABLES: &str = "
    CREATE TABLE pieces (digest BLOB PRIMARY KEY, is_list INTEGER NOT NULL, bytes BLOB NOT NULL);
    CREATE TABLE uses (family INTEGER NOT NULL, digest BLOB NOT NULL, PRIMARY KEY (family, digest)) WITHOUT ROWID;
";

pub fn store(db: &Connection, family: RunId, digest: &[u8], bytes: &[u8]) -> Result<()> {
    if bytes.len() <= LARGEST_PIECE {
        return store_row(db, family, digest, false, bytes);
    }
    if is_used_by(db, family, digest)? {
        return Ok(());
    }
    let mut list = Vec::new();
    for chunk in FastCDC::new(bytes, SMALLEST_PIECE, USUAL_PIECE, LARGEST_PIECE) {
        let piece = &bytes[chunk.offset..][..chunk.length];
        let digest = Digest::of(piece).to_bytes();
        store_row(db, family, &digest, false, piece)?;
        list.extend(digest);
    }
    store_row(db, family, digest, true, &list)
}

/// Deletes what no family uses.
pub fn collect_garbage(db: &Connection) -> Result<()> {
    Ok(db.execute_batch("DELETE FROM pieces WHERE digest NOT IN (SELECT digest FROM uses)")?)
}

fn store_row(db: &Connection, family: RunId, digest: &[u8], is_list: bool, bytes: &[u8]) -> Result<()> {
    if db.prepare_cached("INSERT OR IGNORE INTO uses VALUES (?, ?)")?.execute(params![family, digest])? == 0 {
        return Ok(());
    }
    // Overwrite a row that differs, since it was damaged after an earlier run stored it.
    let sql = "INSERT INTO pieces VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET is_list = ?2, bytes = ?3 WHERE is_list != ?2 OR bytes != ?3";
    db.prepare_cached(sql)?.execute(params![digest, is_list, bytes])?;
    Ok(())
}

fn is_used_by(db: &Connection, family: RunId, digest: &[u8]) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM uses WHERE family = ? AND digest = ?")?.exists(params![family, digest])?)
}

/// A missing row reads as empty. The caller notices when it checks the digest.
pub fn load(db: &mut Connection, family: RunId, digest: Digest) -> Result<Vec<u8>> {
    let db = db.transaction()?;
    let sql = "SELECT is_list, bytes FROM pieces JOIN uses USING (digest) WHERE family = ? AND digest = ?";
    let mut select = db.prepare_cached(sql)?;
    let mut row = |digest: &[u8]| -> Result<(bool, Vec<u8>)> {
        let found = select.query_row(params![family, digest], |row| Ok((row.get(0)?, row.get(1)?)));
        Ok(found.optional()?.unwrap_or_default())
    };
    let (is_list, first) = row(&digest.to_bytes())?;
    if !is_list {
        return Ok(first);
    }
    let mut bytes = Vec::new();
    for digest in first.chunks(size_of::<Digest>()) {
        bytes.extend(row(digest)?.1);
    }
    Ok(bytes)
}

//! Removes families.

use anyhow::{Context, Result};
use rusqlite::TransactionBehavior;

use super::lock::Lock;
use super::{Journal, pieces};
use crate::fs::tree::remove_folder;
use crate::types::event::Millis;
use crate::types::id::RunId;

impl Journal {
    /// The families that finished before `time`, newest first.
    pub fn finished_before(&self, time: Millis) -> Result<Vec<RunId>> {
        let sql = "SELECT f.id FROM families f JOIN runs r ON r.id = f.id JOIN events e ON e.seq = r.finished
                   WHERE e.at <= ? ORDER BY f.started DESC";
        self.column(sql, [time.cast_signed()])
    }

    /// The other families that go on with one of this family's conversations, and so need it.
    pub fn continuations(&self, family: RunId) -> Result<Vec<RunId>> {
        let sql = "SELECT DISTINCT later.family FROM runs r JOIN runs later
                   ON later.chat = r.chat AND later.chat != later.id AND later.started > r.started
                   WHERE r.family = ?1 AND later.family != ?1";
        self.column(sql, [family])
    }

    pub fn remove(&self, family: RunId, _held: &Lock) -> Result<()> {
        self.with(|db| {
            let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            db.execute("DELETE FROM approvals WHERE run IN (SELECT id FROM runs WHERE family = ?)", [family])?;
            db.execute("DELETE FROM families WHERE id = ?", [family])?;
            for table in ["events", "uses", "commands", "runs"] {
                db.execute(&format!("DELETE FROM {table} WHERE family = ?"), [family])?;
            }
            Ok(db.commit()?)
        })?;
        let dir = self.family_dir(family);
        remove_folder(&dir).with_context(|| format!("cannot remove {}", dir.display()))
    }

    /// Whether any run of a family had a worktree. It reads no event, so it answers for a damaged family too.
    pub fn had_worktrees(&self, family: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE family = ? AND kind = 'worktree_created' LIMIT 1";
        Ok(self.first::<bool>(sql, [family])?.is_some())
    }

    /// Gives the space of removed families back to the disk.
    pub fn shrink(&self) -> Result<()> {
        self.with(|db| {
            pieces::collect_garbage(db)?;
            Ok(db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
        })
    }
}

//! Reads the few kinds of event that say what a family did, and when.

use anyhow::Result;
use rusqlite::params;

use super::Journal;
use super::rows::{entry, rows};
use crate::types::event::{Entry, Event, Millis};
use crate::types::id::{CallId, Digest, RunId};

impl Journal {
    /// The events that change files, take changes back or make a worktree, oldest first.
    pub fn file_entries(&self, family: RunId) -> Result<Vec<Entry>> {
        let sql = "SELECT run, at, body FROM events
                   WHERE family = ? AND kind IN ('files_changed', 'undone', 'redone', 'worktree_created') ORDER BY seq";
        self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))
    }

    /// The large results and diffs that the family has stored for its agents to read, by name.
    pub fn stored_results(&self, family: RunId) -> Result<Vec<(String, Digest)>> {
        let sql = "SELECT run, at, body FROM events WHERE family = ? AND kind = 'result_stored' ORDER BY seq";
        let entries = self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))?;
        let stored = |entry: Entry| match entry.event {
            Event::ResultStored { name, contents } => Some((name, contents)),
            _ => None,
        };
        Ok(entries.into_iter().filter_map(stored).collect())
    }

    /// Visits each call that a run of the family has started, once, with the name of its tool.
    pub fn started_calls(&self, family: RunId, mut visit: impl FnMut(RunId, &str)) -> Result<()> {
        // A call belongs to the latest reply of its run.
        let sql = "SELECT run, at, body, calls FROM events JOIN (
                     SELECT (SELECT seq FROM events r WHERE r.run = c.run AND r.seq < c.seq AND r.kind = 'model_replied'
                             ORDER BY r.seq DESC LIMIT 1) AS reply,
                            json_group_array(c.body -> '$.call_started.call') AS calls
                     FROM events c WHERE family = ? AND kind = 'call_started' GROUP BY reply
                   ) ON seq = reply";
        self.with(|db| {
            rows(db, sql, [family], |row| {
                let Entry { run, event: Event::ModelReplied { reply, .. }, .. } = entry(row, 0)? else { return Ok(()) };
                let started: Vec<CallId> = serde_json::from_str(row.get_ref(3)?.as_str()?)?;
                let calls = reply.calls().enumerate().filter(|(index, _)| started.iter().any(|it| it.index == *index));
                calls.for_each(|(_, call)| visit(run, &call.name));
                Ok(())
            })
        })?;
        Ok(())
    }

    /// What the family has warned of since then, oldest first.
    pub fn warnings_since(&self, family: RunId, since: Millis) -> Result<Vec<String>> {
        let sql = "SELECT body ->> 'warned' FROM events WHERE family = ? AND kind = 'warned' AND at >= ? ORDER BY seq";
        self.column(sql, params![family, since.cast_signed()])
    }

    /// When a process last drove the family. Decisions, merges and the like are recorded after that too.
    pub fn last_driven_at(&self, family: RunId) -> Result<Millis> {
        let sql = "SELECT at FROM events WHERE family = ?1
                   AND (kind IN ('driven', 'paused', 'model_requested', 'model_replied') OR kind = 'finished' AND run = ?1)
                   ORDER BY seq DESC LIMIT 1";
        Ok(self.first::<i64>(sql, [family])?.unwrap_or_default().cast_unsigned())
    }
}

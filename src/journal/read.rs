//! Finds runs, and reads their events.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::types::FromSql;
use rusqlite::{Params, params};

use super::Journal;
use super::progress::file;
use super::rows::{entries_of, entry, rows};
use crate::state::RunState;
use crate::types::event::{Entry, Event};
use crate::types::finish::Finish;
use crate::types::id::{ApprovalId, Digest, RunId};
use crate::types::job::Start;

/// A place in the journal. Later entries have greater ones, and all are above 0.
pub type Position = i64;

impl Journal {
    pub fn entries(&self, run: RunId) -> Result<Vec<Entry>> {
        self.with(|db| entries_of(db, run))
    }

    pub fn start_of(&self, run: RunId) -> Result<Option<Arc<Start>>> {
        let sql = "SELECT run, at, body FROM events WHERE seq = (SELECT started FROM runs WHERE id = ?)";
        let found = self.with(|db| rows(db, sql, [run], |row| entry(row, 0)))?.pop();
        Ok(found.and_then(|entry| if let Event::Started(start) = entry.event { Some(start) } else { None }))
    }

    /// How a run ended, if it has, without reading the rest of it.
    pub fn finish_of(&self, run: RunId) -> Result<Option<Arc<Finish>>> {
        let sql = "SELECT run, at, body FROM events WHERE seq = (SELECT finished FROM runs WHERE id = ?)";
        let found = self.with(|db| rows(db, sql, [run], |row| entry(row, 0)))?.pop();
        Ok(found.and_then(|entry| if let Event::Finished(finish) = entry.event { Some(finish) } else { None }))
    }

    pub fn family_entries(&self, family: RunId) -> Result<Vec<Entry>> {
        let sql = "SELECT run, at, body FROM events WHERE family = ? ORDER BY seq";
        self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))
    }

    /// The next entries of a family, at most `most` of them.
    pub fn entries_after(&self, family: RunId, after: Position, most: u32) -> Result<Vec<(Position, Entry)>> {
        let sql = "SELECT seq, run, at, body FROM events WHERE family = ? AND seq > ? ORDER BY seq LIMIT ?";
        self.with(|db| rows(db, sql, params![family, after, most], |row| Ok((row.get(0)?, entry(row, 1)?))))
    }

    /// Visits every run of a family, parents first, as it was at one moment, and gives that moment.
    /// A finished run is only an outline: its start and its end, without what lay between.
    pub fn outline(&self, family: RunId, mut visit: impl FnMut(RunState)) -> Result<Position> {
        let sql = "SELECT r.id, s.at, s.body, r.id, f.at, f.body, r.finished IS NOT NULL, r.merged IS NOT NULL
                   FROM runs r JOIN events s ON s.seq = r.started LEFT JOIN events f ON f.seq = r.finished
                   WHERE r.family = ? ORDER BY r.started";
        self.with(|db| {
            let db = db.transaction()?;
            rows(&db, sql, [family], |row| {
                let entries =
                    if row.get(6)? { vec![entry(row, 0)?, entry(row, 3)?] } else { entries_of(&db, row.get(0)?)? };
                let mut state = RunState::fold(&entries).context("a run has no start")?;
                state.merged = row.get(7)?;
                visit(state);
                Ok(())
            })?;
            Ok(db.query_row("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get(0))?)
        })
    }

    /// The entries that record changes to files as made, in any tree, oldest first.
    pub fn change_entries(&self, family: RunId) -> Result<Vec<Entry>> {
        let sql = "SELECT run, at, body FROM events WHERE family = ?
                   AND kind IN ('files_changed', 'undone', 'redone', 'changes_accepted') ORDER BY seq";
        self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))
    }

    /// The entries that say which changes were begun, in which tree, and which of them were ended.
    pub fn intent_entries(&self, family: RunId) -> Result<Vec<Entry>> {
        let sql = "SELECT run, at, body FROM events WHERE family = ? AND kind IN
                   ('started', 'worktree_created', 'changes_intended', 'changes_begun', 'changes_dropped',
                    'files_changed', 'undone', 'redone') ORDER BY seq";
        self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))
    }

    /// Whether omni died while a program ran in this tree whose changes only a comparison would have shown.
    pub fn has_open_comparison(&self, family: RunId, tree: Option<RunId>) -> Result<bool> {
        let sql = "SELECT kind = 'comparison_begun' FROM events WHERE family = ?
                   AND kind IN ('comparison_begun', 'comparison_ended') AND body -> kind ->> 'tree' IS ?
                   ORDER BY seq DESC LIMIT 1";
        Ok(self.first(sql, params![family, tree.map(|run| run.to_string())])?.unwrap_or(false))
    }

    /// The mark of the workspace in which a family was last driven, if it had one.
    pub fn mark_of(&self, family: RunId) -> Result<Option<String>> {
        let sql = "SELECT run, at, body FROM events WHERE run = ? AND kind = 'driven' ORDER BY seq DESC LIMIT 1";
        let found = self.with(|db| rows(db, sql, [family], |row| entry(row, 0)))?.pop();
        Ok(found.and_then(|entry| if let Event::Driven { mark, .. } = entry.event { mark } else { None }))
    }

    pub fn has_family(&self, family: RunId) -> Result<bool> {
        Ok(self.first::<bool>("SELECT 1 FROM families WHERE id = ?", [family])?.is_some())
    }

    /// The families that keep these contents, newest first.
    pub fn families_with(&self, contents: Digest, workspace: &Path) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM families CROSS JOIN uses ON family = id
                   WHERE workspace = ? AND digest = ? ORDER BY started DESC";
        self.column(sql, params![workspace.as_os_str().as_bytes(), contents.to_bytes()])
    }

    pub fn family_of(&self, run: RunId) -> Result<RunId> {
        self.first("SELECT family FROM runs WHERE id = ?", [run])?.with_context(|| format!("there is no run {run}"))
    }

    /// Where a family was last driven.
    pub fn workspace_of(&self, family: RunId) -> Result<PathBuf> {
        let found: Option<Vec<u8>> = self.first("SELECT workspace FROM families WHERE id = ?", [family])?;
        Ok(OsString::from_vec(found.with_context(|| format!("there is no run {family}"))?).into())
    }

    /// Top-level runs, newest first: those of one workspace, or all.
    pub fn families(&self, workspace: Option<&Path>, most: u32) -> Result<Vec<RunId>> {
        match workspace {
            None => self.column("SELECT id FROM families ORDER BY started DESC LIMIT ?", [most]),
            Some(workspace) => self.column(
                "SELECT id FROM families WHERE workspace = ? ORDER BY started DESC LIMIT ?",
                params![workspace.as_os_str().as_bytes(), most],
            ),
        }
    }

    /// The newest top-level run of a workspace.
    pub fn last_in(&self, workspace: &Path) -> Result<Option<RunId>> {
        Ok(self.families(Some(workspace), 1)?.pop())
    }

    /// The unfinished families in which a person has been asked something, oldest first.
    pub fn families_that_asked(&self) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM families WHERE id IN
                   (SELECT family FROM approvals a CROSS JOIN runs r ON r.id = a.run WHERE finished IS NULL) ORDER BY started";
        self.column(sql, [])
    }

    /// The newest run of the conversation that `run` belongs to.
    pub fn latest_in_chat(&self, run: RunId) -> Result<RunId> {
        let chat: Option<RunId> = self.first("SELECT chat FROM runs WHERE id = ?", [run])?;
        let sql = "SELECT id FROM runs WHERE chat = ? AND chat != id ORDER BY started DESC LIMIT 1";
        Ok(self.first(sql, [chat])?.unwrap_or(run))
    }

    /// A few of the runs whose ids begin with `prefix`: enough to tell one from several.
    pub fn runs_like(&self, prefix: &str) -> Result<Vec<RunId>> {
        let Some(range) = id_range(prefix) else { return Ok(Vec::new()) };
        self.column("SELECT id FROM runs WHERE id BETWEEN ? AND ? LIMIT 5", range)
    }

    /// Like [`Self::runs_like`] for approvals, each with the run that asked.
    pub fn approvals_like(&self, prefix: &str) -> Result<Vec<(ApprovalId, RunId)>> {
        let Some(range) = id_range(prefix) else { return Ok(Vec::new()) };
        let sql = "SELECT id, run FROM approvals WHERE id BETWEEN ? AND ? LIMIT 5";
        self.with(|db| rows(db, sql, range, |row| Ok((row.get(0)?, row.get(1)?))))
    }

    pub(super) fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.with(|db| rows(db, sql, params, |row| Ok(row.get(0)?)))
    }

    pub(super) fn first<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.column(sql, params)?.into_iter().next())
    }
}

fn id_range(prefix: &str) -> Option<[RunId; 2]> {
    let least = format!("{prefix:0<16}").parse().ok()?;
    let greatest = format!("{prefix:f<16}").parse().ok()?;
    (!prefix.is_empty()).then_some([least, greatest])
}

impl Journal {
    /// Whether events of this family were stored once, and are not there now.
    pub fn has_lost_events(&self, family: RunId) -> Result<bool> {
        let noted = fs::read_to_string(file(self.dir(), family)).unwrap_or_default();
        let numbers: Vec<i64> = noted.split_whitespace().filter_map(|number| number.parse().ok()).collect();
        let [seq, length] = numbers[..] else { return Ok(false) };
        // A later event may have reused the lost one's `seq`, so the length is compared too.
        let sql = "SELECT 1 FROM events WHERE seq = ? AND length(body) = ? AND family = ?";
        Ok(self.first::<bool>(sql, params![seq, length, family])?.is_none())
    }
}

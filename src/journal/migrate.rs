//! Brings a journal of an earlier format up to date.

use anyhow::Result;
use rusqlite::Connection;

use super::rows::{entries_of, rows};
use super::{pieces, write};
use crate::state::RunState;
use crate::types::builtin::{FILE_TOOLS, starts_children};
use crate::types::event::{Entry, Event};
use crate::types::id::RunId;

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
    db.execute_batch("DROP TABLE blobs")?;
    open_comparisons(db)
}

/// Format 1 found what any program changed by comparing the tree, but did not record that a comparison had begun.
fn open_comparisons(db: &Connection) -> Result<()> {
    for run in rows(db, "SELECT id FROM runs WHERE finished IS NULL", [], |row| Ok(row.get(0)?))? {
        let Some(state) = state_of(db, run).filter(was_killed_in_a_program) else { continue };
        let family = state.start.family;
        let at = state.updated_at;
        let mut lineage = std::iter::successors(Some(state), |state| state_of(db, state.start.parent?));
        let tree = lineage.find(|state| state.worktree.is_some()).map(|owner| owner.id);
        write::insert(db, family, &Entry { run, at, event: Event::ComparisonBegun { tree } })?;
    }
    Ok(())
}

/// A damaged run must not keep the others from being upgraded.
fn state_of(db: &Connection, run: RunId) -> Option<RunState> {
    RunState::fold(&entries_of(db, run).ok()?)
}

fn was_killed_in_a_program(state: &RunState) -> bool {
    let Some(step) = state.open_step().filter(|_| state.requested.is_none() && state.pause.is_none()) else {
        return false;
    };
    let is_made_by_omni = |tool: &str| FILE_TOOLS.contains(&tool) || starts_children(tool);
    let mut open = step.reply.calls().zip(&step.calls).filter(|(_, ran)| ran.result.is_none()).peekable();
    // With no call open, it may have been `verify`.
    open.peek().is_none() || open.any(|(call, ran)| ran.started_at.is_some() && !is_made_by_omni(&call.name))
}

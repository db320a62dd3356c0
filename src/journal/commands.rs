//! What other processes ask of a family. Whoever holds its lock carries these out.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use super::rows::rows;
use super::write::CommandId;
use crate::types::event::Decision;
use crate::types::id::{ApprovalId, RunId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Each approval comes with the run that asked for it.
    Decide {
        approvals: Vec<(RunId, ApprovalId)>,
        decision: Decision,
    },
    Cancel {
        run: RunId,
    },
    Steer {
        run: RunId,
        text: String,
    },
}

impl Journal {
    pub fn leave_command(&self, family: RunId, command: &Command) -> Result<CommandId> {
        let body = serde_json::to_string(command)?;
        self.with(|db| {
            db.execute("INSERT INTO commands (family, body) VALUES (?, ?)", params![family, body])?;
            Ok(CommandId(db.last_insert_rowid()))
        })
    }

    pub fn commands(&self, family: RunId) -> Result<Vec<(CommandId, Command)>> {
        let sql = "SELECT id, body FROM commands WHERE family = ? ORDER BY id";
        self.with(|db| {
            rows(db, sql, [family], |row| {
                Ok((CommandId(row.get(0)?), serde_json::from_str(row.get_ref(1)?.as_str()?)?))
            })
        })
    }

    pub fn is_obeyed(&self, command: CommandId) -> Result<bool> {
        Ok(self.first::<i64>("SELECT id FROM commands WHERE id = ?", [command.0])?.is_none())
    }
}

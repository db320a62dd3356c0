//! Settles the file changes that were in flight when a family stopped.

use anyhow::Result;

use super::family::Family;
use crate::event::Event;
use crate::id::{CallId, RunId};
use crate::journal::Durability;
use crate::message::{Outcome, ToolResult};
use crate::tree::Tree;

pub async fn workspace(family: &Family, unfinished: &[RunId], _accept_changes: bool) -> Result<()> {
    let session = family.run(family.id)?.start.session;
    let version = |path: &str| match path.strip_prefix("/omni/") {
        Some(path) => {
            Tree::open(&family.journal.family_dir(session)).and_then(|tree| tree.version(path)).ok().flatten()
        }
        None => Tree::open(&family.workspace).and_then(|tree| tree.version(path)).ok().flatten(),
    };
    for id in unfinished {
        let run = family.run(*id)?;
        let Some(step) = run.state().open_step().cloned() else { continue };
        for (index, ran) in
            step.calls.iter().enumerate().filter(|(_, it)| it.result.is_none() && !it.intended.is_empty())
        {
            let call = CallId { step: step.number, index };
            let result = if ran.changed || ran.intended.iter().all(|change| version(&change.path) == change.after) {
                if !ran.changed {
                    run.record(Event::FilesChanged { tree: None, call: Some(call), changes: ran.intended.clone() });
                }
                ToolResult::success("Done.")
            } else if ran.intended.iter().all(|change| version(&change.path) == change.before) {
                continue;
            } else {
                ToolResult::new(
                    Outcome::Unknown,
                    "unknown_outcome: omni was stopped during this change. Read the file to check.",
                )
            };
            run.record(Event::CallFinished { call, result });
            run.flush(Durability::Committed).await?;
        }
    }
    Ok(())
}

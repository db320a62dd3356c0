//! Carries out the decisions, cancellations and messages that other processes have left in the journal.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::hooks::Hooks;
use crate::journal::Command;
use crate::runtime::family::{Family, Run};
use crate::runtime::workdir::{blocking_here, restore, worktree};
use crate::types::change::Durability;
use crate::types::event::{Event, Sender};
use crate::types::finish::End;

const HOOKS_AT_ONCE: usize = 16;

/// Carries out the pending commands, and returns how many there were.
pub async fn obey_commands(family: &Arc<Family>) -> Result<usize> {
    let commands = family.journal.commands(family.id)?;
    for (id, command) in &commands {
        // Keep each run's handle alive until the flush below. Otherwise the run could be reloaded without its new
        // events.
        let mut touched = Vec::new();
        let mut touch = |run| family.run(run).inspect(|run| touched.push(run.clone()));
        match command {
            Command::Decide { approvals, decision } => {
                let decision = Arc::new(decision.clone());
                for &(run, approval) in approvals {
                    touch(run)?.decide(approval, &decision);
                }
                family.approvals.wake();
            }
            Command::Cancel { run } => {
                let run = touch(*run)?;
                run.cancel();
                if !run.executing.load(Ordering::SeqCst) {
                    family.log().flush(Durability::Committed).await?;
                    end_orphans(family).await?;
                }
            }
            Command::Steer { run, text } => {
                let message = Event::MessageAdded { text: text.as_str().into(), from: Sender::Person };
                touch(*run)?.record_if(|state| state.finish.is_none().then_some(message));
            }
        }
        family.log().obeyed(*id);
        family.log().flush(Durability::Synced).await?;
    }
    Ok(commands.len())
}

/// Ends the runs that nothing will drive again: those that were cancelled, or lie below one that has ended.
pub async fn end_orphans(family: &Arc<Family>) -> Result<()> {
    let orphans = family.journal.family_state(family.id, |_| false)?.orphans();
    let mut orphans = orphans.into_iter().map(|id| family.run(id)).collect::<Result<Vec<_>>>()?;
    orphans.retain(|run| !run.executing.load(Ordering::SeqCst));
    if !orphans.is_empty() {
        let ids = HashSet::<_>::from_iter(orphans.iter().map(|run| run.id));
        blocking_here(|| restore::settle(family, |run| ids.contains(&run)))?;
    }
    orphans.iter().for_each(|run| run.finish(End::Cancelled, worktree::abandon(family, run)));
    family.log().flush(Durability::Committed).await?;
    stream::iter(orphans).for_each_concurrent(HOOKS_AT_ONCE, |run| report_end(family, run)).await;
    Ok(family.log().flush(Durability::Committed).await?)
}

async fn report_end(family: &Arc<Family>, run: Arc<Run>) {
    let folder = run.state().receipt().map_or(&family.workspace, |receipt| &receipt.path).clone();
    match family.team(run.start.team) {
        Ok(team) => Hooks { family, run: &run, team: &team, folder: &folder, workdir: None }.run_end().await,
        Err(error) => family.warn(&format!("if the team has a run_end hook, it did not run: {error:#}")),
    }
}

//! Makes a stored family ready to go on.

use std::sync::Arc;

use anyhow::Result;

use super::launch::Launch;
use super::prices::check_prices;
use crate::journal::Journal;
use crate::runtime::execution::restart_after;
use crate::runtime::family::{Family, Settings, Update};
use crate::runtime::jobs::Jobs;
use crate::runtime::jobs::program::review_results;
use crate::runtime::tools::registry::listable_tools;
use crate::runtime::workdir::restore::{self, Resumption};
use crate::state::RunState;
use crate::types::finish::End;
use crate::types::id::RunId;
use crate::types::job::Job;
use crate::types::problem::Problem;

/// `run` may be any run of the family.
pub fn resume(journal: &Journal, jobs: Arc<Jobs>, run: RunId, how: &Resumption, settings: Settings) -> Result<Launch> {
    let id = journal.family_of(run)?;
    let lock = journal.try_lock(id)?.ok_or_else(|| already_driven(id))?;
    if journal.has_lost_events(id)? {
        return Err(lost_events(id).into());
    }
    let workspace = how.workspace.clone().map_or_else(|| journal.workspace_of(id), Ok)?;
    let family = Family::open(journal, id, lock, workspace, settings, listable_tools())?;
    let root = family.run(id)?;
    let mut has_gaps = false;
    let stored = journal.family_state(id, |state| {
        has_gaps |= state.start.parent == Some(id) && state.finish.is_some() && state.response().is_none();
        false
    })?;
    if !has_work_left(&stored.root().state, has_gaps) {
        return Ok(Launch::ended(family, root));
    }

    if !family.workspace.is_dir() {
        let cause = format!("the run's workspace, {}, is not here", family.workspace.display());
        return Err(Problem::new(cause).fix("say where it is now with -C").into());
    }
    let team = family.team(root.start.team)?;
    let new_limits = family.settings.budget.clone();
    if let Some(role) = root.start.request.job.role() {
        check_prices(&team.config, role, &new_limits)?;
        for agent in team.config.reachable(role) {
            family.models.get(&agent.model, agent.reasoning_effort)?;
        }
    }
    restore::workspace(&family, &Vec::from_iter(stored.unfinished().map(|state| state.id)), how)?;
    if matches!(root.start.request.job, Job::Program { .. }) {
        review_results(&family, how.accept_changes)?;
    }

    family.budget.restore(stored.ledger.clone());
    // For a root that has ended, `stored` has only its start and its end, and so lacks limits that were set in between.
    family.budget.limit(&root.state().budget);
    family.show(Update::Spent(stored.root().totals.usage));
    family.show(Update::Attached(&root.state()));
    if let Some(finish) = &stored.root().state.finish {
        root.record(restart_after(finish.end.clone()));
    }
    if !new_limits.is_empty() {
        family.set_budget(new_limits)?;
    }
    Ok(Launch::ready(family, root, team, jobs, true))
}

/// A program that failed runs again, and a map tries its missing items again.
/// `has_gaps` says that one of the root's children ended without a result.
fn has_work_left(root: &RunState, has_gaps: bool) -> bool {
    match (&root.start.request.job, root.finish.as_ref().map(|finish| &finish.end)) {
        (_, None) | (Job::Program { .. }, Some(End::Failed(_))) => true,
        (Job::Map(_), Some(end)) => *end != End::Cancelled && has_gaps,
        _ => false,
    }
}

fn already_driven(id: RunId) -> Problem {
    let fix = format!("follow it with `omni wait {id}`, or stop it with `omni cancel {id}`", id = id.short());
    Problem::new(format!("another process is already driving run {}", id.short())).fix(fix)
}

fn lost_events(id: RunId) -> Problem {
    let cause = format!("the journal has lost the latest steps of run {}, so a resume would repeat them", id.short());
    Problem::new(cause).fix("copy the state folder again, with its journal.db-wal whole, or start a new run")
}

//! Checks and records a new family.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::launch::Launch;
use super::prices::check_prices;
use crate::config::Team;
use crate::journal::Journal;
use crate::runtime::execution::start_of;
use crate::runtime::family::{Family, Settings};
use crate::runtime::jobs::Jobs;
use crate::runtime::tools::registry::listable_tools;
use crate::state::RunState;
use crate::types::change::Blobs;
use crate::types::id::RunId;
use crate::types::job::{Job, Origin, Request, Start};
use crate::types::usage::Budget;

/// What every new run needs beside its work.
pub struct NewRun {
    /// The caller must have checked that the team is trusted.
    pub team: Team,
    /// A canonical path, with links resolved.
    pub workspace: PathBuf,
    pub settings: Settings,
}

impl NewRun {
    /// The team's limits, with those of the settings laid over them.
    pub(super) fn budget(&self) -> Budget {
        let mut budget = self.team.budget.clone();
        budget.extend(&self.settings.budget);
        budget
    }
}

/// `attachment` is what the request names by digest: a map's items, or a program's input.
pub fn start(
    journal: &Journal,
    jobs: Arc<Jobs>,
    new: NewRun,
    mut request: Request,
    attachment: Option<Vec<u8>>,
) -> Result<Launch> {
    let budget = new.budget();
    let NewRun { team, workspace, settings } = new;
    if let Some(role) = request.job.role() {
        team.check_reachable(role)?;
        check_prices(&team, role, &budget)?;
    }
    request.options.jobs = settings.jobs;

    let id = RunId::random();
    let lock = journal.try_lock(id)?.context("cannot lock the new run")?;
    let family = Family::open(journal, id, lock, workspace, settings, listable_tools())?;
    let team = family.record_team(team)?;
    if let Some(bytes) = attachment {
        family.log().put(bytes);
    }
    family.budget.limit(&budget);
    let origin = Some(Origin { workspace: family.workspace.clone(), budget });
    let root = family.begin(id, Start { origin, ..start_of(&family, id, None, None, &team, request)? })?;
    Ok(Launch::ready(family, root, team, jobs, false))
}

/// Removes a run that failed before its agent began, for example over a bad worktree name, so that `last` does not
/// refer to it.
pub fn forget_if_refused(journal: &Journal, id: RunId) -> Result<()> {
    let is_agent = |run: &RunState| matches!(run.start.request.job, Job::Agent { .. });
    let was_refused =
        |run: RunState| is_agent(&run) && run.finish.is_some() && run.setup.is_none() && run.worktree.is_none();
    if journal.state(id)?.is_some_and(was_refused)
        && let Some(lock) = journal.try_lock(id)?
    {
        journal.remove(id, &lock)?;
    }
    Ok(())
}

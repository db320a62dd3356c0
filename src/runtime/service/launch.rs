//! Starts or resumes a family, and drives it until it ends or pauses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, interval_at};

use crate::config::Team;
use crate::fs::tree::mark;
use crate::journal::Journal;
use crate::model;
use crate::runtime::execution::{RunContext, child};
use crate::runtime::family::{Activity, Family, LoadedTeam, Run, Settings, Update};
use crate::runtime::workdir::{WorkDir, restore};
use crate::types::change::{Blobs, Durability};
use crate::types::event::{Event, Pause};
use crate::types::finish::End;
use crate::types::id::RunId;
use crate::types::job::{Job, Origin, Request, Role, Start};
use crate::types::problem::Problem;
use crate::types::usage::{Budget, Meter, Shortfall, Usage};

const COMMAND_POLL: Duration = Duration::from_millis(100);

/// A family that is recorded and locked, and ready to be driven.
pub struct Launch {
    family: Arc<Family>,
    root: Arc<Run>,
    /// `None` when there is nothing left to do.
    loaded: Option<Arc<LoadedTeam>>,
    resumed: bool,
}

#[derive(Default)]
pub struct Resumption {
    /// Where the workspace is now, if it has moved.
    pub workspace: Option<PathBuf>,
    pub accept_changes: bool,
    /// Treat the workspace as a fresh clone, although it is the one that the family worked in.
    pub restore: bool,
}

impl Launch {
    /// `attachment` is what the request names by digest: a map's items.
    pub fn new(
        journal: &Journal,
        team: Team,
        workspace: PathBuf,
        mut request: Request,
        attachment: Option<Vec<u8>>,
        settings: Settings,
    ) -> Result<Self> {
        let mut budget = team.budget.clone();
        budget.extend(&settings.budget);
        check_prices(&team, role_of(&request.job), &budget)?;
        request.options.jobs = settings.jobs;

        let id = RunId::random();
        let family = Family::open(journal, id, lock(journal, id)?, workspace, settings)?;
        let loaded = family.record_team(team)?;
        if let Some(bytes) = attachment {
            family.log().put(bytes);
        }
        family.budget.limit(&budget);
        let origin = Some(Origin { workspace: family.workspace.clone(), budget });
        let root = family.begin(id, Start { origin, ..child::start_of(&family, id, None, None, &loaded, request)? })?;
        Ok(Self::ready(family, root, loaded, false))
    }

    /// `id` may be any run of the family.
    pub async fn resume(journal: &Journal, id: RunId, how: Resumption, settings: Settings) -> Result<Self> {
        let id = journal.family_of(id)?;
        let lock = lock(journal, id)?;
        if journal.has_lost_events(id)? {
            return Err(lost_events(id).into());
        }
        let workspace = how.workspace.clone().map_or_else(|| journal.workspace_of(id), Ok)?;
        let family = Family::open(journal, id, lock, workspace, settings)?;
        let root = family.run(id)?;

        let mut spent = Usage::default();
        let mut unfinished = Vec::new();
        let mut gaps = false;
        journal.outline(id, |state| {
            family.budget.count(&state);
            spent += state.usage;
            match &state.finish {
                Some(finish) => gaps |= state.start.parent == Some(id) && !matches!(finish.end, End::Succeeded { .. }),
                None => unfinished.push(state.id),
            }
        })?;
        // A finished root's outline leaves out the limits that were set along the way.
        family.budget.limit(&root.state().budget);
        let ended = root.state().finish.as_ref().map(|finish| finish.end.clone());
        let goes_on = match (&root.start.request.job, &ended) {
            (_, None) | (Job::Program { .. }, Some(End::Failed(_))) => true,
            (Job::Map(_), Some(end)) => gaps && *end != End::Cancelled,
            _ => false,
        };
        if !goes_on {
            return Ok(Self { family: Arc::new(family), root, loaded: None, resumed: true });
        }

        if !family.workspace.is_dir() {
            let cause = format!("the run's workspace, {}, is not here", family.workspace.display());
            return Err(Problem::new(cause).fix("say where it is now with -C").into());
        }
        let loaded = family.loaded(root.start.team)?;
        let raised = family.settings.budget.clone();
        check_prices(&loaded.team, role_of(&root.start.request.job), &raised)?;
        for agent in role_of(&root.start.request.job).iter().flat_map(|role| loaded.team.reachable(role)) {
            family.models.get(&agent.model, agent.reasoning_effort)?;
        }
        restore::workspace(&family, &unfinished, &how)?;
        if matches!(root.start.request.job, Job::Program { .. }) {
            crate::runtime::jobs::review_results(&family, how.accept_changes)?;
        }

        family.show(Update::Spent(spent));
        family.show(Update::Attached(&root.state()));
        if let Some(end) = ended {
            root.record(child::restart_after(end));
        }
        if !raised.is_empty() {
            family.set_budget(&root, raised);
        }
        Ok(Self::ready(family, root, loaded, true))
    }

    fn ready(family: Family, root: Arc<Run>, loaded: Arc<LoadedTeam>, resumed: bool) -> Self {
        root.record(Event::Driven { workspace: family.workspace.clone(), mark: mark::read_or_make(&family.workspace) });
        let request = &root.start.request;
        let default = if matches!(request.job, Job::Agent { .. }) { 15 } else { 3 };
        let cap = family.settings.jobs.or(request.options.jobs).or(loaded.team.max_live_agents);
        family.governor.set_cap(cap.unwrap_or(default));
        Self { family: Arc::new(family), root, loaded: Some(loaded), resumed }
    }

    pub fn family(&self) -> &Arc<Family> {
        &self.family
    }

    /// Whether the family had already ended, so that driving it does nothing.
    pub fn is_over(&self) -> bool {
        self.loaded.is_none()
    }

    /// Waits until other processes can see the family.
    pub async fn stored(&self) -> Result<()> {
        self.root.flush(Durability::Committed).await
    }

    /// The lock is free again once this returns and every handle on the [`Family`] is dropped.
    pub async fn drive(self) -> Result<()> {
        let Self { family, root, loaded, resumed } = self;
        let Some(loaded) = loaded else { return Ok(()) };
        if resumed {
            family.obey_commands().await?;
        }
        let workdir = WorkDir::of_family(&family, &root, &loaded)?;
        let activity = Arc::new(Activity::root());
        let context = RunContext::new(family.clone(), root.clone(), loaded, workdir, activity.clone(), None);
        tokio::select! {
            () = context.execute(None) => {}
            () = supervise(&family, &activity) => {}
        }
        family.close_teams().await;
        let why = family.paused_by.get().cloned().unwrap_or(Pause::Signal);
        root.record_if(|it| (it.finish.is_none() && it.pause.as_ref() != Some(&why)).then_some(Event::Paused(why)));
        root.flush(Durability::Committed).await.map_err(|error| {
            error.context(format!("stopped so that nothing goes unrecorded; make room, then `omni resume {}`", root.id))
        })?;
        if resumed {
            family.end_orphans().await?;
        }
        family.fault.lock().take().map_or(Ok(()), Err)
    }
}

/// Obeys other processes, keeps the clock, and pauses the family when nothing can go on. Never returns.
async fn supervise(family: &Family, activity: &Activity) {
    let commands = async {
        let mut poll = interval_at(Instant::now() + COMMAND_POLL, COMMAND_POLL);
        while !family.is_halted() {
            tokio::select! {
                _ = poll.tick() => {}
                () = activity.parked(), if !activity.is_parked() => {}
            }
            // A decision that has just come in spares the pause.
            match family.obey_commands().await {
                Ok(0) if activity.is_parked() => {
                    family.reason_to_pause().into_iter().for_each(|why| family.interrupt(why))
                }
                Ok(_) => {}
                Err(error) => family.abort(error),
            }
        }
    };
    let clock = async {
        activity.worked_for(family.settings.timeout).await;
        family.interrupt(Pause::Timeout);
    };
    tokio::join!(commands, clock, std::future::pending::<()>());
}

impl Family {
    fn reason_to_pause(&self) -> Option<Pause> {
        if self.approvals.has_parked() {
            return (!self.settings.linger).then_some(Pause::Approval);
        }
        let obstacles = self.obstacles.lock();
        let empty = obstacles.iter().rev().find_map(|why| if let Pause::Budget(it) = why { Some(*it) } else { None });
        // Siblings may have spent more since that run parked.
        let empty = empty.map(|it| Pause::Budget(Shortfall { spent: self.budget.spent(it.meter), ..it }));
        empty.or_else(|| obstacles.last().cloned())
    }
}

fn lock(journal: &Journal, id: RunId) -> Result<crate::journal::Lock> {
    let taken = || {
        let fix = format!("follow it with `omni wait {id}`, or stop it with `omni cancel {id}`", id = id.short());
        Problem::new(format!("another process is already driving run {}", id.short())).fix(fix)
    };
    Ok(journal.try_lock(id)?.ok_or_else(taken)?)
}

fn lost_events(id: RunId) -> Problem {
    let cause = format!("the journal has lost the latest steps of run {}, so a resume would repeat them", id.short());
    Problem::new(cause).fix("copy the state folder again, with its journal.db-wal whole, or start a new run")
}

pub fn role_of(job: &Job) -> Option<&Role> {
    match job {
        Job::Agent { role, .. } => Some(role),
        Job::Map(map) => Some(&map.role),
        Job::Program { .. } => None,
    }
}

pub fn check_prices(team: &Team, role: Option<&Role>, budget: &Budget) -> Result<(), Problem> {
    let limited = role.filter(|_| budget.contains_key(&Meter::ModelCostUsd));
    let unpriced = limited.iter().flat_map(|role| team.reachable(role)).find(|agent| !model::has_price(&agent.model));
    unpriced.map_or(Ok(()), |agent| {
        Err(team.locate(&agent.model.model, crate::runtime::family::unpriced(&agent.model.model)))
    })
}

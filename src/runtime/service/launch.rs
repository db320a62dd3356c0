//! Drives a family until it ends or pauses.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, interval_at};

use crate::fs::tree::mark;
use crate::runtime::execution::{RunContext, end_orphans, execute, obey_commands};
use crate::runtime::family::{Activity, Family, LoadedTeam, Run};
use crate::runtime::jobs::Jobs;
use crate::runtime::workdir::{blocking_here, restore_results};
use crate::types::change::Durability;
use crate::types::event::{Event, Pause};
use crate::types::job::Job;
use crate::types::usage::Shortfall;

const COMMAND_POLL: Duration = Duration::from_millis(100);

/// The default caps on concurrent children: for an agent, and for a map or a program.
const AGENT_JOBS: usize = 15;
const OTHER_JOBS: usize = 3;

/// A family that is recorded and locked, and ready to be driven.
pub struct Launch {
    family: Arc<Family>,
    root: Arc<Run>,
    /// `None` when there is nothing left to do.
    work: Option<(Arc<LoadedTeam>, Arc<Jobs>)>,
    is_resumed: bool,
}

impl Launch {
    pub(super) fn ready(
        family: Arc<Family>,
        root: Arc<Run>,
        team: Arc<LoadedTeam>,
        jobs: Arc<Jobs>,
        is_resumed: bool,
    ) -> Self {
        root.record(Event::Driven { workspace: family.workspace.clone(), mark: mark::read_or_make(&family.workspace) });
        let request = &root.start.request;
        let default = if matches!(request.job, Job::Agent { .. }) { AGENT_JOBS } else { OTHER_JOBS };
        let cap = family.settings.jobs.or(request.options.jobs).or(team.config.max_live_agents);
        family.governor.set_cap(cap.unwrap_or(default));
        Self { family, root, work: Some((team, jobs)), is_resumed }
    }

    pub(super) fn ended(family: Arc<Family>, root: Arc<Run>) -> Self {
        Self { family, root, work: None, is_resumed: true }
    }

    pub fn family(&self) -> &Arc<Family> {
        &self.family
    }

    /// Whether the family had already ended, so that driving it does nothing.
    pub fn is_over(&self) -> bool {
        self.work.is_none()
    }

    /// Waits until other processes can see the family.
    pub async fn stored(&self) -> Result<()> {
        self.root.flush(Durability::Committed).await
    }

    /// The lock is free again once this returns and every handle on the [`Family`] is dropped.
    pub async fn drive(self) -> Result<()> {
        let Self { family, root, work, is_resumed } = self;
        let Some((team, jobs)) = work else { return Ok(()) };
        tracing::info!(family = %family.id, is_resumed, cap = family.governor.cap(), "driving");
        if is_resumed {
            obey_commands(&family).await?;
        }
        let context = RunContext::of_root(family.clone(), root.clone(), team, jobs)?;
        if is_resumed || root.start.request.options.continues.is_some() {
            blocking_here(|| restore_results(&family, &root, &context.workdir))?;
        }
        let activity = context.activity.clone();
        tokio::select! {
            () = execute(context, None) => {}
            () = supervise(&family, &activity) => {}
        }
        family.teams.close().await;
        let why = family.halt.reason().cloned().unwrap_or(Pause::Signal);
        root.record_if(|it| (it.finish.is_none() && it.pause.as_ref() != Some(&why)).then_some(Event::Paused(why)));
        root.flush(Durability::Committed).await.map_err(|error| {
            error.context(format!("stopped so that nothing goes unrecorded; make room, then `omni resume {}`", root.id))
        })?;
        if is_resumed {
            end_orphans(&family).await?;
        }
        family.halt.take_fault().map_or(Ok(()), Err)
    }
}

/// Carries out other processes' commands, enforces the timeout, and pauses the family when no run can go on. Never
/// returns.
async fn supervise(family: &Arc<Family>, activity: &Activity) {
    let commands = async {
        let mut poll = interval_at(Instant::now() + COMMAND_POLL, COMMAND_POLL);
        while !family.halt.token().is_cancelled() {
            tokio::select! {
                _ = poll.tick() => {}
                () = activity.parked(), if !activity.is_parked() => {}
            }
            // Check for commands first, since a decision that has just arrived makes the pause unnecessary.
            match obey_commands(family).await {
                Ok(0) if activity.is_parked() => {
                    reason_to_pause(family).into_iter().for_each(|why| family.halt.interrupt(why))
                }
                Ok(_) => {}
                Err(error) => family.halt.abort(error),
            }
        }
    };
    let clock = async {
        activity.worked_for(family.settings.timeout).await;
        family.halt.interrupt(Pause::Timeout);
    };
    tokio::join!(commands, clock, std::future::pending::<()>());
}

fn reason_to_pause(family: &Family) -> Option<Pause> {
    if !family.approvals.parked().is_empty() {
        return (!family.settings.linger).then_some(Pause::Approval);
    }
    let pause_reasons = family.pause_reasons.lock();
    let empty = pause_reasons.iter().rev().find_map(|why| if let Pause::Budget(it) = why { Some(*it) } else { None });
    // Siblings may have spent more since that run parked.
    let empty = empty.map(|it| Pause::Budget(Shortfall { spent: family.budget.spent(it.meter), ..it }));
    empty.or_else(|| pause_reasons.last().cloned())
}

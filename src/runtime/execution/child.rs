//! The one way to start a child.

use std::sync::Arc;

use anyhow::Result;
use tokio::task::JoinHandle;

use super::context::RunContext;
use super::lifecycle::{Deadline, execute};
use crate::runtime::family::{Activity, Family, LoadedTeam, Run, Slot, Stopped, Ticket, Update};
use crate::types::event::Event;
use crate::types::finish::{End, Failure, Finish};
use crate::types::id::{CallId, RunId};
use crate::types::job::{Job, Request, Role, Start};

pub struct Child {
    /// Identifies the child among its siblings. It must be the same on every resume.
    pub key: String,
    /// The call that starts it, if a model does.
    pub call: Option<CallId>,
    pub team: Arc<LoadedTeam>,
    pub request: Request,
    pub deadline: Option<Deadline>,
    /// Whether to restart the child if it has already failed or been cancelled.
    pub afresh: bool,
    /// A governor slot that the caller has already acquired for the child.
    pub slot: Option<Slot>,
}

pub enum ChildRun {
    Ended(RunId, Arc<Finish>),
    Running(RunId, JoinHandle<Option<Arc<Finish>>>),
}

impl ChildRun {
    pub fn id(&self) -> RunId {
        let (Self::Ended(id, _) | Self::Running(id, _)) = self;
        *id
    }

    /// Waits for the child to end. It waits even if the parent is stopped, so that no child outlives its parent.
    pub async fn finish(self) -> Result<Arc<Finish>> {
        match self {
            Self::Ended(_, finish) => Ok(finish),
            Self::Running(_, task) => Ok(task.await?.ok_or(Stopped)?),
        }
    }
}

/// Finds the child under its key or creates it. Unless it has ended, sets it working on a fork of `activity`.
pub fn start_child(parent: &RunContext, activity: &Activity, child: Child) -> Result<ChildRun> {
    let family = &parent.family;
    let id = parent.run.id.child(&child.key);
    let ended = family.journal.finish_of(id)?;
    if let Some(finish) = &ended
        && (!child.afresh || matches!(finish.end, End::Succeeded { .. }))
    {
        return Ok(ChildRun::Ended(id, finish.clone()));
    }
    let run = match family.find(id)? {
        Some(run) => {
            family.show(Update::Attached(&run.state()));
            run
        }
        None => family.begin(id, start_of(family, id, Some(&parent.run), child.call, &child.team, child.request)?)?,
    };
    if let Some(finish) = ended {
        run.record(restart_after(finish.end.clone()));
    }
    let is_agent = matches!(run.start.request.job, Job::Agent { .. });
    let ticket = is_agent.then(|| child.slot.map_or_else(|| family.governor.enqueue(run.rank()), Ticket::from));
    let context = parent.derive(run.clone(), family.team(run.start.team)?, Arc::new(activity.fork()), ticket);
    let task = async move {
        execute(context, child.deadline).await;
        run.state().finish.clone()
    };
    Ok(ChildRun::Running(id, tokio::spawn(task)))
}

/// The event that starts another attempt of a run that ended with `end`.
pub fn restart_after(end: End) -> Event {
    let after = match end {
        End::Failed(failure) => failure,
        End::Cancelled => Failure { reason: None, error: "it was cancelled".into() },
        End::Succeeded { .. } => Failure { reason: None, error: "some of it was missing".into() },
    };
    Event::Restarted { after }
}

/// The first event of a new run.
pub fn start_of(
    family: &Family,
    id: RunId,
    parent: Option<&Run>,
    call: Option<CallId>,
    team: &LoadedTeam,
    mut request: Request,
) -> Result<Start> {
    let earlier = request.options.continues.map(|run| family.journal.start_of(run)).transpose()?.flatten();
    // A chat that began in a worktree refers to the files there, so it continues in the same worktree.
    let worktree = &mut request.options.worktree;
    *worktree = worktree.take().or_else(|| earlier.as_ref()?.request.options.worktree.clone());
    let name = match (&request.job, request.job.role()) {
        (Job::Agent { assignment: Some(assignment), .. }, _) => format!("subagent_{}", assignment.name),
        (Job::Map(_), _) => "map".to_owned(),
        (_, Some(Role::Agent(name) | Role::Worker { profile: Some(name), .. })) => name.clone(),
        (_, Some(Role::Worker { lead, profile: None })) => format!("{lead}_worker"),
        (_, None) => "program".to_owned(),
    };
    Ok(Start {
        family: family.id,
        parent: parent.map(|parent| parent.id),
        call,
        name,
        session: parent.map(|parent| &parent.start).or(earlier.as_ref()).map_or(id, |start| start.session),
        chat: earlier.map_or(id, |start| start.chat),
        depth: parent.map_or(0, |parent| parent.start.depth + u32::from(call.is_some())),
        team: team.digest,
        request,
        origin: None,
    })
}

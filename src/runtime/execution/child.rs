//! The one way to start a child, and the life of any run from its start to its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::runtime::agent;
use crate::runtime::family::{Activity, Family, LoadedTeam, Rank, Run, Slot, Stopped, Ticket, Update};
use crate::runtime::jobs::{map, program};
use crate::runtime::service::role_of;
use crate::runtime::workdir::{WorkDir, worktree};
use crate::types::change::Durability;
use crate::types::event::Event;
use crate::types::finish::{End, Failure, Finish};
use crate::types::id::{CallId, RunId};
use crate::types::job::{Job, Request, Role, Start};
use crate::types::problem::{Problem, explain};

pub struct Child {
    /// Names the child among its parent's, the same on every resume.
    pub key: String,
    /// The call that starts it, if a model does.
    pub call: Option<CallId>,
    pub loaded: Arc<LoadedTeam>,
    pub request: Request,
    pub deadline: Option<Deadline>,
    /// Try again if it has already ended without a result.
    pub afresh: bool,
    /// A slot that was taken on its behalf.
    pub slot: Option<Slot>,
}

/// How long a child may work, and the setting that says so.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub limit: Duration,
    pub setting: &'static str,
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

    /// Waits even when the parent is stopped, so that no child outlives it.
    pub async fn finish(self) -> Result<Arc<Finish>> {
        match self {
            Self::Ended(_, finish) => Ok(finish),
            Self::Running(_, task) => Ok(task.await?.ok_or(Stopped)?),
        }
    }
}

/// A run that is being executed.
pub struct RunContext {
    pub family: Arc<Family>,
    pub run: Arc<Run>,
    pub loaded: Arc<LoadedTeam>,
    pub workdir: Arc<WorkDir>,
    pub activity: Arc<Activity>,
    ticket: Mutex<Option<Ticket>>,
    slot: Mutex<Option<Slot>>,
}

impl RunContext {
    pub fn new(
        family: Arc<Family>,
        run: Arc<Run>,
        loaded: Arc<LoadedTeam>,
        workdir: Arc<WorkDir>,
        activity: Arc<Activity>,
        ticket: Option<Ticket>,
    ) -> Self {
        run.executing.store(true, Ordering::SeqCst);
        Self { family, run, loaded, workdir, activity, ticket: Mutex::new(ticket), slot: Mutex::default() }
    }

    /// Finds the child under its key or creates it, and sets it working on a fork of `activity` unless it has ended.
    pub fn start_child(&self, activity: &Activity, child: Child) -> Result<ChildRun> {
        let family = &self.family;
        let id = self.run.id.child(&child.key);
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
            None => {
                family.begin(id, start_of(family, id, Some(&self.run), child.call, &child.loaded, child.request)?)?
            }
        };
        if let Some(finish) = ended {
            run.record(restart_after(finish.end.clone()));
        }
        let is_agent = matches!(run.start.request.job, Job::Agent { .. });
        let ticket = is_agent.then(|| child.slot.map_or_else(|| family.governor.enqueue(rank(&run)), Ticket::from));
        let loaded = family.loaded(run.start.team)?;
        let activity = Arc::new(activity.fork());
        let context = Self::new(family.clone(), run.clone(), loaded, self.workdir.clone(), activity, ticket);
        let task = async move {
            context.execute(child.deadline).await;
            run.state().finish.clone()
        };
        Ok(ChildRun::Running(id, tokio::spawn(task)))
    }

    /// Works until the run ends, or the family halts.
    pub fn execute(mut self, deadline: Option<Deadline>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let run = self.run.clone();
            let activity = self.activity.clone();
            let outer = self.workdir.clone();
            let clock = async {
                activity.worked_for(deadline.map(|deadline| deadline.limit)).await;
                if let Some(Deadline { limit, setting }) = deadline {
                    run.time_out(format!("it did not finish within {setting} ({})", humantime::format_duration(limit)));
                }
                std::future::pending().await
            };
            let worked = tokio::select! {
                worked = self.work() => worked,
                never = clock => never,
            };
            let end = match worked {
                Ok(end) => Some(end),
                Err(_) if run.is_stopped() => run.end_if_stopped(),
                Err(error) => Some(self.failure(error)),
            };
            if let Some(end) = end {
                match worktree::leave(&self, &outer, &end).await {
                    Ok(receipt) => run.finish(end, receipt),
                    Err(error) => run.finish(self.failure(error), None),
                }
                self.hooks().run_end().await;
            }
            self.release_slot();
            // A failure has already halted the family, and driving ends with it.
            _ = run.flush(Durability::Committed).await;
            run.executing.store(false, Ordering::SeqCst);
        })
    }

    async fn work(&mut self) -> Result<End> {
        let start = self.run.start.clone();
        match &start.request.job {
            Job::Agent { role, assignment } => {
                self.take_slot().await?;
                let agent = self.loaded.team.agent(role).context("the team has no such agent")?.clone();
                self.workdir = worktree::enter(self, &agent).await?;
                agent::run(self, agent, role, assignment.as_ref()).await
            }
            Job::Map(job) => map::run(self, job).await,
            Job::Program { file, args, input } => program::run(self, file, args, *input).await,
        }
    }

    fn failure(&self, error: anyhow::Error) -> End {
        let end = End::Failed(Failure { reason: None, error: explain(&error) });
        if self.run.start.parent.is_none() && error.is::<Problem>() {
            self.family.fault.lock().get_or_insert(error);
        }
        end
    }

    /// Returns once the run may work. A root needs no slot.
    pub async fn take_slot(&self) -> Result<(), Stopped> {
        if self.slot.lock().is_none() {
            let slot = self.borrow_slot(&self.activity).await?;
            *self.slot.lock() = slot;
        }
        if self.run.is_stopped() { Err(Stopped) } else { Ok(()) }
    }

    pub fn keep_slot(&self, slot: Slot) {
        *self.slot.lock() = Some(slot);
    }

    pub fn holds_slot(&self) -> bool {
        self.slot.lock().is_some()
    }

    /// A slot for one piece of work, while the run itself holds none.
    pub async fn borrow_slot(&self, activity: &Activity) -> Result<Option<Slot>, Stopped> {
        if self.run.start.parent.is_none() {
            return Ok(None);
        }
        let ticket = self.ticket.lock().take().unwrap_or_else(|| self.family.governor.enqueue(rank(&self.run)));
        self.run.unless_stopped(ticket.admitted(activity)).await.map(Some)
    }

    /// Gives up the slot: a run that waits for children or for a person holds none.
    pub fn release_slot(&self) {
        let held = (self.slot.lock().take(), self.ticket.lock().take());
        drop(held);
    }
}

fn rank(run: &Run) -> Rank {
    Rank { depth: run.start.depth, begun: run.state().setup.is_some() }
}

pub fn restart_after(end: End) -> Event {
    let after = match end {
        End::Failed(failure) => failure,
        End::Cancelled => Failure { reason: None, error: "it was cancelled".into() },
        End::Succeeded { .. } => Failure { reason: None, error: "some of it was missing".into() },
    };
    Event::Restarted { after }
}

pub fn start_of(
    family: &Family,
    id: RunId,
    parent: Option<&Run>,
    call: Option<CallId>,
    loaded: &LoadedTeam,
    mut request: Request,
) -> Result<Start> {
    let earlier = request.options.continues.map(|run| family.journal.start_of(run)).transpose()?.flatten();
    // A conversation that began in a worktree speaks of the files there, so it goes on there.
    let worktree = &mut request.options.worktree;
    *worktree = worktree.take().or_else(|| earlier.as_ref()?.request.options.worktree.clone());
    let name = match (&request.job, role_of(&request.job)) {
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
        team: loaded.digest,
        request,
        origin: None,
    })
}

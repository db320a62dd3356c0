//! The context in which a run is executed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::hooks::Hooks;
use crate::runtime::family::{Activity, ActivityState, Family, LoadedTeam, Run, Slot, Stopped, Ticket, Update};
use crate::runtime::workdir::WorkDir;
use crate::types::event::{Event, Pause};
use crate::types::finish::End;

/// Does the work of an agent, a map or a program. Those modules depend on this one to start children, so this trait
/// avoids a dependency cycle.
pub trait JobRunner: Send + Sync {
    fn run<'a>(&'a self, context: &'a mut RunContext) -> BoxFuture<'a, Result<End>>;
}

pub struct RunContext {
    pub family: Arc<Family>,
    pub run: Arc<Run>,
    pub team: Arc<LoadedTeam>,
    pub workdir: Arc<WorkDir>,
    pub activity: Arc<Activity>,
    pub jobs: Arc<dyn JobRunner>,
    /// Its place in the governor's queue, until it is first admitted.
    ticket: Mutex<Option<Ticket>>,
    slot: Mutex<Option<Slot>>,
}

impl RunContext {
    pub fn of_root(
        family: Arc<Family>,
        run: Arc<Run>,
        team: Arc<LoadedTeam>,
        jobs: Arc<dyn JobRunner>,
    ) -> Result<Self> {
        let workdir = WorkDir::of_family(&family, &run, &team)?;
        let activity = Arc::new(Activity::root());
        run.executing.store(true, Ordering::SeqCst);
        Ok(Self { family, run, team, workdir, activity, jobs, ticket: Mutex::default(), slot: Mutex::default() })
    }

    /// A context in the same family and folder as this one.
    pub fn derive(
        &self,
        run: Arc<Run>,
        team: Arc<LoadedTeam>,
        activity: Arc<Activity>,
        ticket: Option<Ticket>,
    ) -> Self {
        run.executing.store(true, Ordering::SeqCst);
        Self {
            family: self.family.clone(),
            run,
            team,
            workdir: self.workdir.clone(),
            activity,
            jobs: self.jobs.clone(),
            ticket: Mutex::new(ticket),
            slot: Mutex::default(),
        }
    }

    pub fn hooks(&self) -> Hooks<'_> {
        Hooks {
            family: &self.family,
            run: &self.run,
            team: &self.team,
            folder: self.workdir.workspace.root(),
            workdir: Some(&self.workdir),
        }
    }

    pub fn show_waiting(&self, why: &str, delay: Option<Duration>) {
        self.family.show(Update::Waiting { run: self.run.id, why, delay });
    }

    /// Waits until the run holds a governor slot. A root run needs none.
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

    /// Acquires a slot and hands it to the caller rather than storing it. Returns `None` for a root run.
    pub async fn borrow_slot(&self, activity: &Activity) -> Result<Option<Slot>, Stopped> {
        if self.run.start.parent.is_none() {
            return Ok(None);
        }
        let ticket = self.ticket.lock().take().unwrap_or_else(|| self.family.governor.enqueue(self.run.rank()));
        self.run.unless_stopped(ticket.admitted(activity)).await.map(Some)
    }

    /// Gives up the slot: a run that waits for children or for a person holds none.
    pub fn release_slot(&self) {
        let held = (self.slot.lock().take(), self.ticket.lock().take());
        drop(held);
    }

    /// Records the pause and waits until the run is stopped, then returns [`Stopped`] for the caller to propagate.
    /// Other runs go on meanwhile.
    pub async fn park(&self, activity: &Activity, why: Pause) -> anyhow::Error {
        self.run.record(Event::Paused(why.clone()));
        self.family.pause_reasons.lock().push(why);
        self.release_slot();
        activity.idle(ActivityState::Parked, self.run.stopped()).await;
        Stopped.into()
    }
}

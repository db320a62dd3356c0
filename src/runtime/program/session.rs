//! What a running script can do: start children, wait for runs, move the cap, and show tasks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::call::{self, Call, Likeness, Standing};
use super::capture::Launches;
use super::outdated;
use super::pools::Pools;
use super::pulse::Pulse;
use super::survey::Survey;
use super::teams::Teams;
use crate::change::Blobs;
use crate::event::{Event, Job, Outdated, Request};
use crate::id::RunId;
use crate::journal::{Durability, Journal};
use crate::poll::Poll;
use crate::problem::Problem;
use crate::runtime::child::{Active, Child, ChildRun, Deadline};
use crate::runtime::family::Crew;
use crate::runtime::place::blocking;
use crate::runtime::run::Stopped;
use crate::runtime::task::{Task, follow_chat, seconds};

pub struct Session {
    pub pools: Pools,
    pub teams: Teams,
    pub(super) active: Active,
    pub(super) pulse: Pulse,
    launch: u32,
    captured: AtomicBool,
    calls: Mutex<Calls>,
    /// Calls queue for it without holding a thread each.
    survey: Arc<tokio::sync::Mutex<Survey>>,
    children: TaskTracker,
    closed: CancellationToken,
}

#[derive(Default)]
struct Calls {
    made: HashMap<Likeness, u32>,
    latest: Option<RunId>,
    outdated: HashMap<RunId, Vec<Outdated>>,
    /// Each is cancelled when its child is done with.
    live: HashMap<RunId, CancellationToken>,
}

impl Session {
    pub(super) async fn open(program: &Active) -> Result<Self> {
        let Active { family, run, place, strand, .. } = program;
        run.flush(Durability::Committed).await?;
        let launches = Launches::read(&family.journal, run.id)?;
        let crew = family.crew(launches.team.unwrap_or(run.start.team))?;
        Ok(Self {
            pools: Pools::over(family.governor.clone()),
            teams: Teams::new(family.clone(), place.workspace.clone(), crew.clone()),
            active: Active::new(family.clone(), run.clone(), crew, place.clone(), strand.clone(), None),
            pulse: Pulse::new(strand.fork()),
            launch: launches.latest,
            captured: launches.captured.into(),
            calls: Mutex::new(Calls { outdated: launches.outdated, ..Calls::default() }),
            survey: Arc::default(),
            children: TaskTracker::new(),
            closed: CancellationToken::new(),
        })
    }

    pub fn journal(&self) -> &Journal {
        &self.active.family.journal
    }

    pub fn workspace(&self) -> &Path {
        &self.active.family.workspace
    }

    pub fn set_tasks(&self, board: String, rows: Vec<Value>) {
        self.active
            .run
            .record_if(|state| (state.boards.get(&board) != Some(&rows)).then(|| Event::BoardSet { board, rows }));
    }

    /// Starts a child, or finds the one that this call began before a resume.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<RunId> {
        let Call { task, team, model, verify, timeout, map, capture } = call;
        let (family, program) = (&self.active.family, &self.active.run);
        let crew = self.teams.crew(team, model, map.is_some())?;
        let mut request = Task { verify, ..task }.request_in_chat(&crew.team, self.journal())?;
        if let Some(items) = map {
            family.log().put(items.apply(&mut request)?);
        }
        let limit = timeout.map(|limit| seconds("timeout", limit)).transpose()?;
        let deadline = limit.map(|limit| Deadline { limit, setting: "its timeout" });
        if capture && !self.captured.swap(true, Ordering::Relaxed) {
            program.record(Event::Captured);
        }

        let call = call::digest(&request, request.options.continues, &crew.team, self.workspace());
        let likeness = Likeness { call, launch: if capture { 0 } else { self.launch } };
        let id = {
            let mut calls = self.calls.lock();
            let occurrence = calls.made.get(&likeness).copied().unwrap_or(0);
            let key = likeness.key(occurrence);
            let id = program.id.child(&key);
            if request.options.continues.is_some() && self.journal().start_of(id)?.is_none() {
                request = follow_chat(request, self.journal())?;
            }
            if let Some(outdated) = calls.outdated.remove(&id) {
                outdated::restart(family, id, &outdated)?;
            }
            self.start(&mut calls, Child { deadline, afresh: true, ..child(key, crew, request) })?;
            calls.made.insert(likeness, occurrence + 1);
            calls.latest = Some(id);
            id
        };
        // From here on the id may reach other processes.
        self.unless_stopping(program.flush(Durability::Committed).await.map(|()| id)).await
    }

    fn start(self: &Arc<Self>, calls: &mut Calls, child: Child) -> Result<()> {
        self.pulse.stir();
        if self.closed.is_cancelled() {
            return Err(Stopped.into());
        }
        if calls.live.contains_key(&self.active.run.id.child(&child.key)) {
            return Ok(());
        }
        let is_agent = matches!(child.request.job, Job::Agent { .. });
        // This strand works from the child's end until the script is stirred, so the family cannot pause between.
        let strand = self.active.strand.fork();
        let started @ ChildRun::Running(id, _) = self.active.start_child(&strand, child)? else { return Ok(()) };
        let (session, done) = (self.clone(), calls.live.entry(id).or_default().clone());
        self.children.spawn(async move {
            let ended = started.finish().await;
            // A map that is stopped has results too.
            if !ended.as_ref().is_ok_and(|finish| is_agent && finish.usage.tool_calls == 0) {
                session.note_reads(id).await;
            }
            match ended {
                Err(error) if !error.is::<Stopped>() => session.active.family.abort(error),
                _ => session.pulse.stir(),
            }
            session.calls.lock().live.remove(&id);
            done.cancel();
            drop(strand);
        });
        Ok(())
    }

    async fn note_reads(&self, call: RunId) {
        let mut survey = self.survey.clone().lock_owned().await;
        let family = self.active.family.clone();
        if let Err(error) = blocking(move || survey.add(&family, call)).await {
            self.active.family.warn(&format!("cannot note what run {} read: {error:#}", call.short()));
        }
    }

    /// Where any run stands, of this program or not. With `wait`, once it has ended.
    pub async fn standing(self: &Arc<Self>, run: RunId, wait: bool) -> Result<Standing> {
        let standing = self.follow(run, wait).await;
        self.unless_stopping(standing).await
    }

    async fn follow(self: &Arc<Self>, run: RunId, wait: bool) -> Result<Standing> {
        let (journal, program, mut waiting) = (self.journal(), &self.active.run, None);
        let mut poll = Poll::default();
        loop {
            let live = self.calls.lock().live.get(&run).cloned();
            if let Some(done) = live.filter(|_| wait) {
                waiting.get_or_insert_with(|| self.pulse.wait());
                done.cancelled().await;
            }
            let standing = Standing::read(journal, run)?;
            if standing.has_ended() || program.is_stopped() || self.closed.is_cancelled() {
                return Ok(standing);
            }
            let family = journal.family_of(run)?;
            if family == program.id {
                self.take_up(run)?;
            }
            match (wait, family == program.id) {
                (false, is_ours) => {
                    is_ours.then(|| self.pulse.polled());
                    return Ok(standing);
                }
                _ if run == program.id => return Err(Problem::new("a program cannot wait for itself").into()),
                (true, true) => _ = waiting.get_or_insert_with(|| self.pulse.wait()),
                (true, false) if journal.is_driven(family)? || journal.finish_of(run)?.is_some() => {}
                (true, false) => {
                    let problem = Problem::new(format!("run {} is paused, and is not this program's", run.short()));
                    return Err(problem.fix(format!("continue it with `omni resume {}`", family.short())).into());
                }
            }
            poll.pause().await;
        }
    }

    /// Sets the call working that `run` is or lies below. A script may know a run by its id alone, from before a resume.
    fn take_up(self: &Arc<Self>, run: RunId) -> Result<()> {
        let start = self.journal().start_of(run)?.context("the run has no start")?;
        match start.parent {
            Some(parent) if parent != self.active.run.id => return self.take_up(parent),
            Some(_) if !self.calls.lock().live.contains_key(&run) => {}
            _ => return Ok(()),
        }
        let crew = self.active.family.crew(start.team)?;
        let chat = start.request.options.continues.map(|_| start.chat);
        let call = call::digest(&start.request, chat, &crew.team, self.workspace());
        let id_of = |key: &String| self.active.run.id.child(key);
        let exists = |key: &String| matches!(self.journal().start_of(id_of(key)), Ok(Some(_)));
        let keys_of =
            |launch| (0..).map(move |occurrence| Likeness { call, launch }.key(occurrence)).take_while(exists);
        let key = (0..=self.launch).flat_map(keys_of).find(|key| id_of(key) == run);
        let key = key.with_context(|| format!("cannot tell which call began run {run}"))?;
        self.start(&mut self.calls.lock(), child(key, crew, start.request.clone()))
    }

    /// A script that is being stopped is told nothing more, so that it cannot take the stop for a result.
    async fn unless_stopping<T>(&self, answer: Result<T>) -> Result<T> {
        if self.active.run.is_stopped() {
            self.closed().await;
            return Err(Stopped.into());
        }
        answer
    }

    pub fn latest_call(&self) -> Option<RunId> {
        self.calls.lock().latest
    }

    pub(super) fn has_live_calls(&self) -> bool {
        !self.calls.lock().live.is_empty()
    }

    /// Returns once the script is gone.
    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(super) async fn close(&self) {
        {
            let _no_call_is_starting = self.calls.lock();
            self.closed.cancel();
        }
        self.children.close();
        self.children.wait().await;
    }
}

fn child(key: String, crew: Arc<Crew>, request: Request) -> Child {
    Child { key, call: None, crew, request, deadline: None, afresh: false, slot: None }
}

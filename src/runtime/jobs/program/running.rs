//! What a running script can do: start children, wait for runs, change the concurrency cap, and show tasks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::activity::ScriptActivity;
use super::call::{self, CallSignature, CallStatus, ProgramCall};
use super::fingerprints::ReadFiles;
use super::outdated;
use super::pools::Pools;
use super::teams::Teams;
use crate::journal::{Journal, Poll};
use crate::runtime::execution::{Child, ChildRun, Deadline, RunContext, start_child};
use crate::runtime::family::{LoadedTeam, Stopped};
use crate::runtime::task::{Task, follow_chat, seconds};
use crate::runtime::workdir::blocking;
use crate::types::change::{Blobs, Durability};
use crate::types::event::{Event, Outdated};
use crate::types::id::RunId;
use crate::types::job::{Job, Request};
use crate::types::problem::Problem;

pub struct RunningProgram {
    pub pools: Pools,
    pub teams: Teams,
    pub context: RunContext,
    pub script: ScriptActivity,
    launch: u32,
    captured: AtomicBool,
    calls: Mutex<Calls>,
    /// The files that the program's calls have read. The mutex is async, so that waiting for it blocks no thread.
    read_files: Arc<tokio::sync::Mutex<ReadFiles>>,
    children: TaskTracker,
    closed: CancellationToken,
}

#[derive(Default)]
struct Calls {
    made: HashMap<CallSignature, u32>,
    latest: Option<RunId>,
    outdated: HashMap<RunId, Vec<Outdated>>,
    /// The running children. Each token is cancelled once its child has finished or stopped.
    live: HashMap<RunId, CancellationToken>,
}

impl RunningProgram {
    pub async fn open(program: &RunContext) -> Result<Self> {
        let RunContext { family, run, workdir, activity, .. } = program;
        run.flush(Durability::Committed).await?;
        let launches = run.state().launches.clone();
        let mut outdated: HashMap<RunId, Vec<Outdated>> = HashMap::new();
        launches.outdated.into_iter().for_each(|result| outdated.entry(result.call).or_default().push(result));
        let team = family.team(launches.team.unwrap_or(run.start.team))?;
        Ok(Self {
            pools: Pools::over(family.governor.clone()),
            teams: Teams::new(family.clone(), workdir.workspace.clone(), team.clone()),
            context: program.derive(run.clone(), team, activity.clone(), None),
            script: ScriptActivity::new(activity.fork()),
            launch: launches.latest,
            captured: launches.has_captured.into(),
            calls: Mutex::new(Calls { outdated, ..Calls::default() }),
            read_files: Arc::default(),
            children: TaskTracker::new(),
            closed: CancellationToken::new(),
        })
    }

    pub fn journal(&self) -> &Journal {
        &self.context.family.journal
    }

    pub fn workspace(&self) -> &Path {
        &self.context.family.workspace
    }

    pub fn set_tasks(&self, board: String, rows: Vec<Value>) {
        self.context
            .run
            .record_if(|state| (state.boards.get(&board) != Some(&rows)).then(|| Event::BoardSet { board, rows }));
    }

    /// Starts a child, or finds the one that this call began before a resume.
    pub async fn call(self: &Arc<Self>, call: ProgramCall) -> Result<RunId> {
        let ProgramCall { task, team, model, verify, timeout, map, capture } = call;
        let family = &self.context.family;
        let program = &self.context.run;
        let team = self.teams.team(team, model, map.is_some())?;
        let mut request = Task { verify, ..task }.request_in_chat(&team.config, self.journal())?;
        if let Some(items) = map {
            family.log().put(items.encode()?.apply(&mut request));
        }
        let limit = timeout.map(|limit| seconds("timeout", limit)).transpose()?;
        let deadline = limit.map(|limit| Deadline { limit, setting: "its timeout" });
        if capture && !self.captured.swap(true, Ordering::Relaxed) {
            program.record(Event::Captured);
        }

        let call = call::digest(&request, request.options.continues, &team.config, self.workspace());
        let signature = CallSignature { call, launch: if capture { 0 } else { self.launch } };
        let id = {
            let mut calls = self.calls.lock();
            let occurrence = calls.made.get(&signature).copied().unwrap_or(0);
            let key = signature.key(occurrence);
            let id = program.id.child(&key);
            if request.options.continues.is_some() && self.journal().start_of(id)?.is_none() {
                request = follow_chat(request, self.journal())?;
            }
            if let Some(outdated) = calls.outdated.remove(&id) {
                outdated::restart(family, id, &outdated)?;
            }
            self.start(&mut calls, Child { deadline, afresh: true, ..child(key, team, request) })?;
            calls.made.insert(signature, occurrence + 1);
            calls.latest = Some(id);
            id
        };
        // Commit the child's start before returning its id, which the script may pass to other processes.
        self.unless_stopping(program.flush(Durability::Committed).await.map(|()| id)).await
    }

    fn start(self: &Arc<Self>, calls: &mut Calls, child: Child) -> Result<()> {
        self.script.note_progress();
        if self.closed.is_cancelled() {
            return Err(Stopped.into());
        }
        if calls.live.contains_key(&self.context.run.id.child(&child.key)) {
            return Ok(());
        }
        let is_agent = matches!(child.request.job, Job::Agent { .. });
        // This fork counts as working from the child's end until `note_progress` is called, so the family cannot pause
        // in between.
        let activity = self.context.activity.fork();
        let started @ ChildRun::Running(id, _) = start_child(&self.context, &activity, child)? else { return Ok(()) };
        let running = self.clone();
        let done = calls.live.entry(id).or_default().clone();
        self.children.spawn(async move {
            let ended = started.finish().await;
            // Skip only an agent that ended without calling a tool. Even a stopped map may have items that read files.
            if !ended.as_ref().is_ok_and(|finish| is_agent && finish.usage.tool_calls == 0) {
                running.note_reads(id).await;
            }
            match ended {
                Err(error) if !error.is::<Stopped>() => running.context.family.halt.abort(error),
                _ => running.script.note_progress(),
            }
            running.calls.lock().live.remove(&id);
            done.cancel();
            drop(activity);
        });
        Ok(())
    }

    async fn note_reads(&self, call: RunId) {
        let mut read_files = self.read_files.clone().lock_owned().await;
        let family = self.context.family.clone();
        if let Err(error) = blocking(move || read_files.add(&family, call)).await {
            self.context.family.warn(&format!("cannot note what run {} read: {error:#}", call.short()));
        }
    }

    /// Returns the status of any run, in this program or not. With `wait`, waits for the run to end first.
    pub async fn status_of(self: &Arc<Self>, run: RunId, wait: bool) -> Result<CallStatus> {
        let status = self.follow(run, wait).await;
        self.unless_stopping(status).await
    }

    async fn follow(self: &Arc<Self>, run: RunId, wait: bool) -> Result<CallStatus> {
        let journal = self.journal();
        let program = &self.context.run;
        let mut waiting = None;
        let mut poll = Poll::default();
        loop {
            let live = self.calls.lock().live.get(&run).cloned();
            if let Some(done) = live.filter(|_| wait) {
                waiting.get_or_insert_with(|| self.script.wait());
                done.cancelled().await;
            }
            let status = CallStatus::read(journal, run)?;
            if status.has_ended() || program.is_stopped() || self.closed.is_cancelled() {
                return Ok(status);
            }
            let family = journal.family_of(run)?;
            if family == program.id {
                self.resume_call(run)?;
            }
            match (wait, family == program.id) {
                (false, is_ours) => {
                    is_ours.then(|| self.script.polled());
                    return Ok(status);
                }
                _ if run == program.id => return Err(Problem::new("a program cannot wait for itself").into()),
                (true, true) => _ = waiting.get_or_insert_with(|| self.script.wait()),
                (true, false) if journal.is_driven(family)? || journal.finish_of(run)?.is_some() => {}
                (true, false) => {
                    let problem = Problem::new(format!("run {} is paused, and is not this program's", run.short()));
                    return Err(problem.fix(format!("continue it with `omni resume {}`", family.short())).into());
                }
            }
            poll.pause().await;
        }
    }

    /// Resumes the program's call that is `run` or an ancestor of it. This is needed when a script asks about a run id
    /// that it saved before a resume, without making the call again.
    fn resume_call(self: &Arc<Self>, run: RunId) -> Result<()> {
        let start = self.journal().start_of(run)?.context("the run has no start")?;
        match start.parent {
            Some(parent) if parent != self.context.run.id => return self.resume_call(parent),
            Some(_) if !self.calls.lock().live.contains_key(&run) => {}
            _ => return Ok(()),
        }
        let team = self.context.family.team(start.team)?;
        let chat = start.request.options.continues.map(|_| start.chat);
        let call = call::digest(&start.request, chat, &team.config, self.workspace());
        let id_of = |key: &String| self.context.run.id.child(key);
        let exists = |key: &String| matches!(self.journal().start_of(id_of(key)), Ok(Some(_)));
        let keys_of =
            |launch| (0..).map(move |occurrence| CallSignature { call, launch }.key(occurrence)).take_while(exists);
        let key = (0..=self.launch).flat_map(keys_of).find(|key| id_of(key) == run);
        let key = key.with_context(|| format!("cannot tell which call began run {run}"))?;
        self.start(&mut self.calls.lock(), child(key, team, start.request.clone()))
    }

    /// Withholds the answer if the script is being stopped, so that it cannot mistake the stop for a result.
    async fn unless_stopping<T>(&self, answer: Result<T>) -> Result<T> {
        if self.context.run.is_stopped() {
            self.closed().await;
            return Err(Stopped.into());
        }
        answer
    }

    pub fn latest_call(&self) -> Option<RunId> {
        self.calls.lock().latest
    }

    pub fn has_live_calls(&self) -> bool {
        !self.calls.lock().live.is_empty()
    }

    /// Returns once the script is gone.
    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub async fn close(&self) {
        {
            let _no_call_is_starting = self.calls.lock();
            self.closed.cancel();
        }
        self.children.close();
        self.children.wait().await;
    }
}

fn child(key: String, team: Arc<LoadedTeam>, request: Request) -> Child {
    Child { key, call: None, team, request, deadline: None, afresh: false, slot: None }
}

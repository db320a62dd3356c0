//! Decisions, cancellations and messages from outside the process that drives a family.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::hooks::Hooks;
use crate::journal::{Command, Journal, Poll};
use crate::runtime::family::{Family, Run, Settings};
use crate::runtime::workdir::{blocking_here, restore, worktree};
use crate::state::RunState;
use crate::types::builtin::{EXECUTE, FILE_TOOLS, SPAWN};
use crate::types::change::Durability;
use crate::types::event::{Decision, Event, Sender};
use crate::types::finish::End;
use crate::types::id::{ApprovalId, RunId};
use crate::types::job::Job;
use crate::types::message::ToolSpec;
use crate::types::problem::Problem;
use crate::types::schema::Validator;

const HOOKS_AT_ONCE: usize = 16;

/// Decides approvals of one family, each given with the run that asked. It is a [`Problem`] if one no longer waits.
pub async fn decide(journal: &Journal, approvals: &[(RunId, ApprovalId)], decision: Decision) -> Result<()> {
    let state = |run| journal.state(run)?.with_context(|| format!("there is no run {run}"));
    let too_late = |state: &RunState, approval| match state.approvals.get(&approval).and_then(|(_, it)| it.as_ref()) {
        Some(first) => {
            let verb = if first.approved { "approved" } else { "denied" };
            Problem::new(format!("approval {approval} was already {verb} by {}", first.approver))
        }
        None => Problem::new(format!("approval {approval} no longer waits: its run has moved on")),
    };
    for &(run, approval) in approvals {
        let state = state(run)?;
        let open = state.undecided().find(|open| open.id == approval).ok_or_else(|| too_late(&state, approval))?;
        if let Some(arguments) = &decision.arguments {
            let fixed =
                Problem::new("the command of `verify` cannot be changed").fix("approve it as it is, or deny it");
            state.call(open.call).ok_or(fixed)?;
            check_arguments(journal, &state, &open.tool_name, arguments)?;
        }
    }
    let Some(&(first, _)) = approvals.first() else { return Ok(()) };
    send(journal, first, &Command::Decide { approvals: approvals.to_vec(), decision: decision.clone() }).await?;
    for &(run, approval) in approvals {
        let state = state(run)?;
        if state.approvals.get(&approval).and_then(|(_, it)| it.as_deref()) != Some(&decision) {
            return Err(too_late(&state, approval).into());
        }
    }
    Ok(())
}

/// An approval is used once, so arguments that the tool would refuse must not spend it.
fn check_arguments(journal: &Journal, run: &RunState, tool: &str, arguments: &Value) -> Result<()> {
    let Some(setup) = &run.setup else { return Ok(()) };
    let offered: Vec<ToolSpec> = serde_json::from_slice(&journal.blob(run.start.family, setup.tools)?)?;
    let Some(ToolSpec { parameters, .. }) = offered.iter().find(|spec| spec.name == tool) else { return Ok(()) };
    let mut schema = if tool == SPAWN { &parameters["properties"]["subagents"]["items"] } else { parameters }.clone();
    if FILE_TOOLS.contains(&tool) || tool == EXECUTE {
        schema["additionalProperties"] = false.into();
    }
    // A server's schema that omni cannot read is for that server to enforce.
    let checked = Validator::new(&schema).map_or(Ok(()), |validator| validator.check(arguments));
    let refusal = |why| Problem::new(format!("those arguments do not suit {tool}: {why}")).fix("give them whole");
    Ok(checked.map_err(refusal)?)
}

/// Returns once the run has ended, however it does.
pub async fn cancel(journal: &Journal, run: RunId) -> Result<()> {
    let mut poll = Poll::default();
    while journal.finish_of(run)?.is_none() {
        send(journal, run, &Command::Cancel { run }).await?;
        poll.pause().await;
    }
    Ok(())
}

pub async fn steer(journal: &Journal, run: RunId, text: String) -> Result<()> {
    let start = journal.start_of(run)?.with_context(|| format!("there is no run {run}"))?;
    let id = run.short();
    if !matches!(start.request.job, Job::Agent { .. }) {
        let problem = Problem::new(format!("run {id} is a {}, and reads no messages", start.name));
        return Err(problem.fix(format!("steer one of its agents; `omni trace {id}` lists them")).into());
    }
    if text.trim().is_empty() {
        return Err(Problem::new("the message is empty").into());
    }
    let heard = || anyhow::Ok(journal.state(run)?.map_or(0, |state| state.messages_from_people()));
    let before = heard()?;
    send(journal, run, &Command::Steer { run, text }).await?;
    let ended = || Problem::new(format!("run {id} has ended")).fix(format!("go on with `omni run --chat {id} \"…\"`"));
    if heard()? > before { Ok(()) } else { Err(ended().into()) }
}

/// Returns once the command is in the journal: put there by the family's driver or, if it has none, by this process.
async fn send(journal: &Journal, run: RunId, command: &Command) -> Result<()> {
    let family = journal.family_of(run)?;
    let cancels = matches!(command, Command::Cancel { .. });
    let command = journal.leave_command(family, command)?;
    let mut poll = Poll::default();
    while !journal.is_obeyed(command)? {
        match Family::undriven(journal, family)? {
            Some(family) => {
                if cancels {
                    family.run(family.id)?.record(Event::FoundStopped);
                }
                family.obey_commands().await?;
                family.end_orphans().await?;
            }
            None => poll.pause().await,
        }
    }
    Ok(())
}

impl Family {
    /// Locks a family to record on it without driving it. `None` if another process holds it.
    pub fn undriven(journal: &Journal, id: RunId) -> Result<Option<Self>> {
        let open = |lock| Self::open(journal, id, lock, journal.workspace_of(id)?, Settings::default());
        journal.try_lock(id)?.map(open).transpose()
    }

    /// Gives the number of commands that there were.
    pub async fn obey_commands(&self) -> Result<usize> {
        let commands = self.journal.commands(self.id)?;
        for (id, command) in &commands {
            let mut touched = Vec::new();
            let mut touch = |run| self.run(run).inspect(|run| touched.push(run.clone()));
            match command {
                Command::Decide { approvals, decision } => {
                    let decision = Arc::new(decision.clone());
                    for &(run, approval) in approvals {
                        touch(run)?.decide(approval, &decision);
                    }
                    self.approvals.wake();
                }
                Command::Cancel { run } => {
                    let run = touch(*run)?;
                    run.cancel();
                    if !run.executing.load(Ordering::SeqCst) {
                        self.log().flush(Durability::Committed).await?;
                        self.end_orphans().await?;
                    }
                }
                Command::Steer { run, text } => {
                    let message = Event::MessageAdded { text: text.as_str().into(), from: Sender::Person };
                    touch(*run)?.record_if(|state| state.finish.is_none().then_some(message));
                }
            }
            self.log().obeyed(*id);
            self.log().flush(Durability::Synced).await?;
        }
        Ok(commands.len())
    }

    /// Ends the runs that nothing will drive again: those that were cancelled, or lie below one that has ended.
    pub async fn end_orphans(&self) -> Result<()> {
        let mut over = HashSet::new();
        let mut orphans = Vec::new();
        self.journal.outline(self.id, |state| {
            let doomed = state.cancel_requested || state.start.parent.is_some_and(|parent| over.contains(&parent));
            if doomed || state.finish.is_some() {
                over.insert(state.id);
                orphans.extend(state.finish.is_none().then_some(state.id));
            }
        })?;
        let mut orphans = orphans.into_iter().rev().map(|id| self.run(id)).collect::<Result<Vec<_>>>()?;
        orphans.retain(|run| !run.executing.load(Ordering::SeqCst));
        if !orphans.is_empty() {
            let ids = HashSet::<_>::from_iter(orphans.iter().map(|run| run.id));
            blocking_here(|| restore::settle(self, |run| ids.contains(&run)))?;
        }
        orphans.iter().for_each(|run| run.finish(End::Cancelled, worktree::abandon(self, run)));
        self.log().flush(Durability::Committed).await?;
        stream::iter(orphans).for_each_concurrent(HOOKS_AT_ONCE, |run| self.report_end(run)).await;
        Ok(self.log().flush(Durability::Committed).await?)
    }

    async fn report_end(&self, run: Arc<Run>) {
        let folder = run.state().receipt().map_or(&self.workspace, |receipt| &receipt.path).clone();
        match self.loaded(run.start.team) {
            Ok(loaded) => {
                Hooks { family: self, run: &run, loaded: &loaded, folder: &folder, context: None }.run_end().await
            }
            Err(error) => self.warn(&format!("if the team has a run_end hook, it did not run: {error:#}")),
        }
    }
}

//! Sends decisions, cancellations and messages to a family, whichever process drives it.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::journal::{Command, Journal, Poll};
use crate::runtime::execution::{end_orphans, obey_commands};
use crate::runtime::family::{Family, Settings};
use crate::runtime::tools::registry::{built_in, listable_tools};
use crate::state::RunState;
use crate::types::event::{Decision, Event};
use crate::types::id::{ApprovalId, RunId};
use crate::types::job::Job;
use crate::types::message::ToolSpec;
use crate::types::problem::Problem;
use crate::types::schema::Validator;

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

/// Checks an approver's edited arguments first. An approval can be decided only once, so invalid ones would waste it.
fn check_arguments(journal: &Journal, run: &RunState, tool: &str, arguments: &Value) -> Result<()> {
    let Some(setup) = &run.setup else { return Ok(()) };
    let offered: Vec<ToolSpec> = serde_json::from_slice(&journal.blob(run.start.family, setup.tools)?)?;
    let Some(ToolSpec { parameters, .. }) = offered.iter().find(|spec| spec.name == tool) else { return Ok(()) };
    let own = built_in(tool);
    let parts = own.and_then(|own| own.list_of_parts());
    let mut schema = parts.map_or(parameters, |list| &parameters["properties"][list]["items"]).clone();
    // These tools refuse arguments that they do not know.
    if own.is_some_and(|own| own.can_be_listed()) {
        schema["additionalProperties"] = false.into();
    }
    // If omni cannot compile an MCP server's schema, checking is left to that server.
    let checked = Validator::new(&schema).map_or(Ok(()), |validator| validator.check(arguments));
    let refusal = |why| Problem::new(format!("those arguments do not suit {tool}: {why}")).fix("give them whole");
    Ok(checked.map_err(refusal)?)
}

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

/// Queues a command and waits until it is carried out: by the process that drives the family or, if none does, by this
/// one.
async fn send(journal: &Journal, run: RunId, command: &Command) -> Result<()> {
    let family = journal.family_of(run)?;
    let cancels = matches!(command, Command::Cancel { .. });
    let command = journal.leave_command(family, command)?;
    let mut poll = Poll::default();
    while !journal.is_obeyed(command)? {
        match open_undriven(journal, family)? {
            Some(family) => {
                if cancels {
                    family.run(family.id)?.record(Event::FoundStopped);
                }
                obey_commands(&family).await?;
                end_orphans(&family).await?;
            }
            None => poll.pause().await,
        }
    }
    Ok(())
}

/// Locks a family to record on it without driving it. `None` if another process holds it.
fn open_undriven(journal: &Journal, id: RunId) -> Result<Option<Arc<Family>>> {
    let open = |lock| Family::open(journal, id, lock, journal.workspace_of(id)?, Settings::default(), listable_tools());
    journal.try_lock(id)?.map(open).transpose()
}

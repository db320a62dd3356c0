//! `omni run` and `omni resume`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::drive::Driving;
use super::exit::Exit;
use super::find::{find_run, open_service, workspace};
use super::flags::{Checks, Which};
use super::input;
use super::inside::{ChildCommand, ParentProgram};
use super::team::{Chosen, TeamArgs};
use crate::runtime::{self, NewRun, Resumption, Service, Task};
use crate::types::id::RunId;
use crate::types::job::{MAX_TASK_BYTES, Role};
use crate::types::problem::Problem;
use crate::ui;

/// Give a task to the team's lead, and print its answer
#[derive(Args)]
#[command(after_help = "\
Examples:
  omni run \"fix the failing test\"
  git diff | omni run \"Review this change\"
  omni run --continue \"now add a test for it\"")]
pub struct Run {
    /// What to do. Text piped in is appended, or is the task
    task: Option<String>,
    #[command(flatten)]
    team: TeamArgs,
    /// Go on with this conversation, as a new run
    #[arg(long, value_name = "CHAT_ID")]
    chat: Option<String>,
    /// Go on with the conversation of the last run
    #[arg(long = "continue", conflicts_with = "chat")]
    continue_last: bool,
    /// Leave stdin unread
    #[arg(long)]
    no_stdin: bool,
    #[command(flatten)]
    driving: Driving,
    #[command(flatten)]
    checks: Checks,
}

impl Run {
    pub async fn run(mut self) -> Result<Exit> {
        let checked = self.checks.task()?;
        let service = open_service()?;
        let parent = ParentProgram::find()?;
        let chat = match (self.chat.as_deref().or(self.continue_last.then_some("last")), &parent) {
            (Some("last"), Some(parent)) => Some(parent.latest_call().await?),
            (chat, _) => chat.map(|chat| find_run(service.journal(), chat, self.team.dir.as_deref())).transpose()?,
        };
        if let Some(chat) = chat {
            self.team.default_to(runtime::recorded_team(service.journal(), service.journal().latest_in_chat(chat)?)?);
        }
        if let Some(parent) = parent {
            let query = task(self.task, self.no_stdin, self.driving.limits.timeout)?;
            let task = Task { query, chat_id: chat, agent: self.team.agent.clone(), ..checked };
            return parent.run(ChildCommand { task, map: None, team: self.team, driving: self.driving }).await;
        }
        let last_in_chat = chat.map(|chat| runtime::chat_to_continue(service.journal(), chat)).transpose()?;
        if let Some(chat) = chat.filter(|_| self.continue_last) {
            self.team.dir = Some(service.journal().workspace_of(service.journal().family_of(chat)?)?);
        }
        let chat_role = last_in_chat.as_ref().map(|(_, role)| role).filter(|_| self.team.agent.is_none());
        if let Some(Role::Agent(name) | Role::Worker { profile: Some(name), .. } | Role::Worker { lead: name, .. }) =
            chat_role
        {
            self.team.agent = Some(name.clone());
        }
        let Chosen { team, workspace } = self.team.choose()?;
        let task = Task {
            query: task(self.task, self.no_stdin, self.driving.limits.timeout)?,
            // Leave the agent unset to continue with the chat's own role, which may be an unnamed worker.
            agent: self.team.agent.filter(|_| chat_role.is_none_or(|role| team.agent(role).is_none())),
            chat_id: last_in_chat.map(|(last, _)| last),
            ..checked
        };
        self.driving.drive(&service, |settings| service.start(NewRun { team, workspace, settings }, task)).await
    }
}

fn task(given: Option<String>, no_stdin: bool, timeout: Option<Duration>) -> Result<String> {
    let too_long = || Problem::new("the task is over the limit of 16 MiB").fix("put the text in a file, and name it");
    let wait = input::Wait { notice: "waiting for text on stdin; pass --no-stdin to leave it unread", timeout };
    let piped = if no_stdin { None } else { input::piped(MAX_TASK_BYTES, too_long, wait)? };
    let parts = [given, piped.map(|text| text.trim_end().to_owned())];
    let task = parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n");
    match task.len() {
        0 => Err(Problem::new("there is no task").fix("give one, as in `omni run \"fix the failing test\"`").into()),
        1..=MAX_TASK_BYTES => Ok(task),
        _ => Err(too_long().into()),
    }
}

/// Continue a paused or interrupted run where it stopped
#[derive(Args)]
#[command(
    mut_arg("dir", |arg| arg.help("Where the workspace is now, if it has moved")),
    after_help = "\
Examples:
  omni resume last
  omni resume 3f9c --budget model_cost_usd=10
  omni resume 3f9c -C ../fresh-clone"
)]
pub struct Resume {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    resuming: Resuming,
}

#[derive(Args)]
pub struct Resuming {
    /// Go on although files that the run changed have since changed in some other way
    #[arg(long)]
    pub accept_changes: bool,
    /// Put the run's changes back, as in a fresh clone, into a checkout that has been reset
    #[arg(long)]
    pub restore: bool,
    #[command(flatten)]
    pub driving: Driving,
}

impl Resume {
    pub async fn run(self) -> Result<Exit> {
        let (service, run) = self.which.find()?;
        self.resuming.resume(&service, run, self.which.dir.as_deref()).await
    }
}

impl Resuming {
    pub async fn resume(self, service: &Service, run: RunId, dir: Option<&Path>) -> Result<Exit> {
        let workspace = dir.map(|dir| workspace(Some(dir))).transpose()?;
        let recorded = service.journal().workspace_of(service.journal().family_of(run)?)?;
        if workspace.is_none()
            && recorded.is_dir()
            && !crate::cli::find::workspace(None).is_ok_and(|here| here.starts_with(&recorded))
        {
            ui::note(&format!("the run works in {}; -C moves it to another folder", recorded.display()));
        }
        let how = Resumption { workspace, accept_changes: self.accept_changes, restore: self.restore };
        self.driving.drive(service, |settings| service.resume(run, &how, settings)).await
    }
}

//! When a script under `omni program` runs an omni command, the command sends its work to that program's socket.

use std::num::NonZeroU32;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Method};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::detach::announce;
use super::drive::{Driving, conclude};
use super::exit::Exit;
use super::find::open_service;
use super::flags::{Limits, Output};
use super::team::TeamArgs;
use crate::journal::Journal;
use crate::runtime::{CallStatus, Items, ProgramCall, RUN_VARIABLE, SOCKET_VARIABLE, Task};
use crate::serve::http::{Cap, Failure, Pool};
use crate::types::id::RunId;
use crate::types::problem::Problem;
use crate::{config, ui};

/// The program that this process runs inside.
pub struct ParentProgram(Client);

/// An `omni run` or `omni map` that is to become a child of the program.
pub struct ChildCommand {
    pub task: Task,
    pub map: Option<Items>,
    pub team: TeamArgs,
    pub driving: Driving,
}

impl ParentProgram {
    pub fn find() -> Result<Option<Self>> {
        let Some(socket) = std::env::var_os(SOCKET_VARIABLE).filter(|socket| !socket.is_empty()) else {
            return Ok(None);
        };
        let client = Client::builder().unix_socket(std::path::PathBuf::from(socket)).no_proxy().tls_certs_only([]);
        Ok(Some(Self(client.build()?)))
    }

    /// Runs the command as a child of the program, with the same result and exit code as it would have outside one. The
    /// program shows the progress.
    pub async fn run(&self, command: ChildCommand) -> Result<Exit> {
        command.check()?;
        let Driving { detach, output, limits: Limits { jobs, .. } } = command.driving;
        let call = command.call()?;
        let pool: Option<Pool> = match jobs.and_then(|jobs| NonZeroU32::new(jobs.try_into().ok()?)) {
            Some(cap) => Some(self.send(Method::POST, "/pools", &Cap { cap }).await?),
            None => None,
        };
        let called: Result<CallStatus> = self.send(Method::POST, &format!("/calls?wait={}", !detach), &call).await;
        if let Some(Pool { pool }) = pool {
            self.send::<()>(Method::DELETE, &format!("/pools/{pool}"), &()).await?;
        }

        let run = called?.run_id;
        let service = open_service()?;
        if detach {
            return announce(&service, run, output);
        }
        let report = conclude(&service, run, Output { quiet: true, ..output }, false)?;
        if output.json {
            ui::json(&report);
        }
        Ok(Exit::of(&report))
    }

    /// The run that `--continue` continues. The usual choice, the last top-level run, would be the program itself.
    pub async fn latest_call(&self) -> Result<RunId> {
        let latest: Option<RunId> = self.send(Method::GET, "/latest", &()).await?;
        Ok(latest
            .ok_or_else(|| Problem::new("this program has made no call to continue").fix("name a chat with --chat"))?)
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        let sent = self.0.request(method, format!("http://omni{path}")).json(body).send().await;
        let response = sent.with_context(|| format!("the program that {SOCKET_VARIABLE} names does not answer"))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.json().await?);
        }
        let Failure { error, fix } = response.json().await?;
        Err(if status.is_client_error() { Problem { cause: error, fix }.into() } else { anyhow!(error) })
    }
}

impl ChildCommand {
    fn check(&self) -> Result<(), Problem> {
        let Driving { limits, output, detach } = &self.driving;
        let flags = [
            ("--approvals", limits.approvals.is_some()),
            ("--budget", !limits.budget.is_empty()),
            ("--events", output.events),
            ("-C", self.team.dir.is_some()),
            ("-j", limits.jobs.is_some() && *detach),
        ];
        flags.into_iter().find(|(_, given)| *given).map_or(Ok(()), |(flag, _)| {
            Err(Problem::new(format!("{flag} holds for a whole program")).fix("give it to `omni program`"))
        })
    }

    fn call(self) -> Result<ProgramCall> {
        let TeamArgs { team, model, .. } = self.team;
        let team = team.map(std::path::absolute).transpose()?;
        let model = config::chosen_model(model);
        let timeout = self.driving.limits.timeout.map(|limit| limit.as_secs_f64());
        Ok(ProgramCall {
            verify: self.task.verify.clone(),
            task: self.task,
            team,
            model,
            timeout,
            map: self.map,
            capture: false,
        })
    }
}

/// If `run` is a child of the program that this process runs inside, waits for it through the program's socket. The
/// program can pause only if it knows that its script is waiting.
pub async fn wait_as_program(journal: &Journal, run: RunId) -> Result<()> {
    let is_ours = std::env::var(RUN_VARIABLE).ok() == Some(journal.family_of(run)?.to_string());
    if let Some(parent) = ParentProgram::find()?.filter(|_| is_ours) {
        parent.send::<CallStatus>(Method::GET, &format!("/calls/{run}?wait=true"), &()).await?;
    }
    Ok(())
}

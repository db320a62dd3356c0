//! `execute`: a shell command line, in the sandbox where there is one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::arguments::number;
use super::blocking::SLOW;
use super::sandbox::{Bubblewrap, Cell};
use super::skills::Skill;
use super::{Plan, Toolshed, Workspace};
use crate::action::{Action, Capability, Preview};
use crate::builtin::EXECUTE;
use crate::config::Agent;
use crate::message::{Outcome, ToolResult, ToolSpec};
use crate::process::{self, Finished};

const DEFAULT_SECONDS: f64 = 120.0;
const MAX_SECONDS: f64 = 3600.0;

pub fn spec(agent: &Agent) -> ToolSpec {
    let network = if agent.sandbox.network { "" } else { " Expect no network." };
    ToolSpec {
        name: EXECUTE.into(),
        description: format!(
            "Run a bash command in the workspace. Only files there last: /tmp is fresh each time, and background \
             processes end with the command. .git is read-only.{network} `timeout` is in seconds: 120, up to 3600."
        ),
        parameters: json!({
            "type": "object",
            "properties": {"command": {"type": "string"}, "timeout": {"type": "integer"}},
            "required": ["command"],
        }),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Execute {
    pub command: String,
    #[serde(default, deserialize_with = "number")]
    timeout: Option<f64>,
}

impl Execute {
    pub fn limit(&self) -> Result<Duration, String> {
        match self.timeout.unwrap_or(DEFAULT_SECONDS) {
            seconds if seconds > 0.0 && seconds <= MAX_SECONDS => Ok(Duration::from_secs_f64(seconds)),
            _ => Err(format!("Bad arguments: timeout is in seconds, above 0 and up to {MAX_SECONDS}.")),
        }
    }
}

/// Runs one agent's commands.
#[derive(Clone)]
pub struct Shell {
    pub shed: Arc<Toolshed>,
    pub agent: Arc<Agent>,
    pub workspace: Arc<Workspace>,
    pub skills: Arc<[Arc<Skill>]>,
}

impl Shell {
    pub fn plan(&self, line: &str, limit: Duration) -> Plan {
        let sandbox = self.shed.sandbox(&self.workspace);
        let capability = if sandbox.is_ok() { Capability::Exec } else { Capability::HostExec };
        let (command, in_worktree) = (Some(line.to_owned()), self.workspace.in_worktree);
        let action = Action { command, in_worktree, ..Action::new(capability, EXECUTE) };
        let preview = Preview::Command { line: line.to_owned(), unconfined: sandbox.clone().err() };
        // One stream keeps output and errors in the order in which they were printed.
        let (this, script) = (self.clone(), format!("exec 2>&1; {line}"));
        Plan::program(action, false, preview, move || async move {
            let ran = match sandbox {
                Ok(bubblewrap) => this.run_confined(bubblewrap, &script, limit).await,
                Err(_) => this.run_on_host(&script, limit).await,
            };
            ran.unwrap_or_else(|why| ToolResult::error(format!("The command could not start: {why}.")))
        })
    }

    async fn run_on_host(&self, script: &str, limit: Duration) -> Result<ToolResult, String> {
        let mut command = self.shed.withheld().command(interpreter(), self.workspace.root());
        command.args(["-c", script]);
        Ok(report(process::run(command, &[], limit).await.map_err(|error| error.to_string())?, limit, &[]))
    }

    async fn run_confined(
        &self,
        bubblewrap: Arc<Bubblewrap>,
        script: &str,
        limit: Duration,
    ) -> Result<ToolResult, String> {
        let this = self.clone();
        let cell = SLOW.run(move || {
            Cell::build(bubblewrap, &this.workspace, &this.agent.sandbox, &this.skills)
                .map_err(|error| error.to_string())
        });
        let cell = cell.await?;
        let mut command = cell.command(&self.agent.sandbox, self.shed.withheld());
        command.args([interpreter(), "-c", script]);
        let finished = process::run(command, &[], limit).await.map_err(|error| error.to_string())?;
        let output = if finished.succeeded() { "" } else { &finished.stdout };
        let mut hints = cell.hints(&self.agent.sandbox, self.shed.team.file.is_some(), output);
        for hint in &hints {
            self.shed.warn_once(format!("{}'s command failed in the sandbox. {hint}", self.agent.name));
        }
        for restored in cell.sentry.restore() {
            self.shed.warn_once(format!("{} ran a command: {restored}", self.agent.name));
            hints.push(restored);
        }
        Ok(report(finished, limit, &hints))
    }
}

fn interpreter() -> &'static str {
    ["/bin/bash", "/usr/local/bin/bash"].into_iter().find(|path| Path::new(path).exists()).unwrap_or("/bin/sh")
}

fn report(finished: Finished, limit: Duration, hints: &[String]) -> ToolResult {
    let (outcome, ending) = match finished.status {
        Some(status) if status.success() => (Outcome::Success, process::ending(status)),
        Some(status) => (Outcome::Error, process::ending(status)),
        None => (Outcome::Timeout, format!("timed out after {} s, and was stopped", limit.as_secs_f64())),
    };
    let mut text = finished.output();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text += &format!("[{ending}]");
    text.extend(hints.iter().map(|hint| format!("\n[sandbox: {hint}]")));
    ToolResult::new(outcome, text)
}

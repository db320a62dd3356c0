//! Runs a shell command line, in the sandbox where there is one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use tokio::task::spawn_blocking;

use super::permit::Permit;
use super::plan::Plan;
use super::team_tools::TeamTools;
use crate::config::Agent;
use crate::fs::blocking::SLOW;
use crate::process::{self, Finished};
use crate::sandbox::{Bubblewrap, SandboxSpec};
use crate::types::action::{Action, Capability, Preview};
use crate::types::builtin::EXECUTE;
use crate::types::message::{Outcome, ToolResult};
use crate::workspace::{Skill, Workspace};

/// Runs one agent's commands.
#[derive(Clone)]
pub struct Shell {
    pub team_tools: Arc<TeamTools>,
    pub agent: Arc<Agent>,
    pub workspace: Arc<Workspace>,
    pub skills: Arc<[Arc<Skill>]>,
    /// The run's own folder, which commands see as `/tmp`.
    pub temporary: PathBuf,
}

impl Shell {
    pub fn plan(&self, line: &str, limit: Duration) -> Plan {
        let sandbox = self.team_tools.sandbox(&self.workspace);
        let capability = if sandbox.is_ok() { Capability::Exec } else { Capability::HostExec };
        let command = Some(line.to_owned());
        let in_worktree = self.workspace.in_worktree;
        let action = Action { command, in_worktree, ..Action::new(capability, EXECUTE) };
        let preview = Preview::Command { line: line.to_owned(), unconfined: sandbox.clone().err() };
        // One stream keeps output and errors in the order in which they were printed.
        let this = self.clone();
        let script = format!("exec 2>&1; {line}");
        let is_recorded = sandbox.as_ref().is_ok_and(|bubblewrap| bubblewrap.cannot_record.is_none());
        let plan = Plan::program(action, false, preview, move |permit| async move {
            let ran = match sandbox {
                Ok(bubblewrap) => this.run_confined(bubblewrap, &script, limit, &*permit).await,
                Err(_) => this.run_on_host(&script, limit, &*permit).await,
            };
            ran.unwrap_or_else(|why| ToolResult::error(format!("The command could not start: {why}.")))
        });
        plan.opaque_if(!is_recorded).stopping_itself_if(true)
    }

    async fn run_on_host(&self, script: &str, limit: Duration, permit: &dyn Permit) -> Result<ToolResult, String> {
        let mut command = self.team_tools.withheld().command(interpreter(), self.workspace.root());
        command.args(["-c", script]);
        let finished = process::run(command, &[], limit, permit.stop()).await.map_err(|error| error.to_string())?;
        Ok(report(finished, limit, &[]))
    }

    async fn run_confined(
        &self,
        bubblewrap: Arc<Bubblewrap>,
        script: &str,
        limit: Duration,
        permit: &dyn Permit,
    ) -> Result<ToolResult, String> {
        if let Some(why) = &bubblewrap.cannot_record {
            self.team_tools.warn_once(format!(
                "this system does not let omni follow a command's changes ({why}), so undo covers only the files \
                 that git does not ignore"
            ));
        }
        let this = self.clone();
        let spec = SLOW.run(move || {
            SandboxSpec::build(bubblewrap, &this.workspace, &this.agent.sandbox, &this.skills, &this.temporary)
                .map_err(|error| error.to_string())
        });
        let spec = spec.await?;
        let mut command = spec.command(&self.agent.sandbox, self.team_tools.withheld());
        command.args([interpreter(), "-c", script]);
        let recorder = spec.record(&mut command, &self.workspace, permit.command_log());
        let recorder = recorder.map_err(|error| error.to_string())?;
        let finished = process::run(command, &[], limit, permit.stop()).await;
        let notes = spawn_blocking(|| recorder.map(|recorder| recorder.finish()).unwrap_or_default()).await;
        let finished = finished.map_err(|error| error.to_string())?;

        let output = if finished.succeeded() { "" } else { &finished.stdout };
        let mut hints = spec.hints(&self.agent.sandbox, self.team_tools.team.file.is_some(), output);
        for hint in &hints {
            self.team_tools.warn_once(format!("{}'s command failed in the sandbox. {hint}", self.agent.name));
        }
        for note in first_few(notes.unwrap_or_default()).into_iter().chain(spec.guard.restore()) {
            self.team_tools.warn_once(format!("{} ran a command: {note}", self.agent.name));
            hints.push(note);
        }
        Ok(report(finished, limit, &hints))
    }
}

/// Keeps the first few distinct notes, since a command such as `rm -r` may be refused thousands of times.
fn first_few(notes: Vec<String>) -> Vec<String> {
    const SHOWN: usize = 5;
    let mut notes = Vec::from_iter(IndexSet::<String>::from_iter(notes));
    if notes.len() > SHOWN {
        let more = notes.drain(SHOWN..).count();
        notes.push(format!("There are {more} more like that."));
    }
    notes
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

//! The team's hooks: commands that are told what a run is doing.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::config;
use crate::runtime::family::{Family, LoadedTeam, Run, Stopped};
use crate::runtime::workdir::WorkDir;
use crate::state::Status;
use crate::types::finish::End;
use crate::types::message::ToolResult;

/// Runs the team's hooks for one run.
pub struct Hooks<'a> {
    pub family: &'a Arc<Family>,
    pub run: &'a Arc<Run>,
    pub team: &'a LoadedTeam,
    /// Where the hooks' commands run.
    pub folder: &'a Path,
    /// `None` for a run that is not being executed.
    pub workdir: Option<&'a Arc<WorkDir>>,
}

impl Hooks<'_> {
    pub async fn run_start(&self) -> Result<(), Stopped> {
        let details = || json!({"query": self.run.start.request.message});
        self.while_working(|hooks| &hooks.run_start, |command| self.notify("run_start", command, details)).await
    }

    /// The inner error is the hook's reason for refusing the call.
    pub async fn before_tool(&self, tool_name: &str, arguments: &Value) -> Result<Result<(), String>, Stopped> {
        let details = || json!({"tool_name": tool_name, "arguments": arguments});
        self.while_working(|hooks| &hooks.before_tool, |command| self.fire("before_tool", command, details)).await
    }

    pub async fn after_tool(&self, tool_name: &str, arguments: &Value, result: &ToolResult) {
        let ToolResult { outcome, text } = result;
        let details = || json!({"tool_name": tool_name, "arguments": arguments, "outcome": outcome, "result": text});
        _ = self.while_working(|hooks| &hooks.after_tool, |command| self.notify("after_tool", command, details)).await;
    }

    pub async fn run_end(&self) {
        let Some(finish) = self.run.state().finish.clone() else { return };
        let details = || {
            let response = if let End::Succeeded { response, .. } = &finish.end { Some(response) } else { None };
            let error = if let End::Failed(failure) = &finish.end { Some(&failure.error) } else { None };
            json!({"status": Status::of_end(&finish.end), "response": response, "error": error, "usage": finish.usage})
        };
        self.notify("run_end", &self.team.config.hooks.run_end, details).await;
    }

    /// Runs a hook unless the run is stopped. In a worktree, the files that the hook changes are recorded as the run's
    /// work, since the hook may be a formatter.
    async fn while_working<'a, F: Future>(
        &'a self,
        which: fn(&config::Hooks) -> &Option<Vec<String>>,
        run: impl FnOnce(&'a Option<Vec<String>>) -> F,
    ) -> Result<F::Output, Stopped> {
        let command = which(&self.team.config.hooks);
        let hook = self.run.unless_stopped(run(command));
        match self.workdir.filter(|workdir| command.is_some() && workdir.tree.is_some()) {
            Some(workdir) => Box::pin(workdir.compared(self.family, self.run, None, hook)).await,
            None => hook.await,
        }
    }

    async fn notify(&self, event: &str, command: &Option<Vec<String>>, details: impl FnOnce() -> Value) {
        if let Err(why) = self.fire(event, command, details).await {
            self.family.warn(&format!("the {event} hook: {why}"));
        }
    }

    async fn fire(
        &self,
        event: &str,
        command: &Option<Vec<String>>,
        details: impl FnOnce() -> Value,
    ) -> Result<(), String> {
        let Some(command) = command else { return Ok(()) };
        let run = self.run;
        let mut payload = details();
        let common = json!({
            "event": event, "run_id": run.id, "session_id": run.start.session, "agent_id": run.start.name,
            "spawned": run.start.parent.is_some(),
        });
        common.as_object().into_iter().flatten().for_each(|(key, value)| payload[key] = value.clone());
        // A worktree in which nothing changed is gone by the time that its run has ended.
        let folder = if self.folder.is_dir() { self.folder } else { &self.family.workspace };
        Box::pin(self.team.tools.run_hook(command, folder, &payload)).await
    }
}

//! Removes secrets from a team before a run records it, and restores them when the run is resumed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::credentials::{WITHHELD, without_credentials, without_literals};
use super::load::{find_file, load_found, read_team};
use super::source::Source;
use super::team::{Agent, McpServer, ModelConfig, Team};
use super::template::Template;
use super::text::shown;
use crate::types::job::Role;
use crate::types::problem::Problem;

impl Team {
    /// A copy that is safe to record: it has no literal header values, MCP `env` values or credentials in URLs.
    pub fn recordable(&self) -> Self {
        let mut team = self.clone();
        team.each_agent(|_, agent| agent.model = recordable_model(&agent.model));
        team.mcp_servers.values_mut().for_each(|server| *server = recordable_server(server));
        team
    }

    /// Prepares a team that was recorded in the workspace `from` to continue in the workspace of `source`.
    pub fn resumed(mut self, from: &Path, source: &Source) -> Result<Self, Problem> {
        let to = &source.workspace;
        if from != to {
            self.relocate(from, to);
        }
        let file = self.file.clone().or_else(|| find_file(to)).filter(|file| file.is_file());
        // What was withheld is read from the file again, and a changed value may be one that nobody has accepted.
        if let Some(file) = file.as_ref().filter(|_| self.found && from == to && has_withheld_values(&self))
            && let Some(untrusted) = load_found(file, source)?.untrusted
        {
            return Err(untrusted.problem());
        }
        let current = file.map(|file| read_team(&file, source)).transpose()?.map(|loaded| loaded.team);
        if let Some(current) = &current {
            self.add_current_restrictions(current);
        }
        self.restore(current.as_ref()).map_err(|what| {
            let file = self.file.as_deref().map_or("the team file".to_owned(), shown);
            Problem::new(format!("the secrets of {what} were not recorded, and {file} no longer has them"))
                .fix("put those lines back as they were when the run began")
        })?;
        Ok(self)
    }

    /// Adds the `deny` and `ask` rules of the current team file, so that an edit can tighten a resumed run's policy but
    /// never loosen it.
    fn add_current_restrictions(&mut self, current: &Self) {
        self.policy.absorb(&current.policy);
        self.each_agent(|role, agent| {
            let (Role::Agent(name) | Role::Worker { lead: name, .. }) = role;
            let Some(now) = current.agent(role).or(current.agents.get(name)).map(|now| &now.governance) else { return };
            agent.governance.added.absorb(&now.added);
            if now.enabled && !(agent.governance.enabled && now.own == agent.governance.own) {
                agent.governance.added.absorb(&now.own);
            }
        });
    }

    /// Copies withheld values back from the current team file. A server or endpoint must be otherwise unchanged, so
    /// that an edit to the file cannot send its secrets somewhere else.
    fn restore(&mut self, current: Option<&Self>) -> Result<(), String> {
        for (name, server) in self.mcp_servers.iter_mut().filter(|(_, server)| has_withheld_values(server)) {
            let now =
                current.and_then(|team| team.mcp_servers.get(name)).filter(|now| recordable_server(now) == *server);
            *server = now.ok_or_else(|| format!("the MCP server `{name}`"))?.clone();
        }
        let mut restored = Ok(());
        self.each_agent(|role, Agent { name, model, .. }| {
            if !has_withheld_values(&(&model.base_url, &model.headers)) {
                return;
            }
            let now = current.and_then(|team| team.agent(role)).map(|now| (&now.model, recordable_model(&now.model)));
            match now.filter(|(_, kept)| kept.base_url == model.base_url && kept.headers == model.headers) {
                Some((now, _)) => {
                    model.base_url = now.base_url.clone();
                    model.headers = now.headers.clone();
                }
                None => restored = Err(format!("the model of `{name}`")),
            }
        });
        restored
    }

    pub fn relocate(&mut self, from: &Path, to: &Path) {
        let move_path = |path: &mut PathBuf| *path = moved(path, from, to).unwrap_or_else(|| path.clone());
        let move_word = |word: &mut String| {
            if let Some(path) = moved(Path::new(word), from, to) {
                *word = path.to_string_lossy().into_owned();
            }
        };
        self.file.iter_mut().chain(&mut self.protected).for_each(move_path);
        let hooks = &mut self.hooks;
        let hooks = [&mut hooks.run_start, &mut hooks.before_tool, &mut hooks.after_tool, &mut hooks.run_end];
        let commands = self.tools.values_mut().map(|tool| &mut tool.command).chain(hooks.into_iter().flatten());
        commands.flatten().for_each(move_word);
        for server in self.mcp_servers.values_mut() {
            if let McpServer::Stdio { command, args, .. } = server {
                args.iter_mut().chain([command]).for_each(|word| move_word(&mut word.0));
            }
        }
        self.each_agent(|_, Agent { skills, sandbox, .. }| {
            skills.iter_mut().chain(&mut sandbox.readable).chain(&mut sandbox.writable).for_each(move_path);
        });
    }

    fn each_agent(&mut self, mut change: impl FnMut(&Role, &mut Agent)) {
        for (name, agent) in &mut self.agents {
            let agent = Arc::make_mut(agent);
            change(&Role::Agent(name.clone()), agent);
            let Some(workers) = &mut agent.workers else { continue };
            let profiles = workers.profiles.iter_mut().map(|(profile, worker)| (Some(profile.clone()), worker));
            for (profile, worker) in profiles.chain([(None, &mut workers.plain)]) {
                change(&Role::Worker { lead: name.clone(), profile }, Arc::make_mut(worker));
            }
        }
    }
}

/// Translates a path after the workspace has moved from `from` to `to`. A path above the workspace, such as a team file
/// at the repository's root, is translated only if it exists at the new location.
fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    if let Ok(inside) = path.strip_prefix(from) {
        return Some(to.join(inside));
    }
    let (from, to) = from.parent().zip(to.parent()).filter(|_| from.file_name() == to.file_name())?;
    moved(path, from, to).filter(|path| path.exists())
}

fn has_withheld_values(recorded: &impl serde::Serialize) -> bool {
    serde_json::to_string(recorded).is_ok_and(|text| text.contains(WITHHELD))
}

fn recordable_model(model: &ModelConfig) -> ModelConfig {
    let base_url = model.base_url.as_ref().map(recordable_word);
    ModelConfig { base_url, headers: recordable_values(&model.headers), ..model.clone() }
}

fn recordable_server(server: &McpServer) -> McpServer {
    match server {
        McpServer::Http { url, headers } => {
            McpServer::Http { url: recordable_word(url), headers: recordable_values(headers) }
        }
        McpServer::Stdio { command, args, env } => {
            let args = args.iter().map(recordable_word).collect();
            McpServer::Stdio { command: command.clone(), args, env: recordable_values(env) }
        }
    }
}

fn recordable_word(word: &Template) -> Template {
    Template(without_credentials(&word.0))
}

fn recordable_values(values: &IndexMap<String, Template>) -> IndexMap<String, Template> {
    values.iter().map(|(name, value)| (name.clone(), Template(without_literals(&value.0)))).collect()
}

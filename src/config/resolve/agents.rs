//! Declared agents.

use std::path::PathBuf;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::resolver::{Resolver, is_variable_name};
use crate::config::schema::expand_schema;
use crate::config::team::{Agent, ContextManagement, Sandbox, Strategy};
use crate::config::text::shown;
use crate::config::written;
use crate::config::yaml::{self, Either, Location};
use crate::types::builtin::{EXECUTE, FILE_TOOLS};
use crate::types::problem::Problem;

impl Resolver<'_> {
    pub fn agent(
        &mut self,
        name: &str,
        written: &written::Agent,
        team_model: &written::Model,
        location: &Location,
    ) -> Result<Agent, Problem> {
        self.agent_names.check_list(&written.sub_agents, &location.at("sub_agents"))?;
        self.server_names.check_list(&written.mcp_servers, &location.at("mcp_servers"))?;
        let leads = written.enable_subagents;
        if !leads && !written.worker_profiles.is_empty() {
            let cause = format!("`{name}` has worker_profiles, but cannot start workers");
            return Err(location.at("worker_profiles").problem(cause).fix("add `enable_subagents: true`"));
        }
        let mut tools = self.tools(written.tools.as_deref().unwrap_or(&["files".to_owned()]), &location.at("tools"))?;
        tools.extend(leads.then(|| "read_file".to_owned()));
        let governance = self.governance(name, &written.governance_config, &location.at("governance_config"))?;
        if tools.contains(EXECUTE) {
            self.concerns.add(format!("`{name}` can run commands, under {}", governance.profile.name()), &());
        }

        let laid = self.check_and_merge(team_model, &written.model_config, &location.at("model_config"))?;
        let (context_management, offload_above) = long_run_settings(written);
        let mut agent = Agent {
            name: name.to_owned(),
            description: written.description.as_deref().unwrap_or_default().trim().to_owned(),
            instruction: self.instruction(
                &written.system_instruction,
                self.folder,
                &location.at("system_instruction"),
            )?,
            model: self.model(&laid, &location.at("model_config"))?,
            reasoning_effort: written.reasoning_effort,
            tools: tools.into_iter().collect(),
            mcp_servers: written.mcp_servers.clone(),
            sub_agents: written.sub_agents.clone(),
            workers: None,
            governance,
            max_steps: written.max_steps.map_or(50, |steps| steps.0),
            tool_call_timeout: written.tool_call_timeout.map_or(180, |timeout| timeout.whole()),
            subagent_timeout: written.subagent_timeout.map(|timeout| timeout.whole()),
            output_schema: self.output_schema(&written.output_schema, &location.at("output_schema"))?,
            verify: self.verify(name, &written.verify, &location.at("verify"))?,
            attempts: written.attempts.map_or(1, |attempts| attempts.0),
            worktree: written.worktree,
            context_management,
            offload_above,
            skills: self.skills(&written.skills, &location.at("skills"))?,
            sandbox: self.sandbox(name, &written.sandbox, &location.at("sandbox"))?,
        };
        if leads {
            agent.workers =
                Some(self.workers(&agent, &laid, &written.worker_profiles, &location.at("worker_profiles"))?);
        }
        Ok(agent)
    }

    /// Checks the tool names, and expands `files` into the individual file tools.
    pub fn tools(&self, names: &[String], location: &Location) -> Result<IndexSet<String>, Problem> {
        self.tool_names.check_list(names, location)?;
        let spelled = names.iter().flat_map(|name| match name.as_str() {
            "files" => FILE_TOOLS.to_vec(),
            name => vec![name],
        });
        Ok(spelled.map(str::to_owned).collect())
    }

    pub fn verify(
        &mut self,
        name: &str,
        command: &Option<String>,
        location: &Location,
    ) -> Result<Option<String>, Problem> {
        let Some(command) = command else { return Ok(None) };
        if command.trim().is_empty() {
            return Err(location.problem("verify is empty").fix("give a shell command, or remove the key"));
        }
        self.concerns.add(format!("`{name}` is verified by running: {command}"), &());
        Ok(Some(command.clone()))
    }

    fn output_schema(
        &mut self,
        written: &Option<Either<String, Map<String, Value>>>,
        location: &Location,
    ) -> Result<Option<Value>, Problem> {
        let (value, location) = match written {
            None => return Ok(None),
            Some(Either::Full(fields)) => (Value::Object(fields.clone()), location.clone()),
            Some(Either::Short(file)) => {
                let path = self.folder.join(file);
                yaml::parse(shown(&path), self.named_text(&path, location)?)?
            }
        };
        expand_schema(&value, &location).map(Some)
    }

    fn skills(&mut self, folders: &[String], location: &Location) -> Result<Vec<PathBuf>, Problem> {
        let resolved = folders.iter().enumerate().map(|(index, folder)| {
            let path = self.path(folder);
            if !path.is_dir() {
                let cause = format!("there is no folder `{folder}` of skills");
                return Err(location.at(index).problem(cause).fix("give its path from the team file's folder"));
            }
            Ok(self.register_model_input(&path))
        });
        resolved.collect()
    }

    fn sandbox(&mut self, name: &str, written: &written::Sandbox, location: &Location) -> Result<Sandbox, Problem> {
        let written::Sandbox { network, readable, writable, env } = written;
        if let Some(index) = env.iter().position(|variable| !is_variable_name(variable)) {
            let fix = "list names only, as in `env: [DATABASE_URL]`";
            return Err(location.at("env").at(index).problem("this is not the name of a variable").fix(fix));
        }
        let paths = |written: &[String]| -> Vec<PathBuf> {
            written.iter().map(|path| self.path(path)).map(|path| path.canonicalize().unwrap_or(path)).collect()
        };
        let sandbox =
            Sandbox { network: *network, readable: paths(readable), writable: paths(writable), env: env.clone() };
        let opened = (network.then(|| "use the network".to_owned()).into_iter())
            .chain(sandbox.readable.iter().map(|path| format!("read {}", path.display())))
            .chain(sandbox.writable.iter().map(|path| format!("write {}", path.display())))
            .chain(env.iter().map(|variable| format!("see ${variable}")));
        opened.for_each(|opening| self.concerns.add(format!("commands of `{name}` can {opening}"), &()));
        Ok(sandbox)
    }
}

/// Context management and the offloading threshold. An agent that leads workers cannot turn them off.
fn long_run_settings(agent: &written::Agent) -> (Option<ContextManagement>, Option<usize>) {
    fn split<T>(setting: &Option<Either<bool, T>>, enabled: fn(&T) -> Option<bool>) -> (bool, Option<&T>) {
        match setting {
            None => (true, None),
            Some(Either::Short(on)) => (*on, None),
            Some(Either::Full(values)) => (enabled(values).unwrap_or(true), Some(values)),
        }
    }
    let (manages, context) = split(&agent.context_management, |context| context.enabled);
    let (offloads, offload) = split(&agent.tool_offload, |offload| offload.enabled);
    let context = ContextManagement {
        value: context.and_then(|context| context.value).map(|tokens| tokens.0.into()),
        threshold_percent: context.and_then(|context| context.threshold_percent).map_or(75, |percent| percent.0 as u8),
        strategy: context.and_then(|context| context.strategy).unwrap_or(Strategy::SummarizeAndTruncate),
        preserve_recent: context.and_then(|context| context.preserve_recent).map_or(4, |recent| recent.0 as usize),
    };
    let threshold = offload.and_then(|offload| offload.threshold_bytes).map_or(16_000, |bytes| bytes.0 as usize);
    ((manages || agent.enable_subagents).then_some(context), (offloads || agent.enable_subagents).then_some(threshold))
}

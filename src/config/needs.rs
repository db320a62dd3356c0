//! Checks that the environment has the keys, variables and programs that a run will need.

use super::team::{Agent, Hooks, McpServer, ModelConfig, Team};
use super::template::{Template, strings};
use crate::fs::tree::is_executable;
use crate::types::job::Role;
use crate::types::problem::Problem;
use crate::types::provider::{Provider, is_set};

impl Team {
    /// Prefixes `problem` with the file and line where `text` is first written, if that is known.
    pub fn locate(&self, text: &str, problem: Problem) -> Problem {
        match self.mentions.locations.get(text) {
            Some(location) => location.locate(problem),
            None => problem,
        }
    }

    /// Checks the settings and API keys of every agent that `role` can reach.
    pub fn check_reachable(&self, role: &Role) -> Result<(), Problem> {
        self.check_settings(role)?;
        self.reachable(role).into_iter().try_for_each(|agent| self.check_key(agent))
    }

    /// Checks the model and MCP server settings of every agent that `role` can reach, but not their API keys.
    pub fn check_settings(&self, role: &Role) -> Result<(), Problem> {
        for agent in self.reachable(role) {
            self.check_model(agent)?;
            for server in agent.mcp_servers.iter().filter_map(|name| self.mcp_servers.get(name)) {
                match server {
                    McpServer::Http { url, headers } => self.check_endpoint(Some(url), headers.values())?,
                    McpServer::Stdio { command, args, env } => {
                        [command]
                            .into_iter()
                            .chain(args)
                            .chain(env.values())
                            .try_for_each(|t| self.expand(t).map(drop))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Checks that the programs of the tools, servers and hooks that `role` can reach are installed. A run does not
    /// require this: if a program is missing, it continues and tells the model.
    pub fn check_programs(&self, role: &Role) -> Result<(), Problem> {
        let Hooks { run_start, before_tool, after_tool, run_end } = &self.hooks;
        let mut commands: Vec<_> = [run_start, before_tool, after_tool, run_end].into_iter().flatten().collect();
        let mut programs = Vec::new();
        for agent in self.reachable(role) {
            commands.extend(agent.tools.iter().filter_map(|name| Some(&self.tools.get(name)?.command)));
            for server in agent.mcp_servers.iter().filter_map(|name| self.mcp_servers.get(name)) {
                // Skip a server that sets its own PATH, since its program is not looked up on ours.
                if let McpServer::Stdio { command, env, .. } = server
                    && !env.contains_key("PATH")
                {
                    programs.push((&command.0, self.expand(command)?));
                }
            }
        }
        programs.extend(commands.iter().filter_map(|words| words.first()).map(|program| (program, program.clone())));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_installed = |program| std::env::split_paths(&path).any(|folder| is_executable(&folder.join(program)));
        programs.iter().find(|(_, program)| !is_installed(program)).map_or(Ok(()), |(written, _)| {
            let problem = match written.contains('/') {
                true => Problem::new(format!("{written} is not executable")).fix("run `chmod +x` on it"),
                false => {
                    Problem::new(format!("the program `{written}` is not on PATH")).fix("install it, or give its path")
                }
            };
            Err(self.locate(written, problem))
        })
    }

    /// Says which model omni picked, if `role` can reach an agent that names none.
    pub fn picked_model(&self, role: &Role) -> Option<String> {
        let mut models = self.reachable(role).into_iter().map(|agent| &agent.model);
        let config = models.find(|config| self.mentions.picked.contains_key(&config.model))?;
        let provider = config.provider.name();
        let key = config.api_key_env.as_deref().filter(|key| is_set(key))?;
        Some(format!("using {provider}/{}, since {key} is set; choose another with --model", config.model))
    }

    fn check_model(&self, agent: &Agent) -> Result<(), Problem> {
        let ModelConfig { provider, model, base_url, headers, extra, .. } = &agent.model;
        let lacks_address = *provider == Provider::OpenaiCompatible && base_url.is_none();
        if let Some(key) = model.trim().is_empty().then_some("model").or(lacks_address.then_some("base_url")) {
            let problem = Problem::new(format!("the provider `{}` needs a {key}", provider.name()));
            let file = if self.file.is_some() { "the team file" } else { "a team file, which `omni init` writes" };
            let or = if key == "base_url" { ", or export OMNI_BASE_URL" } else { "" };
            let fix = format!("add `{key}:` to model_config in {file}{or}");
            return Err(self.locate(provider.name(), problem.fix(fix)));
        }
        for text in extra.values().flat_map(strings).chain([model.as_str()]) {
            self.expand(&Template(text.to_owned()))?;
        }
        self.check_endpoint(base_url.as_ref(), headers.values())
    }

    fn check_key(&self, agent: &Agent) -> Result<(), Problem> {
        let ModelConfig { provider, model, api_key_env, .. } = &agent.model;
        let Some(key) = api_key_env.as_ref().filter(|key| !is_set(key)) else { return Ok(()) };
        if self.mentions.picked.get(model) == Some(&true) && Some(key.as_str()) == provider.key_variable() {
            return Err(Problem::new("no model is named, and no provider's key is set").fix(
                "export OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, \
                 or name a local model, as in `--model ollama/qwen3`, or `--model openai-compatible/NAME` \
                 with OMNI_BASE_URL",
            ));
        }
        let cause = format!("{key} is not set, and `{}` needs it for {}/{model}", agent.name, provider.name());
        Err(self.locate(key, Problem::new(cause).fix(format!("export {key}, or choose another model"))))
    }

    /// Checks a URL and its headers. Errors quote neither, since either may hold a secret.
    fn check_endpoint<'a>(
        &self,
        url: Option<&Template>,
        mut headers: impl Iterator<Item = &'a Template>,
    ) -> Result<(), Problem> {
        if let Some(url) = url
            && !url::Url::parse(&self.expand(url)?).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        {
            let problem = Problem::new("the address is not an HTTP URL").fix("start it with http:// or https://");
            return Err(self.locate(&url.0, problem));
        }
        headers.try_for_each(|header| {
            let problem = || Problem::new("the header's value holds a control character").fix("keep it to one line");
            let value = http::HeaderValue::try_from(self.expand(header)?);
            value.map(drop).map_err(|_| self.locate(&header.0, problem()))
        })
    }

    fn expand(&self, template: &Template) -> Result<String, Problem> {
        template.expand().map_err(|problem| self.locate(&template.0, problem))
    }
}

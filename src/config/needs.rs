//! Checks that the environment has the keys and variables that a run will need.

use std::collections::HashMap;

use super::provider::is_set;
use super::yaml::Place;
use super::{Agent, Loaded, McpServer, ModelConfig, Provider, Role, Template, record};
use crate::problem::Problem;

/// Where each template, provider and key variable is first written.
#[derive(Default)]
pub(super) struct Mentions {
    places: HashMap<String, Place>,
    /// The models that omni picked itself, and whether it picked the provider too.
    pub picked: HashMap<String, bool>,
}

impl Mentions {
    pub fn add(&mut self, text: &str, place: &Place) {
        self.places.entry(text.to_owned()).or_insert_with(|| place.clone());
    }

    fn locate(&self, text: &str, problem: Problem) -> Problem {
        match self.places.get(text) {
            Some(place) => place.locate(problem),
            None => problem,
        }
    }
}

impl Loaded {
    /// Checks the keys and variables of everything that `role` can reach.
    pub fn check_reachable(&self, role: &Role) -> Result<(), Problem> {
        self.check_settings(role)?;
        self.team.reachable(role).into_iter().try_for_each(|agent| self.check_key(agent))
    }

    /// All of that but the models' keys.
    pub fn check_settings(&self, role: &Role) -> Result<(), Problem> {
        for agent in self.team.reachable(role) {
            self.check_model(agent)?;
            for server in agent.mcp_servers.iter().filter_map(|name| self.team.mcp_servers.get(name)) {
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

    /// Says which model omni picked, if `role` can reach an agent that names none.
    pub fn picked_model(&self, role: &Role) -> Option<String> {
        let mut models = self.team.reachable(role).into_iter().map(|agent| &agent.model);
        let config = models.find(|config| self.mentions.picked.contains_key(&config.model))?;
        let (provider, key) = (config.provider.name(), config.api_key_env.as_deref().filter(|key| is_set(key))?);
        Some(format!("using {provider}/{}, since {key} is set; choose another with --model", config.model))
    }

    fn check_model(&self, agent: &Agent) -> Result<(), Problem> {
        let ModelConfig { provider, model, base_url, headers, extra, .. } = &agent.model;
        let lacks_address = *provider == Provider::OpenaiCompatible && base_url.is_none();
        if let Some(key) = model.trim().is_empty().then_some("model").or(lacks_address.then_some("base_url")) {
            let problem = Problem::new(format!("the provider `{}` needs a {key}", provider.name()));
            let file = if self.team.file.is_some() { "the team file" } else { "a team file, which `omni init` writes" };
            let fix = format!("add `{key}:` to model_config in {file}");
            return Err(self.mentions.locate(provider.name(), problem.fix(fix)));
        }
        for text in extra.values().flat_map(record::strings).chain([model.as_str()]) {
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
                 or name a local model, as in `--model ollama/qwen3`",
            ));
        }
        let cause = format!("{key} is not set, and `{}` needs it for {}/{model}", agent.name, provider.name());
        Err(self.mentions.locate(key, Problem::new(cause).fix(format!("export {key}, or choose another model"))))
    }

    /// Neither value is shown, since either may hold a secret.
    fn check_endpoint<'a>(
        &self,
        url: Option<&Template>,
        mut headers: impl Iterator<Item = &'a Template>,
    ) -> Result<(), Problem> {
        if let Some(url) = url
            && !url::Url::parse(&self.expand(url)?).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        {
            let problem = Problem::new("the address is not an HTTP URL").fix("start it with http:// or https://");
            return Err(self.mentions.locate(&url.0, problem));
        }
        headers.try_for_each(|header| {
            let problem = || Problem::new("the header's value holds a control character").fix("keep it to one line");
            let value = http::HeaderValue::try_from(self.expand(header)?);
            value.map(drop).map_err(|_| self.mentions.locate(&header.0, problem()))
        })
    }

    fn expand(&self, template: &Template) -> Result<String, Problem> {
        template.expand().map_err(|problem| self.mentions.locate(&template.0, problem))
    }
}

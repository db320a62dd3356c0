//! Turns a written team into a [`Team`]: fills in defaults, checks names, and notes what needs trust.

mod agents;
mod files;
mod models;
mod profiles;
mod programs;
mod resolver;
mod rules;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

pub use self::programs::check_tool_name;
use self::resolver::{Names, Resolver, each, keys};
use super::mentions::Mentions;
use super::source::{Source, chosen_model};
use super::team::Team;
use super::trust::{Concerns, Loaded};
use super::written;
use super::yaml::{self, Location};
use crate::types::problem::Problem;

/// `file` is absolute, and `None` for the built-in team.
pub fn resolve(name: String, text: String, file: Option<&Path>, source: &Source) -> Result<Loaded, Problem> {
    let (mut value, top) = yaml::parse(name, text)?;
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|key, _| !key.starts_with("x-"));
    }
    let written: written::Team = yaml::read(&value, &top)?;
    let mut resolver = Resolver {
        written: &written,
        agent_names: Names::new("agent", keys(&written.agents)),
        tool_names: Names::new(
            "tool",
            ["files"].into_iter().chain(source.listable_tools.clone()).chain(keys(&written.tools)),
        ),
        listable_tools: &source.listable_tools,
        server_names: Names::new("MCP server", keys(&written.mcp_servers)),
        folder: file.and_then(Path::parent).unwrap_or(&source.workspace),
        built_in: file.is_none(),
        in_repository: crate::fs::tree::checkout_around(&source.workspace).is_some(),
        texts: HashMap::new(),
        protected: BTreeSet::new(),
        concerns: Concerns::default(),
        mentions: Mentions::default(),
        switched_to: None,
        rules: Vec::new(),
    };
    let team = resolver.team(file, source, &top)?;
    Ok(Loaded { team, untrusted: None, concerns: resolver.concerns })
}

impl Resolver<'_> {
    fn team(&mut self, file: Option<&Path>, source: &Source, top: &Location) -> Result<Team, Problem> {
        let written = self.written;
        let Some(first) = written.agents.keys().next() else {
            let fix = "add `agents:` with at least one, or remove the file to use the built-in team";
            return Err(top.at("agents").problem("the team has no agents").fix(fix));
        };
        let lead = written.lead.as_ref().unwrap_or(first);
        self.agent_names.check(lead, &top.at("lead"))?;
        file.into_iter().for_each(|file| self.protect(file));

        let model = self.team_model(source.model.as_deref(), &top.at("model_config"))?;
        let tools = each(&written.tools, &top.at("tools"), |name, tool, location| self.tool(name, tool, location))?;
        let servers = top.at("mcp_servers");
        let mcp_servers =
            each(&written.mcp_servers, &servers, |name, server, location| self.server(name, server, location))?;
        let agents = each(&written.agents, &top.at("agents"), |name, agent, location| {
            self.agent(name, agent, &model, location).map(Arc::new)
        })?;
        let team = Team {
            file: file.map(Path::to_owned),
            found: false,
            named: source.file.is_some(),
            chosen_model: source.model.clone(),
            model_from_variable: source.model.is_some() && source.model == chosen_model(None),
            lead: lead.clone(),
            agents,
            tools,
            mcp_servers,
            policy: self.restrictions(&written.policy, "the team's policy", &top.at("policy"))?,
            hooks: self.hooks(&top.at("hooks"))?,
            budget: written.budget.iter().map(|(meter, limit)| (*meter, limit.0)).collect(),
            max_live_agents: written.max_live_agents.map(|cap| cap.0 as usize),
            max_depth: written.max_depth.map_or(1, |depth| depth.0),
            worktree_include: self.worktree_include(&top.at("worktree_include"))?,
            protected: self.protected.iter().cloned().collect(),
            mentions: Arc::new(std::mem::take(&mut self.mentions)),
        };
        tree::check(&team, &top.at("agents"))?;
        rules::check(&self.rules, &team, self.listable_tools)?;
        Ok(team)
    }

    fn worktree_include(&mut self, location: &Location) -> Result<Vec<String>, Problem> {
        let globs = &self.written.worktree_include;
        for (index, glob) in globs.iter().enumerate() {
            globset::Glob::new(glob).map_err(|error| location.at(index).problem(error).fix("correct the glob"))?;
            self.concerns.add(format!("copies the ignored files `{glob}` into worktrees"), &());
        }
        Ok(globs.clone())
    }
}

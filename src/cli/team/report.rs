//! What `omni check` shows. Its serde form is public JSON.

use std::sync::Arc;

use serde::Serialize;

use crate::config::{self, Loaded, shown};
use crate::policy::{Effect, GovernanceProfile, Rule};
use crate::types::builtin::SPAWN;
use crate::types::job::Role;
use crate::types::provider::Effort;
use crate::types::usage::Budget;

#[derive(Serialize)]
pub struct Report<'a> {
    /// `None` for the built-in team.
    file: Option<String>,
    lead: &'a str,
    trusted: bool,
    /// The parts of the file that a person has not yet trusted.
    untrusted: &'a [String],
    max_depth: u32,
    max_live_agents: Option<usize>,
    budget: &'a Budget,
    /// The rules that apply to every agent.
    rules: Vec<ShownRule<'a>>,
    agents: Vec<Agent<'a>>,
}

#[derive(Serialize)]
struct Agent<'a> {
    name: &'a str,
    description: &'a str,
    provider: &'static str,
    model: &'a str,
    base_url: Option<String>,
    api_key_env: Option<&'a str>,
    reasoning_effort: Option<Effort>,
    max_steps: u32,
    tools: &'a [String],
    #[serde(skip)]
    tools_in_brief: Vec<&'a str>,
    mcp_servers: &'a [String],
    sub_agents: &'a [String],
    enable_subagents: bool,
    worktree: bool,
    verify: Option<&'a str>,
    /// `None` when governance is off.
    governance: Option<GovernanceProfile>,
    /// The agent's rules. For a profile, only the rules that it adds to its lead's.
    rules: Vec<ShownRule<'a>>,
    worker_profiles: Vec<Agent<'a>>,
}

#[derive(Serialize)]
struct ShownRule<'a> {
    effect: &'static str,
    #[serde(flatten)]
    rule: &'a Rule,
}

fn shown_rules<'a>(rules: impl Iterator<Item = (Effect, &'a Rule)>) -> Vec<ShownRule<'a>> {
    rules.map(|(effect, rule)| ShownRule { effect: effect.name(), rule }).collect()
}

impl<'a> Report<'a> {
    /// Describes the whole team or, if `only` is given, that agent or profile and the agents below it.
    pub fn of(Loaded { team, untrusted, .. }: &'a Loaded, only: Option<&Role>) -> Self {
        let agents = only.map_or_else(|| team.agents.values().collect(), |role| team.reachable(role));
        let is_declared =
            |agent: &Arc<config::Agent>| team.agents.get(&agent.name).is_some_and(|it| Arc::ptr_eq(it, agent));
        // Profiles are shown under their leads, except the one that `only` names, which comes first.
        let shown = agents.into_iter().enumerate().filter(|(at, agent)| *at == 0 || is_declared(agent));
        let agents = shown.map(|(_, agent)| {
            let own = &agent.governance;
            let rules =
                own.own.rules().chain(own.added.rules()).chain(own.allow.iter().map(|rule| (Effect::Allow, rule)));
            Agent::of(agent, shown_rules(rules.filter(|_| own.enabled)))
        });
        Self {
            file: team.file.as_ref().map(|file| file.display().to_string()),
            lead: &team.lead,
            trusted: untrusted.is_none(),
            untrusted: untrusted.as_ref().map_or(&[], |untrusted| &untrusted.parts),
            max_depth: team.max_depth,
            max_live_agents: team.max_live_agents,
            budget: &team.budget,
            rules: shown_rules(team.policy.rules()),
            agents: agents.collect(),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let name = self.file.as_ref().map_or("The built-in team".to_owned(), |file| shown(file.as_ref()));
        let mut lines = vec![format!("{name} is valid. Its lead is `{}`.", self.lead)];
        let limits: Vec<String> = self.budget.iter().map(|(meter, limit)| format!("{meter} {limit}")).collect();
        let rows = [("budget", limits.join(", "))].into_iter().chain(self.rules.iter().map(ShownRule::row));
        lines.extend(table("  ", rows));
        for agent in &self.agents {
            lines.extend([String::new(), agent.name.to_owned()]);
            lines.extend(table("  ", agent.rows(true)));
            for profile in &agent.worker_profiles {
                lines.push(format!("  profile {}", profile.name));
                lines.extend(table("    ", profile.rows(false)));
            }
        }
        if !self.trusted {
            lines.extend([String::new(), "It will not run until you accept these with `omni trust`:".to_owned()]);
            lines.extend(self.untrusted.iter().map(|part| format!("  - {part}")));
        }
        lines
    }
}

impl<'a> Agent<'a> {
    fn of(agent: &'a config::Agent, rules: Vec<ShownRule<'a>>) -> Self {
        let profiles = agent.workers.iter().flat_map(|workers| workers.profiles.values());
        Self {
            name: &agent.name,
            description: &agent.description,
            provider: agent.model.provider.name(),
            model: &agent.model.model,
            base_url: agent.model.base_url.as_ref().map(|url| config::without_credentials(&url.0)),
            api_key_env: agent.model.api_key_env.as_deref(),
            reasoning_effort: agent.reasoning_effort,
            max_steps: agent.max_steps,
            tools: &agent.tools,
            tools_in_brief: agent.tools_in_brief("files").collect(),
            mcp_servers: &agent.mcp_servers,
            sub_agents: &agent.sub_agents,
            enable_subagents: agent.workers.is_some(),
            worktree: agent.worktree,
            verify: agent.verify.as_deref(),
            governance: agent.governance.enabled.then_some(agent.governance.profile),
            rules,
            worker_profiles: profiles.map(|p| Self::of(p, shown_rules(p.governance.added.rules()))).collect(),
        }
    }

    fn rows(&self, declared: bool) -> impl Iterator<Item = (&'static str, String)> {
        let model: String = [
            Some(format!("{}/{}", self.provider, self.model)),
            self.reasoning_effort.map(|effort| format!(", effort {}", effort.name())),
            self.base_url.as_ref().map(|url| format!(", at {url}")),
            self.api_key_env.map(|variable| format!(", key ${variable}")),
        ]
        .into_iter()
        .flatten()
        .collect();
        let tools = self.tools_in_brief.iter().copied();
        let tools: Vec<&str> = tools.chain(self.enable_subagents.then_some(SPAWN)).collect();
        let only_if = |shown: bool, text: &str| if shown { text.to_owned() } else { String::new() };
        let rows = [
            ("model", model),
            ("tools", if tools.is_empty() { "none".to_owned() } else { tools.join(", ") }),
            ("servers", self.mcp_servers.join(", ")),
            ("children", self.sub_agents.join(", ")),
            ("steps", self.max_steps.to_string()),
            ("works in", only_if(self.worktree, "a worktree")),
            ("verify", self.verify.unwrap_or_default().to_owned()),
            ("policy", only_if(declared, self.governance.map_or("off", GovernanceProfile::name))),
        ];
        rows.into_iter().chain(self.rules.iter().map(ShownRule::row))
    }
}

impl ShownRule<'_> {
    fn row(&self) -> (&'static str, String) {
        let id = self.rule.rule_id.as_ref().map(|id| format!("  ({id})")).unwrap_or_default();
        (self.effect, format!("{}{id}", self.rule))
    }
}

fn table(indent: &str, rows: impl Iterator<Item = (&'static str, String)>) -> Vec<String> {
    rows.filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{indent}{label:<10}{text}")).collect()
}

//! Resolves policies. A rule that can never match is an error, since it would silently protect nothing.

use std::collections::HashSet;

use super::profiles::SHIPPED;
use super::resolver::{Names, Resolver, duplicate, keys};
use crate::config::team::Team;
use crate::config::written;
use crate::config::yaml::Location;
use crate::policy::{Governance, Restrictions, Rule};
use crate::types::action::Capability::{self, *};
use crate::types::builtin::MERGE;
use crate::types::problem::Problem;

impl Resolver<'_> {
    pub fn governance(
        &mut self,
        name: &str,
        written: &written::Governance,
        at: &Location,
    ) -> Result<Governance, Problem> {
        let governance = Governance {
            enabled: written.enabled.unwrap_or(true),
            profile: written.profile.unwrap_or_default(),
            allow: written.policy.allow.clone(),
            own: self.policy(&written.policy, &at.at("policy"))?,
            added: Restrictions::default(),
        };
        if !governance.enabled {
            self.concerns.add(format!("`{name}` has governance off: it may read secrets and never asks"), &());
        }
        governance
            .allow
            .iter()
            .for_each(|rule| self.concerns.add(format!("`{name}` is allowed {rule}"), &rule.command));
        Ok(governance)
    }

    pub fn restrictions(
        &mut self,
        written: &written::Policy,
        whose: &str,
        at: &Location,
    ) -> Result<Restrictions, Problem> {
        if !written.allow.is_empty() {
            let cause = format!("`allow` is refused in {whose}, which can only be stricter");
            return Err(at.at("allow").problem(cause).fix("move the rule to an agent's governance_config.policy"));
        }
        self.policy(written, at)
    }

    /// Saves all of a policy's rules for [`check`], and returns its `deny` and `ask` rules.
    fn policy(&mut self, written: &written::Policy, location: &Location) -> Result<Restrictions, Problem> {
        let mut ids = HashSet::new();
        for (key, rules) in [("deny", &written.deny), ("ask", &written.ask), ("allow", &written.allow)] {
            for (index, rule) in rules.iter().enumerate() {
                let location = location.at(key).at(index);
                if let Some(id) = rule.rule_id.as_ref().filter(|id| !ids.insert(*id)) {
                    return Err(duplicate("rule_id", id, &location.at("rule_id")));
                }
                self.rules.push((rule.clone(), location));
            }
        }
        Ok(Restrictions { deny: written.deny.clone(), ask: written.ask.clone() })
    }
}

pub fn check(rules: &[(Rule, Location)], team: &Team, listable_tools: &[&str]) -> Result<(), Problem> {
    let leads = || team.agents.values().filter_map(|agent| agent.workers.as_ref());
    let profiles = leads().flat_map(|workers| keys(&workers.profiles)).chain(SHIPPED.map(|(name, _)| name));
    let children = Names::new("profile or agent", profiles.chain(keys(&team.agents)));
    // A lead without profiles names its workers freely, so a rule's `resource` cannot be checked in that case.
    let children_are_known = leads().all(|workers| !workers.profiles.is_empty());
    let own_tools = listable_tools.iter().copied().chain([MERGE]);
    let tools = Names::new("tool", own_tools.chain(keys(&team.tools)));
    let servers = Names::new("MCP server", keys(&team.mcp_servers));

    for (rule, location) in rules {
        let tools_are_known = !capabilities(rule, location)?.iter().any(|named| matches!(named, McpTool | Spawn));
        for (key, name) in rule.targets().filter_map(|(key, pattern)| Some((key, pattern.literal()?))) {
            let names = match key {
                "mcp_server" => &servers,
                "resource" if children_are_known => &children,
                "tool_name" if tools_are_known => &tools,
                _ => continue,
            };
            names.check(name, &location.at("target").at(key))?;
        }
    }
    Ok(())
}

/// The capabilities that the rule can match.
fn capabilities(rule: &Rule, location: &Location) -> Result<Vec<Capability>, Problem> {
    let named = rule.capability.as_str();
    let mut matched: Vec<_> = Capability::ALL.into_iter().filter(|c| rule.capability.matches(c.name())).collect();
    if matched.is_empty() {
        return Err(location.at("capability").unknown("capability", named, Capability::ALL.map(Capability::name)));
    }
    if rule
        .prefix()
        .is_some_and(|words| words.first().is_none_or(|program| program.is_empty() || program.contains(' ')))
    {
        let fix = "give each word by itself, as in `prefix: [git, status]`";
        return Err(location.at("command").problem("prefix must start with the name of a program").fix(fix));
    }
    for key in rule.targets().map(|(key, _)| key).chain(rule.prefix().map(|_| "command")) {
        let takers: &[Capability] = match key {
            "path" => &[Read, Write, Move, Delete, SecretRead],
            "command" => &[Exec, HostExec],
            "mcp_server" => &[McpTool],
            "resource" => &[Spawn],
            _ => continue,
        };
        matched.retain(|capability| takers.contains(capability));
        if matched.is_empty() {
            let takers: Vec<&str> = takers.iter().map(|capability| capability.name()).collect();
            let fix = format!("remove `{key}`; it only goes with {}", takers.join(", "));
            return Err(location.problem(format!("this rule on {named} can never match")).fix(fix));
        }
    }
    Ok(matched)
}

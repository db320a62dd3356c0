//! Checks that delegation forms a tree no deeper than `max_depth`.

use std::collections::HashMap;

use crate::config::team::{Agent, Team};
use crate::config::written::DEEPEST;
use crate::config::yaml::Location;
use crate::types::problem::Problem;

pub fn check(team: &Team, agents: &Location) -> Result<(), Problem> {
    let mut walk = Walk { team, agents, above: Vec::new(), chains: HashMap::new() };
    let chains: Vec<_> = team.agents.values().map(|agent| walk.longest_chain(agent)).collect::<Result<_, _>>()?;
    match chains.iter().rev().max_by_key(|chain| chain.len()) {
        Some(chain) if chain.len() > team.max_depth as usize + 1 => Err(walk.too_deep(chain)),
        _ => Ok(()),
    }
}

struct Walk<'a> {
    team: &'a Team,
    agents: &'a Location,
    above: Vec<&'a str>,
    chains: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Walk<'a> {
    /// Returns the names along the longest chain of delegation that starts at `agent`, beginning with its own.
    fn longest_chain(&mut self, agent: &'a Agent) -> Result<Vec<&'a str>, Problem> {
        if let Some(chain) = self.chains.get(agent.name.as_str()) {
            return Ok(chain.clone());
        }
        self.above.push(&agent.name);
        let mut chain: Vec<&str> = agent.workers.iter().map(|_| "its workers").collect();
        for (index, child) in agent.sub_agents.iter().enumerate() {
            if self.above.contains(&child.as_str()) {
                let cycle: Vec<&str> = self.above.iter().copied().skip_while(|name| name != child).collect();
                let cause = match cycle.len() {
                    1 => format!("`{child}` lists itself in sub_agents"),
                    _ => format!("sub_agents form a cycle: {} → {child}", cycle.join(" → ")),
                };
                let fix = format!("remove `{child}` from the sub_agents of `{}`", agent.name);
                return Err(self.agents.at(&agent.name).at("sub_agents").at(index).problem(cause).fix(fix));
            }
            if self.above.len() > DEEPEST as usize {
                return Err(self.too_deep(&[&self.above, [child.as_str()].as_slice()].concat()));
            }
            let below = self.team.agents.get(child).map(|child| self.longest_chain(child)).transpose()?;
            chain = below.filter(|below| below.len() > chain.len()).unwrap_or(chain);
        }
        self.above.pop();
        chain.insert(0, &agent.name);
        if chain.len() > DEEPEST as usize + 1 {
            return Err(self.too_deep(&chain));
        }
        self.chains.insert(&agent.name, chain.clone());
        Ok(chain)
    }

    fn too_deep(&self, chain: &[&str]) -> Problem {
        let allowed = self.team.max_depth as usize;
        let depth = chain.len().saturating_sub(1);
        let parent = chain.get(allowed).copied().unwrap_or_default();
        let has_children = chain.get(allowed + 1).is_some_and(|child| self.team.agents.contains_key(*child));
        let location = self.agents.at(parent).at(if has_children { "sub_agents" } else { "enable_subagents" });
        let fix = match depth <= DEEPEST as usize {
            true => format!("set `max_depth: {depth}` at the top of the file"),
            false => format!("shorten the chain; max_depth is at most {DEEPEST}"),
        };
        location.problem(format!("{} is deeper than max_depth, which is {allowed}", chain.join(" → "))).fix(fix)
    }
}

//! Finds agents in a team.

use std::sync::Arc;

use indexmap::IndexSet;

use super::team::{Agent, Team};
use crate::types::builtin::FILE_TOOLS;
use crate::types::job::Role;
use crate::types::problem::{Problem, suggest};

impl Team {
    /// Finds the agent or profile called `name`, or the lead if there is no name. If several agents have such a
    /// profile, the lead's is chosen.
    pub fn role(&self, name: Option<&str>) -> Result<Role, Problem> {
        let name = name.unwrap_or(&self.lead);
        if self.agents.contains_key(name) {
            return Ok(Role::Agent(name.to_owned()));
        }
        let leads = [&self.lead].into_iter().chain(self.agents.keys());
        let mut workers = leads.map(|lead| Role::Worker { lead: lead.clone(), profile: Some(name.to_owned()) });
        workers.find(|role| self.agent(role).is_some()).ok_or_else(|| {
            let roles = self.roles().into_iter();
            let known: IndexSet<&str> = roles.filter_map(|role| Some(self.agent(&role)?.name.as_str())).collect();
            Problem::new(format!("unknown agent `{name:.80}`")).fix(suggest(name, known))
        })
    }

    /// Every agent, each followed by the kinds of worker that it starts.
    pub fn roles(&self) -> Vec<Role> {
        self.agents
            .values()
            .flat_map(|agent| [Role::Agent(agent.name.clone())].into_iter().chain(workers(agent)))
            .collect()
    }

    /// The role's own agent, its declared children and its workers, at any depth.
    pub fn reachable(&self, role: &Role) -> Vec<&Arc<Agent>> {
        let mut roles = IndexSet::from([role.clone()]);
        let mut agents = Vec::new();
        let mut next = 0;
        while let Some(role) = roles.get_index(next) {
            if let Some(agent) = self.agent(role) {
                roles.extend(agent.sub_agents.iter().cloned().map(Role::Agent).chain(workers(agent)));
                agents.push(agent);
            }
            next += 1;
        }
        agents
    }

    /// Returns the team with no agent able to start workers. Profiles become agents, so they can still be run by name.
    pub fn without_workers(mut self) -> Self {
        let mut profiles = Vec::new();
        for agent in self.agents.values_mut() {
            profiles.extend(Arc::make_mut(agent).workers.take().into_iter().flat_map(|workers| workers.profiles));
        }
        for (name, profile) in profiles {
            self.agents.entry(name).or_insert(profile);
        }
        self
    }
}

impl Agent {
    /// The agent's tools, for display. If it has every file tool, they are replaced by the label `files`, listed first.
    pub fn tools_in_brief<'a>(&'a self, files: &'a str) -> impl Iterator<Item = &'a str> {
        let has_all = FILE_TOOLS.iter().all(|tool| self.tools.iter().any(|own| own == tool));
        let others = self.tools.iter().map(String::as_str).filter(move |tool| !(has_all && FILE_TOOLS.contains(tool)));
        has_all.then_some(files).into_iter().chain(others)
    }
}

fn workers(lead: &Agent) -> Vec<Role> {
    let Some(workers) = &lead.workers else { return Vec::new() };
    let profiles = workers.profiles.keys().cloned().map(Some).chain(workers.profiles.is_empty().then_some(None));
    profiles.map(|profile| Role::Worker { lead: lead.name.clone(), profile }).collect()
}

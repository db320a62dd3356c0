//! The rules that bind one agent.

use std::sync::Arc;

use super::team::{Agent, Team};
use crate::policy::{self, Effect, Ruling};
use crate::types::action::Action;

/// An agent's own governance, together with its team's policy.
#[derive(Clone)]
pub struct AgentPolicy {
    team: Arc<Team>,
    agent: Arc<Agent>,
}

impl AgentPolicy {
    pub fn new(team: &Arc<Team>, agent: &Arc<Agent>) -> Self {
        Self { team: team.clone(), agent: agent.clone() }
    }

    pub fn decide(&self, action: &Action) -> Ruling {
        policy::decide(&self.team.policy, &self.agent.governance, action)
    }

    /// Whether the agent may do this without asking.
    pub fn allows(&self, action: &Action) -> bool {
        self.decide(action).effect == Effect::Allow
    }
}

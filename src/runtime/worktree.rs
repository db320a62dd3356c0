//! A run's own worktree.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::agent::AgentRun;
use super::child::Active;
use super::place::Place;
use crate::config::Agent;
use crate::event::{End, Receipt};
use crate::message::ToolSpec;
use crate::tools::Plan;

/// Where the agent works. `active.place` is still its parent's.
pub async fn enter(active: &Active, agent: &Agent) -> Result<Arc<Place>> {
    ensure!(!agent.worktree && active.run.start.request.options.worktree.is_none(), "worktrees are not built yet");
    Ok(active.place.clone())
}

/// Called for every run that ends. `outer` is its parent's place.
pub async fn leave(_active: &Active, _outer: &Place, _end: &End) -> Result<Option<Receipt>> {
    Ok(None)
}

pub fn merge_spec(_parent: &AgentRun<'_>) -> Option<ToolSpec> {
    None
}

/// `None` for any other tool.
pub async fn plan_merge(_parent: &AgentRun<'_>, _tool: &str, _arguments: &Value) -> Option<Result<Plan, String>> {
    None
}

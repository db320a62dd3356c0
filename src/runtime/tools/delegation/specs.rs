//! The delegation tools as a model sees them.

use std::fmt::Write;

use serde_json::{Map, json};

use super::MOST_WORKERS;
use crate::config::{Agent, Workers};
use crate::runtime::agent::AgentRun;
use crate::types::builtin::{DELEGATE_PREFIX, SPAWN};
use crate::types::message::{ToolSpec, wire_name};

impl AgentRun<'_> {
    pub fn delegation_specs(&self) -> Vec<ToolSpec> {
        if self.context.run.start.depth >= self.context.loaded.team.max_depth {
            return Vec::new();
        }
        self.declared().map(|child| delegate_spec(child)).chain(self.agent.workers.as_ref().map(spawn_spec)).collect()
    }
}

pub fn delegate_name(child: &Agent) -> String {
    wire_name(&format!("{DELEGATE_PREFIX}{}", child.name))
}

fn delegate_spec(child: &Agent) -> ToolSpec {
    let description = match child.description.trim() {
        "" => format!("Hand a task to the agent {} and get its answer.", child.name),
        description => description.to_owned(),
    };
    let properties = json!({
        "query": {"type": "string", "description": "The whole task. The agent does not see your conversation."},
        "tags": {"type": "array", "items": {"type": "string"}},
        "provenance": {"type": "object"},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": ["query"]});
    ToolSpec { name: delegate_name(child), description, parameters }
}

fn spawn_spec(workers: &Workers) -> ToolSpec {
    let mut description = "Run workers in parallel and wait for them. A worker sees only its task, and writes its \
                           result to its output_path for you to read. Put reports under /omni/out/."
        .to_owned();
    let text = json!({"type": "string"});
    let mut fields = json!({"name": text, "role": text, "task": text, "output_path": text});
    if !workers.profiles.is_empty() {
        fields["profile"] = json!({"type": "string", "enum": workers.profiles.keys().collect::<Vec<_>>()});
        description.push_str(" Profiles:");
    }
    for (name, agent) in &workers.profiles {
        let effort = agent.reasoning_effort.map(|effort| format!(", {} effort", effort.name())).unwrap_or_default();
        let model = &agent.model.model;
        let steps = agent.max_steps;
        let tools = tool_list(agent);
        _ = write!(description, "\n- {name} ({model}{effort}, {steps} steps; {tools}): {}", agent.description.trim());
    }
    let required: Vec<&String> = fields.as_object().into_iter().flat_map(Map::keys).collect();
    let worker = json!({"type": "object", "properties": fields, "required": required});
    let subagents = json!({"type": "array", "minItems": 1, "maxItems": MOST_WORKERS, "items": worker});
    let parameters = json!({"type": "object", "properties": {"subagents": subagents}, "required": ["subagents"]});
    ToolSpec { name: SPAWN.to_owned(), description, parameters }
}

fn tool_list(agent: &Agent) -> String {
    let servers = agent.mcp_servers.iter().map(String::as_str);
    agent.tools_in_brief("all file tools").chain(servers).collect::<Vec<_>>().join(", ")
}

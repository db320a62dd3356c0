//! A team with every default filled in and every name checked. Runs record it, so its serde form is part of the stored
//! format.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::mentions::Mentions;
use super::template::Template;
use crate::policy::{Governance, Restrictions};
use crate::types::job::Role;
use crate::types::provider::{Effort, Provider};
use crate::types::usage::Budget;

#[derive(Clone, Serialize, Deserialize)]
pub struct Team {
    /// The absolute path of the team file; `None` for the built-in team.
    pub file: Option<PathBuf>,
    /// Whether omni found the file in the workspace by itself. If so, its trust is checked when a program reloads it.
    #[serde(default)]
    pub found: bool,
    /// Whether a person named the file, as with `--team`.
    #[serde(default)]
    pub named: bool,
    /// The model from `--model` or `OMNI_MODEL`, which overrides the file's `model_config`.
    #[serde(default)]
    pub chosen_model: Option<String>,
    /// Whether `chosen_model` came from `OMNI_MODEL`.
    #[serde(default)]
    pub model_from_variable: bool,
    /// Where values are written in the file, for error messages. Empty in a team that was read from the journal.
    #[serde(skip)]
    pub(super) mentions: Arc<Mentions>,
    pub lead: String,
    pub agents: IndexMap<String, Arc<Agent>>,
    pub tools: IndexMap<String, DeclaredTool>,
    pub mcp_servers: IndexMap<String, McpServer>,
    /// The rules that apply to every agent.
    pub policy: Restrictions,
    pub hooks: Hooks,
    pub budget: Budget,
    pub max_live_agents: Option<usize>,
    pub max_depth: u32,
    pub worktree_include: Vec<String>,
    /// Absolute paths that no agent writes: the team file, its profiles and the files that they name.
    pub protected: Vec<PathBuf>,
}

impl Team {
    pub fn agent(&self, role: &Role) -> Option<&Arc<Agent>> {
        match role {
            Role::Agent(name) => self.agents.get(name),
            Role::Worker { lead, profile } => {
                let workers = self.agents.get(lead)?.workers.as_ref()?;
                profile.as_ref().map_or(Some(&workers.plain), |name| workers.profiles.get(name))
            }
        }
    }
}

/// A declared agent, or a kind of worker with its lead's settings already narrowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub description: String,
    /// `system_instruction`, or a profile's `instructions`. Empty for a plain worker.
    pub instruction: String,
    pub model: ModelConfig,
    pub reasoning_effort: Option<Effort>,
    /// Built-in and declared tools, with `files` expanded into the individual file tools.
    pub tools: Vec<String>,
    pub mcp_servers: Vec<String>,
    pub sub_agents: Vec<String>,
    /// Present with `enable_subagents`.
    pub workers: Option<Workers>,
    pub governance: Governance,
    pub max_steps: u32,
    /// Seconds.
    pub tool_call_timeout: u64,
    /// Seconds.
    pub subagent_timeout: Option<u64>,
    /// A JSON Schema.
    pub output_schema: Option<Value>,
    pub verify: Option<String>,
    pub attempts: u32,
    pub worktree: bool,
    /// `None` when turned off.
    pub context_management: Option<ContextManagement>,
    /// `tool_offload.threshold_bytes`; `None` when turned off.
    pub offload_above: Option<usize>,
    /// Absolute paths of folders.
    pub skills: Vec<PathBuf>,
    pub sandbox: Sandbox,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workers {
    /// The settings of a worker when the lead has no profiles.
    pub plain: Arc<Agent>,
    pub profiles: IndexMap<String, Arc<Agent>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelConfig {
    pub provider: Provider,
    pub model: String,
    /// `None` for the provider's usual endpoint.
    pub base_url: Option<Template>,
    /// The variable that holds this endpoint's key. With `None`, no key is sent.
    pub api_key_env: Option<String>,
    pub headers: IndexMap<String, Template>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub price: Option<Price>,
    /// Merged into the request body. Its strings are templates.
    pub extra: Map<String, Value>,
    pub max_retries: Option<u32>,
    /// Seconds of silence after which a stream counts as stalled.
    pub stall_timeout: Option<f64>,
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cached: Option<f64>,
    pub output: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextManagement {
    /// The size of the context in tokens. `None` means the model's window, up to 200,000.
    pub value: Option<u64>,
    pub threshold_percent: u8,
    pub strategy: Strategy,
    pub preserve_recent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    SummarizeAndTruncate,
    Truncate,
}

/// What a sandboxed command may reach beyond its workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub network: bool,
    /// Absolute paths.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Names of variables to pass on.
    pub env: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclaredTool {
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
    /// An argument list. Files beside the team file are named by absolute path. Empty for a Rust closure.
    pub command: Vec<String>,
    pub repeatable: bool,
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpServer {
    Stdio { command: Template, args: Vec<Template>, env: IndexMap<String, Template> },
    Http { url: Template, headers: IndexMap<String, Template> },
}

/// Argument lists, as in [`DeclaredTool::command`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks {
    pub run_start: Option<Vec<String>>,
    pub before_tool: Option<Vec<String>>,
    pub after_tool: Option<Vec<String>>,
    pub run_end: Option<Vec<String>>,
}

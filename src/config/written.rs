//! The team file as people write it. The comments here are what an editor shows, through the JSON Schema.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::team::Strategy;
use super::template::Template;
use super::yaml::{Amount, Either, Seconds, Within};
use crate::policy::{GovernanceProfile, Rule};
use crate::types::provider::{Effort, Provider};
use crate::types::usage::Meter;

pub const DEEPEST: u32 = 32;
pub const WORKER_STEPS: u32 = 50;
type Positive = Within<1, { u32::MAX }>;

/// The JSON Schema of a team file, for editors.
pub fn team_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(as_it_is_read));
    settings.into_generator().into_root_schema_for::<Team>().into()
}

/// Loosens the schema to match what omni accepts: a blank value counts as an empty list or mapping, and an item such as
/// `-9` or `true` counts as text.
fn as_it_is_read(schema: &mut Schema) {
    let may_be_empty = schema.get("required").or(schema.get("minProperties")).is_none();
    if let Some(kind) = schema.get_mut("type").filter(|kind| may_be_empty && (*kind == "array" || *kind == "object")) {
        *kind = json!([kind, "null"]);
    }
    for items in ["/items/type", "/additionalProperties/type"] {
        if let Some(kind) = schema.pointer_mut(items).filter(|kind| *kind == "string") {
            *kind = json!(["string", "integer", "boolean"]);
        }
    }
}

fn provider_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [generator.subschema_for::<Option<Provider>>(), {"type": "string", "pattern": r"\$\{"}]})
}

fn budget_schema(generator: &mut SchemaGenerator) -> Schema {
    let meters = BTreeMap::from(Meter::ALL.map(|meter| (meter.name(), generator.subschema_for::<Amount>())));
    json_schema!({"type": "object", "properties": meters, "additionalProperties": false})
}

/// A team of agents for omni.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("patternProperties" = {"^x-": {"description": "Ignored: a place for YAML anchors."}}))]
#[schemars(extend("required" = ["agents"]))]
pub struct Team {
    /// The agent that `omni run` starts. Default: the first.
    pub lead: Option<String>,
    /// The default model. Each agent's own is laid over it.
    pub model_config: Model,
    /// How many children work at once. Default: 15 for `run`, 3 for `map` and `program`.
    pub max_live_agents: Option<Positive>,
    /// How many levels of children models may start. Default: 1.
    pub max_depth: Option<Within<0, DEEPEST>>,
    /// What a whole family of runs may spend.
    #[schemars(schema_with = "budget_schema")]
    pub budget: BTreeMap<Meter, Amount>,
    /// `deny` and `ask` rules that bind every agent.
    #[schemars(extend("properties" = {"allow": {"maxItems": 0}}))]
    pub policy: Policy,
    /// Programs that agents can call, by name.
    #[schemars(with = "BTreeMap<String, Tool>")]
    pub tools: IndexMap<String, Tool>,
    /// MCP servers, by name.
    #[schemars(with = "BTreeMap<String, Server>")]
    pub mcp_servers: IndexMap<String, Server>,
    pub hooks: Hooks,
    /// Globs of ignored files to copy into each worktree, such as `node_modules`.
    pub worktree_include: Vec<String>,
    /// The agents, by name.
    #[schemars(with = "BTreeMap<String, Agent>", extend("minProperties" = 1))]
    pub agents: IndexMap<String, Agent>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// What a parent reads to decide when to delegate to this agent.
    pub description: Option<String>,
    /// Text, or `{file: PATH}`.
    pub system_instruction: Option<Either<String, File>>,
    /// Laid over the team's.
    pub model_config: Model,
    pub reasoning_effort: Option<Effort>,
    /// Built-in and declared tools; `files` is all the file tools. Default: `[files]`.
    pub tools: Option<Vec<String>>,
    /// Names from the team's `mcp_servers`.
    pub mcp_servers: Vec<String>,
    /// Agents that it can delegate to. Each becomes a tool, `delegate_<name>`.
    pub sub_agents: Vec<String>,
    /// Lets it start workers with `spawn_subagents`.
    pub enable_subagents: bool,
    /// The kinds of worker: `profiles/<name>.yaml` beside this file, a shipped profile, or one written here.
    pub worker_profiles: Vec<Either<String, Profile>>,
    pub governance_config: Governance,
    /// Model calls in one run. Default: 50.
    pub max_steps: Option<Within<1, 1000>>,
    /// Seconds for one tool call, `delegate_*` included. Default: 180.
    pub tool_call_timeout: Option<Seconds<1, 86_400>>,
    /// Seconds for one `spawn_subagents` call. Default: no limit.
    pub subagent_timeout: Option<Seconds<2, 86_400>>,
    /// The shape of its answer: the short form, a JSON Schema, or the path of a file that holds one.
    pub output_schema: Option<Either<String, Map<String, Value>>>,
    /// A shell command that must succeed before its answer counts.
    pub verify: Option<String>,
    /// Tries in all; a failed run is replaced by a fresh one. Default: 1.
    pub attempts: Option<Within<1, 100>>,
    /// As a child, it works in a git worktree of its own.
    pub worktree: bool,
    /// How a long conversation is shortened. Default: on.
    pub context_management: Option<Either<bool, ContextManagement>>,
    /// How large tool results are kept out of the conversation. Default: on.
    pub tool_offload: Option<Either<bool, ToolOffload>>,
    /// Folders of Agent Skills.
    pub skills: Vec<String>,
    pub sandbox: Sandbox,
}

/// A kind of worker. It can only narrow what its lead has.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[schemars(pattern(r"^[a-z0-9_-]+$"))]
    pub name: String,
    /// What the lead reads to choose it.
    pub description: String,
    /// Follows the worker's role and task. Text, or `{file: PATH}`.
    pub instructions: Option<Either<String, File>>,
    /// Laid over the lead's.
    #[serde(default)]
    pub model_config: Model,
    pub reasoning_effort: Option<Effort>,
    /// Default: all of the lead's. A worker can always write its own output file.
    pub tools: Option<Vec<String>>,
    /// Default: all of the lead's.
    pub mcp_servers: Option<Vec<String>>,
    /// `deny` and `ask` rules, on top of the lead's.
    #[serde(default)]
    #[schemars(extend("properties" = {"allow": {"maxItems": 0}}))]
    pub policy: Policy,
    /// Never more than the lead's.
    pub max_steps: Option<Within<1, WORKER_STEPS>>,
    /// Each worker gets a git worktree of its own.
    #[serde(default)]
    pub worktree: bool,
    /// A shell command that must succeed before the worker is done.
    pub verify: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Relative to the file that names it.
    pub file: String,
}

/// Its text may hold `${VAR}` and `${VAR:-default}`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    #[schemars(schema_with = "provider_schema")]
    pub provider: Option<Template>,
    pub model: Option<Template>,
    /// Gets a key only through `api_key_env`.
    pub base_url: Option<Template>,
    /// The name of the variable that holds the key.
    pub api_key_env: Option<Template>,
    /// Sent with every request.
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: IndexMap<String, Template>,
    pub temperature: Option<Amount<2>>,
    /// The most tokens in one reply.
    pub max_tokens: Option<Positive>,
    /// The model's window in tokens, if omni does not know it.
    pub context_window: Option<Positive>,
    pub price: Option<Price>,
    /// Merged into the body of every request.
    pub extra: Map<String, Value>,
    /// How often a failed request is tried again.
    pub max_retries: Option<Within<0, 1000>>,
    /// Seconds of silence after which a reply counts as stalled.
    pub stall_timeout: Option<Seconds<0, 86_400>>,
}

/// Dollars per million tokens.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Amount,
    /// Default: as `input`.
    pub cached: Option<Amount>,
    pub output: Amount,
}

/// The agent's own policy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Governance {
    /// `false` allows all that the team's `policy` does not hold back.
    pub enabled: Option<bool>,
    /// Decides when no rule matches. Default: `permissive-dev`.
    pub profile: Option<GovernanceProfile>,
    pub policy: Policy,
}

/// `deny` beats `ask`, which beats `allow`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub deny: Vec<Rule>,
    pub ask: Vec<Rule>,
    /// Only in an agent's `governance_config`.
    pub allow: Vec<Rule>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ContextManagement {
    pub enabled: Option<bool>,
    /// Tokens. Default: the model's window, up to 200,000.
    pub value: Option<Positive>,
    /// How full the conversation may get. Default: 75.
    pub threshold_percent: Option<Within<1, 100>>,
    pub strategy: Option<Strategy>,
    /// Recent messages that are kept whole. Default: 4.
    pub preserve_recent: Option<Within<0, 1000>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolOffload {
    pub enabled: Option<bool>,
    /// A larger result is stored, and the model gets its head, its tail and a path. Default: 16,000.
    pub threshold_bytes: Option<Positive>,
}

/// What commands may reach beyond the workspace.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub network: bool,
    /// Paths; `~` is the home folder.
    pub readable: Vec<String>,
    pub writable: Vec<String>,
    /// Names of variables to pass on.
    pub env: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// What the model reads to decide when to call it.
    pub description: String,
    /// The short form, such as `{country: string}`, or a JSON Schema.
    #[serde(default)]
    pub parameters: Map<String, Value>,
    /// An argument list, run without a shell. It gets JSON on stdin and prints the result.
    pub command: Vec<String>,
    /// It is safe to run again after a crash.
    #[serde(default)]
    pub repeatable: bool,
    /// It changes nothing, so it runs together with other reads, and again after a crash.
    #[serde(default)]
    pub read_only: bool,
}

/// A `command` to start, or a `url`. Its text may hold `${VAR}` and `${VAR:-default}`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub command: Option<Template>,
    #[schemars(with = "Vec<Value>")]
    pub args: Vec<Template>,
    #[schemars(with = "Map<String, Value>")]
    pub env: IndexMap<String, Template>,
    pub url: Option<Template>,
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: IndexMap<String, Template>,
}

/// Argument lists that get each event as JSON on stdin.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub run_start: Option<Vec<String>>,
    /// If it fails, the call is denied.
    pub before_tool: Option<Vec<String>>,
    pub after_tool: Option<Vec<String>>,
    pub run_end: Option<Vec<String>>,
}

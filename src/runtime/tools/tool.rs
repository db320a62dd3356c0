//! What a tool is: its name and schema for the model, and how a call of it becomes an effect for the gate.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::config::{Agent, AgentPolicy};
use crate::runtime::execution::RunContext;
use crate::runtime::family::LoadedTeam;
use crate::runtime::gate::Effect;
use crate::tools::Shell;
use crate::types::job::Assignment;
use crate::types::message::ToolSpec;
use crate::types::problem::Problem;
use crate::types::schema::Validator;
use crate::workspace::{Link, Masker, ResolvedPath, Skill, Workspace};

pub trait Tool: Send + Sync {
    /// The name by which the model calls the tool.
    fn name(&self) -> &str;

    /// The description for the model. Keep it short, since it is sent with every request.
    fn description(&self, context: &ToolContext<'_>) -> String;

    /// A JSON Schema for the arguments.
    fn parameters(&self, context: &ToolContext<'_>) -> Value;

    /// Checks a call and works out what it would do, without doing any of it. The error is for the model.
    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String>;

    fn kind(&self) -> ToolKind {
        ToolKind::Acts
    }

    /// Whether a team file can give it to an agent by naming it under `tools`.
    fn can_be_listed(&self) -> bool {
        true
    }

    /// Whether this agent gets the tool even if its `tools` list does not name it.
    fn is_implied(&self, _context: &ToolContext<'_>) -> bool {
        false
    }

    /// The argument that lists the parts of a call, if people decide on those one by one.
    fn list_of_parts(&self) -> Option<&'static str> {
        None
    }

    /// False for a tool that only says something to omni, and touches no file, program or child.
    fn reaches_outside(&self) -> bool {
        true
    }

    /// Whether the tool masks secrets itself. One that knows which file its text comes from can do so more precisely.
    fn masks_own_result(&self) -> bool {
        false
    }

    /// False for a tool whose result the model needs whole, however long it is.
    fn can_be_offloaded(&self) -> bool {
        true
    }

    /// Runs after a call has succeeded, and before its result is recorded.
    fn after_success(&self, _context: &ToolContext<'_>, _arguments: &Value) -> Result<()> {
        Ok(())
    }

    fn spec(&self, context: &ToolContext<'_>) -> ToolSpec {
        ToolSpec {
            name: self.name().to_owned(),
            description: self.description(context),
            parameters: self.parameters(context),
        }
    }
}

/// How a tool's calls are ordered among the other calls of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    /// It changes nothing. Such calls run together, and go on after a denial.
    Reads,
    /// Such calls run together too, but are skipped after a denial.
    StartsChildren,
    /// A call runs alone, and is skipped after a denial.
    Acts,
}

/// What a tool knows about the agent that calls it.
pub struct ToolContext<'a> {
    pub caller: &'a RunContext,
    pub agent: Arc<Agent>,
    pub policy: AgentPolicy,
    pub skills: Arc<[Arc<Skill>]>,
    /// Where a worker must write its result, as given in its assignment.
    pub output_path: Option<&'a str>,
    /// The JSON Schema that the agent's answer must meet.
    pub schema: Option<(Arc<Value>, Validator)>,
}

impl<'a> ToolContext<'a> {
    pub fn new(caller: &'a RunContext, agent: Arc<Agent>, assignment: Option<&'a Assignment>) -> Result<Self, Problem> {
        let LoadedTeam { config, tools, .. } = &*caller.team;
        // A program can bring several teams into one workspace.
        caller.workdir.workspace.protect(&config.protected);
        let schema =
            caller.run.start.request.options.schema.clone().or_else(|| agent.output_schema.clone().map(Arc::new));
        let schema = schema.map(|schema| Validator::new(&schema).map(|validator| (schema, validator)));
        Ok(Self {
            caller,
            policy: AgentPolicy::new(config, &agent),
            skills: tools.skills(&agent),
            output_path: assignment.map(|assignment| assignment.output_path.as_str()),
            schema: schema.transpose().map_err(Problem::new)?,
            agent,
        })
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.caller.workdir.workspace
    }

    /// Resolves a path that the model means to read. Without one, it is the workspace.
    pub fn locate(&self, written: Option<&str>) -> Result<ResolvedPath, String> {
        self.workspace().locate(written.unwrap_or("."), Link::Follow, &self.skills)
    }

    /// Whether the agent's `tools` name this tool.
    pub fn lists(&self, tool: &str) -> bool {
        self.agent.tools.iter().any(|listed| listed == tool)
    }

    pub fn masker(&self, tool: &str) -> Masker {
        Masker::new(&self.caller.family.secrets, &self.policy, tool)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.agent.tool_call_timeout)
    }

    pub fn shell(&self) -> Shell {
        Shell {
            team_tools: self.caller.team.tools.clone(),
            agent: self.agent.clone(),
            workspace: self.workspace().clone(),
            skills: self.skills.clone(),
            temporary: self.caller.family.temporary_dir(self.caller.run.id),
        }
    }

    /// Whether the agent is near enough to the top of its family to start children.
    pub fn may_start_children(&self) -> bool {
        self.caller.run.start.depth < self.caller.team.config.max_depth
    }

    /// The agents that it names under `sub_agents`.
    pub fn declared_children(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.agent.sub_agents.iter().filter_map(|name| self.caller.team.config.agents.get(name))
    }
}

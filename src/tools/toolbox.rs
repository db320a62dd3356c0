//! The tools of one agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;

use super::arguments::parse;
use super::declared::DeclaredCommand;
use super::execute::{self, Execute, Shell};
use super::files::{self, Caller, Files};
use super::mcp::{McpClient, McpTool};
use super::plan::Plan;
use super::team_tools::TeamTools;
use crate::config::{Agent, AgentPolicy};
use crate::types::builtin::{EXECUTE, FILE_TOOLS};
use crate::types::message::{ToolSpec, wire_name};
use crate::workspace::{Masker, Occasion, RESULTS, SKILLS, Workspace, refuse_masks, skills};

const VERIFY_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Toolbox {
    shell: Shell,
    /// The one file that a worker without `write_file` may write.
    only_output: Option<String>,
    /// By the name that the model is given.
    mcp_tools: IndexMap<String, (Arc<McpClient>, Arc<McpTool>)>,
    /// Why some of its servers' tools are missing.
    failures: Vec<String>,
}

impl Toolbox {
    pub async fn new(
        team_tools: &Arc<TeamTools>,
        agent: &Arc<Agent>,
        workspace: &Arc<Workspace>,
        output_path: Option<&str>,
        temporary: PathBuf,
    ) -> Self {
        if workspace.has_unread_guidance() {
            workspace.secrets.refresh(Occasion::BeforeCall).await;
        }
        let skills = team_tools.skills(agent);
        let shell = Shell {
            team_tools: team_tools.clone(),
            agent: agent.clone(),
            workspace: workspace.clone(),
            skills,
            temporary,
        };
        let mut toolbox = Self { shell, only_output: None, mcp_tools: IndexMap::new(), failures: Vec::new() };
        let as_recorded = |written: &str| workspace.output_path(written).unwrap_or_else(|_| written.to_owned());
        toolbox.only_output = output_path.filter(|_| !toolbox.has("write_file")).map(as_recorded);

        let servers: Vec<_> = agent.mcp_servers.iter().filter_map(|name| team_tools.server(name, workspace)).collect();
        // Boxed, or every agent would carry the room for starting a server.
        let listed = join_all(servers.iter().map(|server| Box::pin(server.tools(toolbox.timeout())))).await;
        for (server, listed) in servers.iter().zip(listed) {
            toolbox.failures.extend(listed.err().cloned());
            for tool in listed.unwrap_or_default() {
                if !toolbox.has(&tool.spec.name) {
                    toolbox.mcp_tools.insert(tool.spec.name.clone(), (server.clone(), tool.clone()));
                }
            }
        }
        toolbox
    }

    /// In a stable order.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let Shell { team_tools, agent, skills, .. } = &self.shell;
        let own = agent.tools.iter().filter_map(|name| match team_tools.declared.get(name) {
            Some(declared) => Some(declared.spec()),
            None if name == EXECUTE => Some(execute::spec(agent)),
            None => files::spec(name),
        });
        let for_skills = (!skills.is_empty() && !self.has("read_file")).then(files::read_file_spec);
        let for_output = self.only_output.as_ref().and_then(|_| files::spec("write_file"));
        let served = self.mcp_tools.values().map(|(_, tool)| tool.spec.clone());
        own.chain(for_skills).chain(for_output).chain(served).collect()
    }

    /// What is added to the agent's own instruction. Often nothing.
    pub fn instructions(&self) -> String {
        let guidance = self.shell.workspace.guidance().map(|text| format!("From AGENTS.md:\n\n{}", text.trim()));
        let parts = guidance.into_iter().chain(skills::listing(&self.shell.skills)).chain(self.failures.clone());
        parts.collect::<Vec<_>>().join("\n\n")
    }

    /// Checks and resolves a call, with no effect. The error is for the model.
    pub async fn plan(&self, name: &str, arguments: &Value, caller: &Arc<dyn Caller>) -> Result<Plan, String> {
        let Shell { team_tools, workspace, .. } = &self.shell;
        if !FILE_TOOLS.contains(&name) {
            refuse_masks(arguments)?;
        }
        if let Some((server, tool)) = self.mcp_tools.get(name) {
            return Ok(server.plan(tool, arguments, self.timeout()));
        }
        if FILE_TOOLS.contains(&name) {
            return self.plan_file_tool(name, arguments, caller);
        }
        if name == EXECUTE && self.has(name) {
            let call: Execute = parse(arguments)?;
            return Ok(self.shell.plan(&call.command, call.limit()?));
        }
        match self.declared(name) {
            Some(declared) => declared.plan(arguments, team_tools.host(workspace.root()), self.timeout()),
            // A resumed run still offers the tools of a server that no longer starts.
            None => {
                Err(format!("The tool {name} is not available. {}", self.failures.join("\n")).trim_end().to_owned())
            }
        }
    }

    /// Whether a call of this tool changes nothing.
    pub fn only_reads(&self, name: &str) -> bool {
        match self.mcp_tools.get(name) {
            Some((_, tool)) => tool.is_read_only,
            None => files::READING_TOOLS.contains(&name) || self.declared(name).is_some_and(|it| it.is_read_only()),
        }
    }

    fn declared(&self, name: &str) -> Option<&Arc<DeclaredCommand>> {
        let own = self.shell.agent.tools.iter().find(|own| wire_name(own) == name)?;
        self.shell.team_tools.declared.get(own)
    }

    /// As `execute`, with half an hour. The outcome is success only for exit code 0.
    pub fn plan_verify(&self, command: &str) -> Plan {
        self.shell.plan(command, VERIFY_LIMIT)
    }

    fn plan_file_tool(&self, name: &str, arguments: &Value, caller: &Arc<dyn Caller>) -> Result<Plan, String> {
        let Shell { workspace, skills, .. } = &self.shell;
        let writes_only_output = self.only_output.is_some();
        let masker =
            Masker::new(&workspace.secrets, &AgentPolicy::new(&self.shell.team_tools.team, &self.shell.agent), name);
        let plan = Files { workspace, skills, timeout: self.timeout(), caller, masker, writes_only_output }
            .plan(name, arguments)?;
        let mut paths = plan.actions.iter().filter_map(|action| action.path.as_deref());
        match (name, &self.only_output) {
            _ if self.has(name) => Ok(plan),
            ("read_file", _) if paths.all(|path| path.starts_with(RESULTS) || path.starts_with(SKILLS)) => Ok(plan),
            ("read_file", _) => Err(format!("You can read only under {RESULTS}/ and {SKILLS}/.")),
            ("write_file", Some(output))
                if paths.all(|path| workspace.output_path(output).is_ok_and(|own| own == path)) =>
            {
                Ok(plan)
            }
            ("write_file", Some(output)) => Err(format!("You can write only your output path, {output}.")),
            _ => Err(format!("The tool {name} is not available.")),
        }
    }

    fn has(&self, tool: &str) -> bool {
        self.shell.agent.tools.iter().any(|own| own == tool)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.shell.agent.tool_call_timeout)
    }
}

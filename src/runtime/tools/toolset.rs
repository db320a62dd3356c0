//! The tools of one agent. Takes each call from the model's reply to its recorded result.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::declared::DeclaredCall;
use super::delegate::Delegate;
use super::mcp::McpCall;
use super::offload::offload;
use super::output;
use super::registry::{BUILT_IN, built_in};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::runtime::family::Activity;
use crate::runtime::gate::{Effect, Gate, GatedCall};
use crate::types::builtin::{EXECUTE, FILE_TOOLS};
use crate::types::event::Event;
use crate::types::id::CallId;
use crate::types::job::Role;
use crate::types::message::{Outcome, ToolCall, ToolResult, ToolSpec, wire_name};
use crate::types::problem::suggest;
use crate::workspace::refuse_masks;

/// The timeout of the `verify` command.
const VERIFY_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Toolset<'a> {
    pub context: ToolContext<'a>,
    gate: Gate<'a>,
    /// The tools that come from the team file: declared tools, MCP servers' tools, and one for each declared child.
    from_team: Vec<Box<dyn Tool>>,
    /// Why some MCP servers' tools are missing.
    pub failures: Vec<String>,
}

impl<'a> Toolset<'a> {
    /// Starts the agent's MCP servers, unless they are running already.
    pub async fn open(context: ToolContext<'a>, role: &'a Role) -> Self {
        let gate = Gate::new(context.caller, role, context.policy.clone());
        let mut toolset = Self { context, gate, from_team: Vec::new(), failures: Vec::new() };
        let ToolContext { caller, agent, .. } = &toolset.context;
        let shared = &caller.team.tools;
        let mut found: Vec<Box<dyn Tool>> = Vec::new();
        for (name, command) in agent.tools.iter().filter_map(|name| shared.declared.get_key_value(name)) {
            found.push(Box::new(DeclaredCall { name: wire_name(name), command: command.clone() }));
        }
        let clients = Vec::from_iter(
            agent.mcp_servers.iter().filter_map(|name| shared.server(name, toolset.context.workspace())),
        );
        // Boxed, so that the large future that starts a server does not enlarge every agent's future.
        let listed = join_all(clients.iter().map(|client| Box::pin(client.tools(toolset.context.timeout())))).await;
        for (client, listed) in clients.iter().zip(listed) {
            toolset.failures.extend(listed.err().cloned());
            for tool in listed.unwrap_or_default() {
                found.push(Box::new(McpCall { client: client.clone(), tool: tool.clone() }));
            }
        }
        for child in toolset.context.declared_children().filter(|_| toolset.context.may_start_children()) {
            found.push(Box::new(Delegate::to(child)));
        }
        // Of two tools with one name, the first counts.
        for tool in found {
            if toolset.find(tool.name()).is_none() {
                toolset.from_team.push(tool);
            }
        }
        toolset
    }

    pub fn find(&self, name: &str) -> Option<&dyn Tool> {
        built_in(name).or_else(|| self.from_team.iter().map(|tool| &**tool).find(|tool| tool.name() == name))
    }

    /// In a stable order: the listed tools, the team file's other ones, and then the implied ones.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let context = &self.context;
        let mut tools = Vec::from_iter(context.agent.tools.iter().filter_map(|name| self.find(&wire_name(name))));
        let implied = BUILT_IN.iter().copied().filter(|tool| tool.is_implied(context));
        for tool in self.from_team.iter().map(|tool| &**tool).chain(implied) {
            if tools.iter().all(|listed| listed.name() != tool.name()) {
                tools.push(tool);
            }
        }
        tools.into_iter().map(|tool| tool.spec(context)).collect()
    }

    /// A call of a tool that does not exist only fails, but it is ordered as if it might act.
    pub fn kind_of(&self, request: &ToolCall) -> ToolKind {
        self.find(&request.name).map_or(ToolKind::Acts, Tool::kind)
    }

    /// Whether the policy is sure to deny this call.
    pub fn would_deny(&self, id: CallId, request: &ToolCall, offered: &[ToolSpec]) -> bool {
        self.resolve(&request.name, &request.arguments, offered).is_ok_and(|effect| self.gate.would_deny(id, &effect))
    }

    /// Takes one call to its recorded result. `offered` are the tools that the model was told of.
    pub async fn call(&self, id: CallId, request: &ToolCall, offered: &[ToolSpec], activity: Activity) -> Result<()> {
        if let Some(why) = &request.invalid {
            return self.finish(id, request, ToolResult::error(format!("Nothing ran: {why}"))).await;
        }
        let tool = self.find(&request.name);
        let resolve = |arguments: &Value| self.resolve(&request.name, arguments, offered);
        let reaches_outside = tool.is_none_or(Tool::reaches_outside);
        let list_of_parts = tool.and_then(Tool::list_of_parts);
        let result = self
            .gate
            .pass(GatedCall { id, request, list_of_parts, resolve: &resolve, reaches_outside, activity: &activity })
            .await?;
        if let Some(tool) = tool.filter(|_| result.outcome == Outcome::Success) {
            tool.after_success(&self.context, self.edited_arguments(id).as_deref().unwrap_or(&request.arguments))?;
        }
        if !FILE_TOOLS.contains(&request.name.as_str()) {
            output::note_if_written(&self.context, id);
        }
        self.finish(id, request, result).await
    }

    fn resolve(&self, name: &str, arguments: &Value, offered: &[ToolSpec]) -> Result<Effect, String> {
        if !offered.iter().any(|tool| tool.name == name) {
            let hint = suggest(name, offered.iter().map(|tool| tool.name.as_str()));
            return Err(format!("There is no tool `{name:.100}`; {hint}"));
        }
        // A resumed run still offers the tools of a server that no longer starts.
        let gone = || format!("The tool {name} is not available. {}", self.failures.join("\n")).trim_end().to_owned();
        let effect = self.find(name).ok_or_else(gone)?.resolve(&self.context, arguments)?;
        // Only the file tools can put a secret back in place of its mask. A program would be handed the mask itself.
        if matches!(&effect, Effect::Plan(plan) if plan.runs_program) {
            refuse_masks(arguments)?;
        }
        Ok(effect)
    }

    /// Masks the result, offloads it if it is large, records it, and tells the team's hook.
    pub async fn finish(&self, id: CallId, request: &ToolCall, mut result: ToolResult) -> Result<()> {
        let tool = self.find(&request.name);
        if !tool.is_some_and(Tool::masks_own_result) {
            result = self.masked(&request.name, result);
        }
        let edited = self.edited_arguments(id);
        if let Some(arguments) = &edited {
            let note = format!("A person changed the arguments to {arguments}");
            result.text = match result.outcome {
                Outcome::Success => format!("{note}\n\n{}", result.text).into(),
                // The note goes last, because a progress line shows only the start of a failure.
                _ => format!("{}\n\n{note}", result.text).into(),
            };
        }
        if tool.is_none_or(Tool::can_be_offloaded) {
            result = offload(&self.context, result)?;
        }
        // The name of an unknown tool is the model's own text, so it is not logged.
        tracing::debug!(call = %id, tool = tool.map(Tool::name), outcome = ?result.outcome, bytes = result.text.len(), "call finished");
        let caller = self.context.caller;
        caller.run.record(Event::CallFinished { call: id, result: result.clone() });
        caller.hooks().after_tool(&request.name, edited.as_deref().unwrap_or(&request.arguments), &result).await;
        Ok(())
    }

    /// Runs the agent's `verify` command. The outcome is success only for exit code 0.
    pub async fn verify(&self, command: &str) -> Result<ToolResult> {
        let shell = self.context.shell();
        Ok(self.masked(EXECUTE, self.gate.verify(command, || shell.plan(command, VERIFY_LIMIT)).await?))
    }

    fn edited_arguments(&self, id: CallId) -> Option<Arc<Value>> {
        self.context.caller.run.state().call(id)?.edited.clone()
    }

    fn masked(&self, tool: &str, result: ToolResult) -> ToolResult {
        match self.context.masker(tool).mask(&result.text) {
            Cow::Borrowed(_) => result,
            Cow::Owned(text) => ToolResult::new(result.outcome, text),
        }
    }
}

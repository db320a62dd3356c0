//! MCP servers, each connected when an agent first needs it.

mod connection;
mod content;
mod stderr;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, OnceCell};

use self::connection::Connection;
use super::plan::{Plan, timed_out};
use crate::config::{McpServer, Template, WithheldVariables, variables};
use crate::types::action::{Action, Capability, Preview};
use crate::types::message::{Outcome, ToolResult, ToolSpec, wire_name};
use crate::types::problem::Warn;

/// Long enough for `npx` to fetch a server.
const START_LIMIT: Duration = Duration::from_secs(60);

pub struct McpClient {
    name: String,
    config: McpServer,
    folder: PathBuf,
    withheld: Arc<WithheldVariables>,
    warn: Warn,
    /// Listed once, so that every agent is offered the same tools.
    tools: OnceCell<Result<Vec<Arc<McpTool>>, String>>,
    connection: Mutex<Option<Arc<Connection>>>,
}

pub struct McpTool {
    /// The tool's name on its server.
    name: String,
    pub spec: ToolSpec,
    repeatable: bool,
    pub is_read_only: bool,
}

impl McpClient {
    pub fn new(name: String, config: McpServer, folder: PathBuf, withheld: Arc<WithheldVariables>, warn: Warn) -> Self {
        Self { name, config, folder, withheld, warn, tools: OnceCell::new(), connection: Mutex::new(None) }
    }

    /// Lists the server's tools. On failure, warns the user once and returns the reason.
    pub async fn tools(&self, limit: Duration) -> Result<&[Arc<McpTool>], &String> {
        let list = || async {
            let listed = async { self.connect(limit).await?.list_tools(limit.min(START_LIMIT)).await };
            match listed.await {
                Ok(tools) => Ok(tools.into_iter().map(|tool| Arc::new(self.describe(tool))).collect()),
                Err(why) => {
                    self.close().await;
                    Err(self.report(&format!("could not start: {why}")))
                }
            }
        };
        self.tools.get_or_init(list).await.as_deref()
    }

    pub fn plan(self: &Arc<Self>, tool: &Arc<McpTool>, arguments: &Value, limit: Duration) -> Plan {
        let action = Action { mcp_server: Some(self.name.clone()), ..Action::new(Capability::McpTool, &tool.name) };
        let preview = Preview::Call { summary: format!("call {} on the MCP server {}", tool.name, self.name) };
        let this = self.clone();
        let name = tool.name.clone();
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let call = move |_| async move { this.call(name, arguments, limit).await };
        Plan::program(action, tool.repeatable, preview, call).opaque_if(!tool.is_read_only)
    }

    pub async fn close(&self) {
        if let Some(connection) = self.connection.lock().await.take() {
            connection.close().await;
        }
    }

    async fn call(&self, tool: String, arguments: Map<String, Value>, limit: Duration) -> ToolResult {
        let connection = match self.connect(limit).await {
            Ok(connection) => connection,
            Err(why) => return ToolResult::error(self.report(&format!("could not start again: {why}"))),
        };
        match tokio::time::timeout(limit, connection.call(tool.clone(), arguments)).await {
            Ok(Ok(result)) => result,
            Ok(Err(why)) => ToolResult::error(self.report(&format!("failed during a call of {tool}: {why}"))),
            Err(_) => {
                let why = connection.with_stderr(&timed_out(&tool, limit).text);
                ToolResult::new(Outcome::Timeout, self.report(&format!("did not answer: {why}")))
            }
        }
    }

    /// The live connection. A server that has died is started again.
    async fn connect(&self, limit: Duration) -> Result<Arc<Connection>, String> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.take().filter(|connection| connection.is_alive()) {
            return Ok(current.insert(connection).clone());
        }
        let opened = Connection::open(&self.config, &self.withheld, &self.folder, limit.min(START_LIMIT)).await?;
        Ok(current.insert(Arc::new(opened)).clone())
    }

    fn describe(&self, tool: rmcp::model::Tool) -> McpTool {
        let mut parameters = Arc::unwrap_or_clone(tool.input_schema);
        // Providers require both `type` and `properties`.
        parameters.entry("type").or_insert("object".into());
        parameters.entry("properties").or_insert(json!({}));
        // With `__` in a server's name, two tools' names could collide. A slash makes `wire_name` append a hash.
        let joint = if self.name.contains("__") || self.name.ends_with('_') { "/" } else { "__" };
        let spec = ToolSpec {
            name: wire_name(&format!("{}{joint}{}", self.name, tool.name)),
            description: tool.description.map(String::from).or(tool.title).unwrap_or_default(),
            parameters: parameters.into(),
        };
        let hints = tool.annotations.unwrap_or_default();
        let is_read_only = hints.read_only_hint == Some(true);
        McpTool {
            name: tool.name.into(),
            spec,
            repeatable: is_read_only || hints.idempotent_hint == Some(true),
            is_read_only,
        }
    }

    /// Tells the person of a failure, and gives the same words for the model.
    fn report(&self, failure: &str) -> String {
        let message =
            format!("The MCP server `{}` {}", self.name, without_credentials(failure.to_owned(), &self.config));
        (self.warn)(&message);
        message
    }
}

/// Hides the server's credentials in `text`, since programs and HTTP clients echo what they were given.
pub fn without_credentials(text: String, server: &McpServer) -> String {
    let (values, others): (Vec<&Template>, Vec<&Template>) = match server {
        McpServer::Stdio { args, env, .. } => (env.values().collect(), args.iter().collect()),
        McpServer::Http { url, headers } => (headers.values().chain([url]).collect(), Vec::new()),
    };
    let whole = values.iter().filter_map(|value| value.expand().ok());
    let parts = values.iter().chain(&others).flat_map(|value| variables(value)).flat_map(std::env::var);
    let secrets = whole.chain(parts).filter(|secret| secret.len() >= 8);
    secrets.fold(text, |text, secret| text.replace(&secret, "[hidden]"))
}

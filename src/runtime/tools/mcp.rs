//! A tool of an MCP server.

use std::sync::Arc;

use serde_json::Value;

use super::tool::{Tool, ToolContext, ToolKind};
use crate::runtime::gate::Effect;
use crate::tools::{McpClient, McpTool};

pub struct McpCall {
    pub client: Arc<McpClient>,
    pub tool: Arc<McpTool>,
}

impl Tool for McpCall {
    fn name(&self) -> &str {
        &self.tool.spec.name
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        self.tool.spec.description.clone()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        self.tool.spec.parameters.clone()
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        Ok(self.client.plan(&self.tool, arguments, context.timeout()).into())
    }

    fn kind(&self) -> ToolKind {
        if self.tool.is_read_only { ToolKind::Reads } else { ToolKind::Acts }
    }
}

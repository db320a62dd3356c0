//! A tool that the team file declares, or that a Rust program adds.

use std::sync::Arc;

use serde_json::Value;

use super::tool::{Tool, ToolContext, ToolKind};
use crate::runtime::gate::Effect;
use crate::tools::DeclaredCommand;

pub struct DeclaredCall {
    pub name: String,
    pub command: Arc<DeclaredCommand>,
}

impl Tool for DeclaredCall {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        self.command.config().description.clone()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        self.command.config().parameters.clone()
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let host = context.caller.team.tools.host(context.workspace().root());
        self.command.plan(arguments, host, context.timeout()).map(Effect::Plan)
    }

    fn kind(&self) -> ToolKind {
        if self.command.is_read_only() { ToolKind::Reads } else { ToolKind::Acts }
    }
}

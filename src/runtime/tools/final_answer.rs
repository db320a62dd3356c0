//! `final_answer`: the only way to finish for an agent whose answer has a schema.

use serde_json::Value;

use super::tool::{Tool, ToolContext};
use crate::runtime::gate::Effect;
use crate::types::builtin::FINAL_ANSWER;
use crate::types::message::ToolResult;

pub struct FinalAnswer;

impl Tool for FinalAnswer {
    fn name(&self) -> &str {
        FINAL_ANSWER
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Give your answer. This is the only way to finish.".into()
    }

    fn parameters(&self, context: &ToolContext<'_>) -> Value {
        context.schema.as_ref().map(|(schema, _)| Value::clone(schema)).unwrap_or_default()
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let checked = context.schema.as_ref().map_or(Ok(()), |(_, validator)| validator.check(arguments));
        checked.map_err(|why| format!("The answer does not match the schema: {why}"))?;
        Ok(Effect::None(ToolResult::success("Accepted.")))
    }

    fn reaches_outside(&self) -> bool {
        false
    }

    fn can_be_listed(&self) -> bool {
        false
    }

    fn is_implied(&self, context: &ToolContext<'_>) -> bool {
        context.schema.is_some()
    }
}

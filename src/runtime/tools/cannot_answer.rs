//! `cannot_answer`: lets an agent give up, so that its run does not count as a success.

use serde_json::{Value, json};

use super::arguments::{object, string};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::runtime::gate::Effect;
use crate::types::builtin::CANNOT_ANSWER;
use crate::types::message::ToolResult;

pub struct CannotAnswer;

impl Tool for CannotAnswer {
    fn name(&self) -> &str {
        CANNOT_ANSWER
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Call this if you could not do the task.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"reason": string()}), &["reason"])
    }

    fn resolve(&self, _: &ToolContext<'_>, _: &Value) -> Result<Effect, String> {
        Ok(Effect::None(ToolResult::success("Noted.")))
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Reads
    }

    fn reaches_outside(&self) -> bool {
        false
    }

    fn can_be_listed(&self) -> bool {
        false
    }

    fn is_implied(&self, _: &ToolContext<'_>) -> bool {
        true
    }
}

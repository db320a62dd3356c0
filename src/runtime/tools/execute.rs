//! `execute`: runs a shell command line.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{integer, number, object, parse, string};
use super::tool::{Tool, ToolContext};
use crate::runtime::gate::Effect;
use crate::types::builtin::EXECUTE;

const DEFAULT_SECONDS: f64 = 120.0;
const MAX_SECONDS: f64 = 3600.0;

pub struct Execute;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "number")]
    timeout: Option<f64>,
}

impl Tool for Execute {
    fn name(&self) -> &str {
        EXECUTE
    }

    fn description(&self, context: &ToolContext<'_>) -> String {
        let network = if context.agent.sandbox.network { "" } else { " Expect no network." };
        format!(
            "Run a bash command in the workspace. You can write only there and in /tmp, and not in .git. Background \
             processes end with the command.{network} `timeout` is in seconds: 120, up to 3600."
        )
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"command": string(), "timeout": integer()}), &["command"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { command, timeout } = parse(arguments)?;
        let limit = match timeout.unwrap_or(DEFAULT_SECONDS) {
            seconds if seconds > 0.0 && seconds <= MAX_SECONDS => Duration::from_secs_f64(seconds),
            _ => return Err(format!("Bad arguments: timeout is in seconds, above 0 and up to {MAX_SECONDS}.")),
        };
        Ok(context.shell().plan(&command, limit).into())
    }
}

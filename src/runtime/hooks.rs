//! The team's hooks: commands that are told what a run is doing.

use serde_json::{Value, json};

use super::Update;
use super::child::Active;
use super::run::Stopped;
use crate::event::End;
use crate::message::ToolResult;
use crate::state::Status;

pub async fn run_start(active: &Active) -> Result<(), Stopped> {
    let details = || json!({"query": active.run.start.request.message});
    active.run.unless_stopped(notify(active, "run_start", &active.crew.team.hooks.run_start, details)).await
}

/// The inner error is the hook's objection.
pub async fn before_tool(active: &Active, tool_name: &str, arguments: &Value) -> Result<Result<(), String>, Stopped> {
    let details = || json!({"tool_name": tool_name, "arguments": arguments});
    active.run.unless_stopped(fire(active, "before_tool", &active.crew.team.hooks.before_tool, details)).await
}

pub async fn after_tool(active: &Active, tool_name: &str, arguments: &Value, result: &ToolResult) {
    let ToolResult { outcome, text } = result;
    let details = || json!({"tool_name": tool_name, "arguments": arguments, "outcome": outcome, "result": text});
    _ = active.run.unless_stopped(notify(active, "after_tool", &active.crew.team.hooks.after_tool, details)).await;
}

pub async fn run_end(active: &Active) {
    let Some(finish) = active.run.state().finish.clone() else { return };
    let details = || {
        let response = if let End::Succeeded { response, .. } = &finish.end { Some(response) } else { None };
        let error = if let End::Failed(failure) = &finish.end { Some(&failure.error) } else { None };
        json!({"status": Status::of_end(&finish.end), "response": response, "error": error, "usage": finish.usage})
    };
    notify(active, "run_end", &active.crew.team.hooks.run_end, details).await;
}

async fn notify(active: &Active, event: &str, command: &Option<Vec<String>>, details: impl FnOnce() -> Value) {
    if let Err(why) = fire(active, event, command, details).await {
        active.family.show(Update::Notice(&format!("the {event} hook: {why}")));
    }
}

async fn fire(
    active: &Active,
    event: &str,
    command: &Option<Vec<String>>,
    details: impl FnOnce() -> Value,
) -> Result<(), String> {
    let Some(command) = command else { return Ok(()) };
    let (run, mut payload) = (&active.run, details());
    let common = json!({
        "event": event, "run_id": run.id, "session_id": run.start.session, "agent_id": run.start.name,
        "spawned": run.start.parent.is_some(),
    });
    common.as_object().into_iter().flatten().for_each(|(key, value)| payload[key] = value.clone());
    Box::pin(active.crew.toolshed.run_hook(command, &active.place.workspace, &payload)).await
}

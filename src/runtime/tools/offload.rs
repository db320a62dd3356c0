//! Keeps large tool results out of the conversation, where the model can still page through them.

use super::tool::ToolContext;
use crate::runtime::family::Stopped;
use crate::runtime::workdir::store_result;
use crate::types::id::Digest;
use crate::types::message::ToolResult;
use crate::types::text::abridge;

/// How an offloaded result begins.
const OFFLOADED: &str = "[The whole result is in ";

/// The most bytes of an offloaded result that the model is shown.
const EXCERPT: usize = 4000;

/// Stores a result that is over the agent's limit, and replaces it with its path and an excerpt.
pub fn offload(context: &ToolContext<'_>, result: ToolResult) -> Result<ToolResult, Stopped> {
    let text = &result.text;
    let Some(limit) = context.agent.offload_above.filter(|limit| text.len() > *limit) else { return Ok(result) };
    // Naming it by its contents stores a repeated result once, and lets loop detection see the repetition.
    let name = format!("{:.16}.txt", Digest::of(text.as_bytes()).to_string());
    let path = store_result(&context.caller.run, context.workspace(), name, text).map_err(|error| {
        let error = anyhow::Error::new(error).context("cannot store a large result in the state folder");
        context.caller.family.halt.abort(error);
        Stopped
    })?;
    let size = format!("{} bytes, {} lines", text.len(), text.lines().count());
    let excerpt = abridge(text, EXCERPT.min(limit / 2));
    Ok(ToolResult::new(result.outcome, format!("{OFFLOADED}{path} ({size}); page it with read_file.]\n{excerpt}")))
}

pub fn is_offloaded(result: &ToolResult) -> bool {
    result.text.starts_with(OFFLOADED)
}

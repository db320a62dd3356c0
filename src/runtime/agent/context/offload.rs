//! Keeps large tool results out of the conversation, where the model can still page through them.

use std::borrow::Cow;

use anyhow::Result;

use super::transcript::abridge;
use crate::runtime::agent::AgentRun;
use crate::runtime::family::Stopped;
use crate::tools;
use crate::types::builtin::SPAWN;
use crate::types::id::Digest;
use crate::types::message::{ToolCall, ToolResult, ToolSpec, Turn};

const READ_FILE: &str = "read_file";

/// How an offloaded result begins.
const OFFLOADED: &str = "[The whole result is in ";

/// The most bytes of one that the model is shown.
const EXCERPT: usize = 4000;

impl AgentRun<'_> {
    /// Stores a large result, and gives its head and tail in its place.
    pub fn offload(&self, call: &ToolCall, result: ToolResult) -> Result<ToolResult> {
        let exempt = call.name == READ_FILE || call.name == SPAWN;
        let Some(limit) = self.agent.offload_above.filter(|limit| !exempt && result.text.len() > *limit) else {
            return Ok(result);
        };
        // Named by its contents, so that a repeated result is stored once, and is seen to repeat.
        let text = &result.text;
        let name = format!("{:.16}.txt", Digest::of(result.text.as_bytes()).to_string());
        let path = self.context.workdir.workspace.store_result(&name, text).map_err(|error| {
            let error = anyhow::Error::new(error).context("cannot store a large result in the state folder");
            self.context.family.abort(error);
            Stopped
        })?;
        let bytes = text.len();
        let lines = text.lines().count();
        let excerpt = abridge(text, EXCERPT.min(limit / 2));
        let text = format!("{OFFLOADED}{path} ({bytes} bytes, {lines} lines); page it with read_file.]\n{excerpt}");
        Ok(ToolResult::new(result.outcome, text))
    }

    /// The recorded tools, and `read_file` once this run or its chat has an offloaded result to read.
    pub fn tools_on_offer(&self) -> Cow<'_, [ToolSpec]> {
        let mut tools = Cow::Borrowed(&*self.prefix.tools);
        if !tools.iter().any(|tool| tool.name == READ_FILE) && self.has_offloaded() {
            tools.to_mut().push(tools::read_file_spec());
        }
        tools
    }

    fn has_offloaded(&self) -> bool {
        let state = self.context.run.state();
        let own = state.all_steps().flat_map(|step| &step.calls).flat_map(|call| &call.result);
        let earlier = self.history.iter().flat_map(|turn| match turn {
            Turn::Step { results, .. } => results.as_slice(),
            Turn::User(_) => &[],
        });
        own.chain(earlier).any(|result| result.text.starts_with(OFFLOADED))
    }
}

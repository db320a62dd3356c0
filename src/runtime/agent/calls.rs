//! The calls of one reply take effect in the order in which they were written.

use anyhow::Result;
use futures::future::join_all;

use super::AgentRun;
use crate::state::{Call, Step};
use crate::types::builtin::{CANNOT_ANSWER, starts_children};
use crate::types::id::CallId;
use crate::types::message::{Outcome, ToolCall, ToolResult};

const SKIPPED: &str = "Skipped, because an earlier call in this reply was denied. Call it again if it is still right.";

impl AgentRun<'_> {
    /// Runs the step's unfinished calls. Consecutive reads and delegations run together, and any other call alone.
    pub async fn run_calls(&self, step: &Step) -> Result<()> {
        let calls = Vec::from_iter(step.reply.calls().enumerate());
        let mut after_denial = false;
        for group in calls.chunk_by(|(_, a), (_, b)| self.runs_with_others(a) && self.runs_with_others(b)) {
            let id = |index| CallId { step: step.number, index };
            let unfinished = group.iter().filter(|(index, _)| step.calls[*index].result.is_none());
            let running = unfinished.map(|&(index, call)| {
                let is_skipped = after_denial && self.is_effect(call) && step.calls[index].started_at.is_none();
                let activity = self.context.activity.fork();
                async move {
                    match is_skipped {
                        true => self.finish_call(id(index), call, ToolResult::new(Outcome::Denied, SKIPPED)).await,
                        false => self.call(id(index), call, activity).await,
                    }
                }
            });
            join_all(Vec::from_iter(running)).await.into_iter().collect::<Result<()>>()?;
            after_denial |=
                group.iter().any(|(index, _)| self.context.run.state().call(id(*index)).is_some_and(was_denied));
        }
        Ok(())
    }

    fn runs_with_others(&self, call: &ToolCall) -> bool {
        starts_children(&call.name) || self.toolbox.only_reads(&call.name)
    }

    /// An answer counts, since it was written as if the calls before it had gone ahead.
    fn is_effect(&self, call: &ToolCall) -> bool {
        call.name != CANNOT_ANSWER && !self.toolbox.only_reads(&call.name)
    }
}

fn was_denied(call: &Call) -> bool {
    call.result.as_ref().is_some_and(|result| result.outcome == Outcome::Denied)
}

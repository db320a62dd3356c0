//! The calls of one reply take effect in the order in which they were written.

use anyhow::Result;
use futures::future::join_all;

use crate::runtime::execution::RunContext;
use crate::runtime::tools::{ToolKind, Toolset};
use crate::state::{Call, Step};
use crate::types::id::CallId;
use crate::types::message::{Outcome, ToolResult, ToolSpec};

const SKIPPED: &str = "Skipped, because an earlier call in this reply was denied. Call it again if it is still right.";

/// Runs the step's unfinished calls. Consecutive reads and delegations run together, and any other call alone.
pub async fn run_calls(tools: &Toolset<'_>, offered: &[ToolSpec], step: &Step) -> Result<()> {
    let RunContext { run, activity, .. } = tools.context.caller;
    let calls = step.reply.calls().enumerate();
    let calls =
        Vec::from_iter(calls.map(|(index, call)| (CallId { step: step.number, index }, call, tools.kind_of(call))));
    let mut is_after_denial = false;
    for group in calls.chunk_by(|(.., a), (.., b)| *a != ToolKind::Acts && *b != ToolKind::Acts) {
        let mut running = Vec::new();
        for (at, &(id, request, kind)) in group.iter().enumerate() {
            let call = &step.calls[id.index];
            let is_skipped = is_after_denial && kind != ToolKind::Reads && call.started_at.is_none();
            if call.result.is_none() {
                let activity = activity.fork();
                running.push(async move {
                    match is_skipped {
                        true => tools.finish(id, request, ToolResult::new(Outcome::Denied, SKIPPED)).await,
                        false => tools.call(id, request, offered, activity).await,
                    }
                });
            }
            // A later delegation in this group starts at the same time as this call, so the denial must be predicted.
            let is_before_delegation = group[at + 1..].iter().any(|(.., kind)| *kind == ToolKind::StartsChildren);
            is_after_denial = is_after_denial || is_before_delegation && tools.would_deny(id, request, offered);
        }
        join_all(running).await.into_iter().collect::<Result<()>>()?;
        is_after_denial |= group.iter().any(|(id, ..)| run.state().call(*id).is_some_and(was_denied));
    }
    Ok(())
}

fn was_denied(call: &Call) -> bool {
    call.result.as_ref().is_some_and(|result| result.outcome == Outcome::Denied)
}

//! What a model is shown of a conversation.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::agent::AgentRun;
use super::delegation::SPAWN;
use crate::event::{End, Nudge, TerminationReason};
use crate::id::{CallId, RunId};
use crate::journal::Journal;
use crate::message::{Outcome, ToolCall, ToolResult, ToolSpec, Turn};
use crate::state::{Item, RunState, Step};
use crate::tools;

/// What a provider may add to each message, and to a request, in tokens.
const FRAMING: (u64, u64) = (16, 400);

const OFFLOADED: &str = "[The whole result is in ";

/// The conversation as it stood when `last` ended.
pub fn history(journal: &Journal, last: Option<RunId>) -> Result<Vec<Turn>> {
    Ok(chat(journal, last)?.iter().fold(Vec::new(), continued))
}

/// `last`, after all the runs that it continues.
pub fn chat(journal: &Journal, mut last: Option<RunId>) -> Result<Vec<RunState>> {
    let mut runs = Vec::new();
    while let Some(id) = last {
        let state = journal.state(id)?.with_context(|| format!("the chat goes back to run {id}, which is gone"))?;
        last = state.start.request.options.continues;
        runs.push(state);
    }
    runs.reverse();
    Ok(runs)
}

fn continued(mut turns: Vec<Turn>, state: &RunState) -> Vec<Turn> {
    let task = &state.start.request.message;
    let failure =
        state.items.iter().rev().find_map(|it| if let Item::Restarted { after } = it { Some(after) } else { None });
    turns.push(Turn::User(failure.map_or(task.clone(), |failure| {
        format!("{task}\n\nAn earlier attempt at this failed, and what it did to files remains: {}", failure.error)
            .into()
    })));
    for item in state.attempt() {
        match item {
            Item::Message { text, .. } => turns.push(Turn::User(text.clone())),
            Item::Step(step) => {
                let unfinished = || ToolResult::new(Outcome::Cancelled, "The run ended before this call did.");
                let results = step.calls.iter().map(|call| call.result.clone().unwrap_or_else(unfinished)).collect();
                turns.push(Turn::Step { reply: step.reply.clone(), results });
            }
            Item::Compacted { dropped, summary } => {
                turns.splice(..turns.len().min(*dropped), [Turn::User(summary.clone())]);
            }
            Item::Restarted { .. } => {}
        }
    }
    turns
}

impl AgentRun<'_> {
    pub fn conversation(&self) -> Vec<Turn> {
        continued(self.history.clone(), &self.active.run.state())
    }

    /// The recorded tools, and `read_file` once there is an offloaded result to read.
    pub fn tools_on_offer(&self) -> Cow<'_, [ToolSpec]> {
        let mut tools = Cow::Borrowed(self.prefix.tools.as_slice());
        let offloaded =
            |step: &Step| step.calls.iter().flat_map(|call| &call.result).any(|it| it.text.starts_with(OFFLOADED));
        if !tools.iter().any(|tool| tool.name == "read_file") && self.active.run.state().all_steps().any(offloaded) {
            tools.to_mut().push(tools::read_file_spec());
        }
        tools
    }

    /// A bound that the next request cannot pass: what the provider last counted, and a token for each byte since.
    pub fn most_input_tokens(&self) -> u64 {
        let bytes = |text: &str| text.len() as u64 + FRAMING.0;
        let state = self.active.run.state();
        let inbox: u64 = state.inbox.iter().map(|(text, _)| bytes(text)).sum();
        if let Some(step) = state.open_step().filter(|step| step.usage.input_tokens > 0) {
            let results: u64 = step.calls.iter().flat_map(|call| &call.result).map(|it| bytes(&it.text)).sum();
            return step.usage.tokens().saturating_add(results + inbox + FRAMING.0);
        }
        let turn = |turn: &Turn| match turn {
            Turn::User(text) => bytes(text),
            Turn::Step { reply, results } => {
                json_bytes(&reply.parts) + results.iter().map(|it| bytes(&it.text)).sum::<u64>()
            }
        };
        let turns: u64 = continued(self.history.clone(), &state).iter().map(turn).sum();
        FRAMING.1 + bytes(&self.prefix.instruction) + json_bytes(&self.prefix.tools) + turns + inbox
    }

    /// Stores a large result, and gives its head and tail in its place.
    pub fn offload(&self, id: CallId, call: &ToolCall, result: ToolResult) -> Result<ToolResult> {
        let exempt = call.name == "read_file" || call.name == SPAWN;
        let Some(limit) = self.agent.offload_above.filter(|limit| !exempt && result.text.len() > *limit) else {
            return Ok(result);
        };
        let (active, text) = (self.active, &result.text);
        let path = match active.place.workspace.store_result(&format!("{}-{id}.txt", active.run.id.short()), text) {
            Ok(path) => path,
            Err(error) => {
                active
                    .family
                    .abort(anyhow::Error::new(error).context("cannot store a large result in the state folder"));
                return Err(super::run::Stopped.into());
            }
        };
        let kept = (limit / 4).min(2000);
        let (head, tail) =
            (&text[..text.floor_char_boundary(kept)], &text[text.ceil_char_boundary(text.len() - kept)..]);
        let excerpt =
            format!("{OFFLOADED}{path} ({} bytes); page it with read_file.]\n{head}\n[…]\n{tail}", text.len());
        Ok(ToolResult::new(result.outcome, excerpt))
    }

    /// Tells an agent once that it is going round in a circle, and then ends it.
    pub fn check_for_loop(&self) -> Option<End> {
        let (looping, told) = {
            let state = self.active.run.state();
            let last: Vec<&Step> = state.attempt().iter().rev().filter_map(Item::step).take(3).collect();
            (last.len() == 3 && last.windows(2).all(|pair| same(pair[0], pair[1])), state.nudges(Nudge::Repeating) > 0)
        };
        if looping && !told {
            self.nudge(
                Nudge::Repeating,
                "You keep making the same calls and getting the same results. Do something else, or answer.",
            );
        }
        (looping && told).then(|| End::failed(TerminationReason::ToolLoop, "it kept repeating the same calls"))
    }
}

fn same(a: &Step, b: &Step) -> bool {
    let calls =
        a.reply.calls().map(|it| (&it.name, &it.arguments)).eq(b.reply.calls().map(|it| (&it.name, &it.arguments)));
    calls && a.calls.iter().map(|call| &call.result).eq(b.calls.iter().map(|call| &call.result))
}

fn json_bytes(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).map_or(0, |json| json.len() as u64)
}

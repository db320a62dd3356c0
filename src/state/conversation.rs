//! A run's conversation as its model is shown it, with the compactions applied.

use std::sync::Arc;

use super::run::RunState;
use super::step::{Item, Step};
use crate::types::event::Sender;
use crate::types::finish::Failure;
use crate::types::message::{ToolResult, Turn};

pub struct Conversation {
    pub turns: Vec<Turn>,
    /// The index in `turns` of this run's task. Compaction never removes it.
    pub task: usize,
}

impl Conversation {
    /// Joins the turns of a chat's runs, which are given oldest first. Includes people's messages that a run ended
    /// without reading.
    pub fn of_chat(runs: &[RunState]) -> Vec<Turn> {
        runs.iter().fold(Vec::new(), |turns, state| {
            let unread = state.inbox.iter().filter(|(_, from)| *from == Sender::Person);
            let mut turns = Self::of(turns, state).turns;
            turns.extend(unread.map(|(text, _)| Turn::User(text.clone())));
            turns
        })
    }

    /// Appends the current attempt of a run to the earlier `turns`.
    pub fn of(mut turns: Vec<Turn>, state: &RunState) -> Self {
        let mut task = turns.len();
        turns.push(Turn::User(task_of(state)));
        for item in state.attempt() {
            match item {
                Item::Message { text, .. } => turns.push(Turn::User(text.clone())),
                Item::Step(step) => turns.push(turn_of(step)),
                Item::Compacted { dropped, summary } => {
                    let dropped = turns.len().min(*dropped);
                    let spared = turns[..dropped].get(task).cloned();
                    task = if spared.is_some() { 0 } else { task - dropped + 1 };
                    turns.splice(..dropped, spared.into_iter().chain([Turn::User(summary.clone())]));
                }
                Item::Restarted { .. } => {}
            }
        }
        Self { turns, task }
    }
}

pub fn turn_of(step: &Step) -> Turn {
    let results = step.calls.iter().map(|call| call.result.clone().unwrap_or_else(ToolResult::unfinished));
    Turn::Step { reply: step.reply.clone(), results: results.collect() }
}

fn task_of(state: &RunState) -> Arc<str> {
    let task = &state.start.request.message;
    let earlier = &state.items[..state.items.len() - state.attempt().len()];
    let Some(Item::Restarted { after: Failure { error, .. } }) = earlier.last() else { return task.clone() };
    let mut told = format!("{task}\n\nAn earlier attempt at this failed, and what it did to files remains: {error}");
    for item in earlier {
        if let Item::Message { text, from: Sender::Person } = item {
            told += &format!("\n\nWhat that attempt was told still holds: {text}");
        }
    }
    told.into()
}

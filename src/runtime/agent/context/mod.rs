//! What a model is shown of a conversation.

pub mod compaction;
pub mod offload;
pub mod repetition;
pub mod transcript;

use std::sync::Arc;

use anyhow::{Context, Result};

use super::AgentRun;
use crate::journal::Journal;
use crate::state::{Item, RunState, Step};
use crate::types::event::Sender;
use crate::types::finish::Failure;
use crate::types::id::RunId;
use crate::types::message::{ToolResult, Turn};

/// The conversation as it stood when `last` ended, with people's messages that came too late for each run.
pub fn history(journal: &Journal, last: Option<RunId>) -> Result<Vec<Turn>> {
    Ok(chat(journal, last)?.iter().fold(Vec::new(), |turns, state| {
        let unread = state.inbox.iter().filter(|(_, from)| *from == Sender::Person);
        let mut turns = Conversation::of(turns, state).turns;
        turns.extend(unread.map(|(text, _)| Turn::User(text.clone())));
        turns
    }))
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

pub struct Conversation {
    pub turns: Vec<Turn>,
    /// Which of them is this run's task. Compaction never removes it.
    task: usize,
}

impl Conversation {
    /// `turns`, continued by a run.
    fn of(mut turns: Vec<Turn>, state: &RunState) -> Self {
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

fn turn_of(step: &Step) -> Turn {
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

impl AgentRun<'_> {
    /// What has been said, without the messages that wait for the next request.
    pub fn conversation(&self) -> Conversation {
        Conversation::of(self.history.clone(), &self.context.run.state())
    }

    pub fn waiting_messages(&self) -> Vec<Turn> {
        self.context.run.state().inbox.iter().map(|(text, _)| Turn::User(text.clone())).collect()
    }
}

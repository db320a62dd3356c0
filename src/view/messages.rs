//! A conversation, as `omni messages` gives it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::state::{Item, RunState};
use crate::types::event::Sender;
use crate::types::id::{CallId, RunId};
use crate::types::message::Outcome;

/// One message.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Message {
    /// The run that it belongs to.
    pub run_id: RunId,
    /// Who speaks.
    pub role: Speaker,
    /// What is said.
    pub content: String,
    /// The calls that an assistant makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub tool_calls: Vec<MessageCall>,
    /// The call that a tool answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// How that call ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// Whoever started or steered the run.
    User,
    /// The model.
    Assistant,
    /// A call's result.
    Tool,
    /// omni: a failed check, a summary, a new attempt.
    Omni,
}

/// A call within a message.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MessageCall {
    /// Its step and its place in it, as in `2-1`.
    pub id: String,
    /// The tool.
    pub tool_name: String,
    /// As the model gave them.
    pub arguments: Value,
}

pub fn of(run: &RunState) -> Vec<Message> {
    let say = |role, content: &str| Message {
        run_id: run.id,
        role,
        content: content.to_owned(),
        tool_calls: Vec::new(),
        tool_call_id: None,
        outcome: None,
    };
    let speaker = |from: &Sender| if *from == Sender::Person { Speaker::User } else { Speaker::Omni };
    let mut messages = vec![say(Speaker::User, &run.start.request.message)];
    for item in &run.items {
        match item {
            Item::Message { text, from } => messages.push(say(speaker(from), text)),
            Item::Compacted { summary, .. } => messages.push(say(Speaker::Omni, summary)),
            Item::Restarted { after } => {
                messages.push(say(Speaker::Omni, &format!("A new attempt begins, after: {}", after.error)));
            }
            Item::Step(step) => {
                let id = |index| CallId { step: step.number, index }.to_string();
                let calls = step.reply.calls().enumerate().map(|(index, call)| MessageCall {
                    id: id(index),
                    tool_name: call.name.clone(),
                    arguments: call.arguments.clone(),
                });
                messages.push(Message { tool_calls: calls.collect(), ..say(Speaker::Assistant, &step.reply.text()) });
                for (index, result) in
                    step.calls.iter().enumerate().filter_map(|(at, it)| Some((at, it.result.as_ref()?)))
                {
                    let tool_call_id = Some(id(index));
                    let outcome = Some(result.outcome);
                    messages.push(Message { tool_call_id, outcome, ..say(Speaker::Tool, &result.text) });
                }
            }
        }
    }
    messages.extend(run.inbox.iter().map(|(text, from)| say(speaker(from), text)));
    messages
}

//! Turns a conversation into rig's messages. A turn's form depends only on earlier turns, so prefixes stay the same.

use std::borrow::Cow;
use std::collections::HashSet;

use rig_core::message::{
    self, AssistantContent, AssistantMessage, CallId, Message, Opaque, Reasoning, ToolFunction, ToolName,
    ToolResultContent, UserContent,
};
use serde::Deserialize;
use serde_json::Value;

use super::Prompt;
use super::reply::{Kept, Provenance};
use crate::id::Digest;
use crate::message::{Outcome, Part, Reply, ToolCall, ToolResult, Turn, wire_name};

/// `maker` is the model that will read them. What other models left for themselves is not shown to it.
pub fn messages(prompt: &Prompt<'_>, maker: Digest) -> Vec<Message> {
    let mut ids = Ids::default();
    let mut messages = Vec::with_capacity(2 * prompt.turns.len() + 1);
    messages.push(Message::system(prompt.instruction));
    for turn in prompt.turns {
        match turn {
            Turn::User(text) => messages.push(Message::user(&**text)),
            Turn::Step { reply, results } => {
                let said = assistant(reply, maker, &mut ids);
                let content: Vec<_> =
                    said.tool_calls().zip(results).map(|(call, result)| answer(call, result)).collect();
                messages.extend((!said.content.is_empty()).then_some(Message::Assistant(said)));
                messages.extend((!content.is_empty()).then_some(Message::User { content }));
            }
        }
    }
    messages
}

fn assistant<'a>(reply: &'a Reply, maker: Digest, ids: &mut Ids<'a>) -> AssistantMessage {
    let provenance = reply.origin.as_ref().and_then(|origin| Provenance::deserialize(origin).ok());
    let origin = provenance.filter(|provenance| provenance.maker == maker).map(|provenance| provenance.origin);
    let own = origin.is_some();
    let mut content = Vec::with_capacity(reply.parts.len());
    for part in &reply.parts {
        let next = match part {
            Part::Text(text) => Some(AssistantContent::text(text)),
            Part::Call(call) => tool_call(call, ids.distinct(&call.wire_id), own),
            Part::Opaque(kept) => match own.then(|| Kept::deserialize(kept)) {
                Some(Ok(Kept::Reasoning { text, redacted, item })) => {
                    Some(with_item(AssistantContent::Reasoning(Reasoning { text, redacted, native: None }), item))
                }
                Some(Ok(Kept::Text { item })) => content.pop().map(|text| with_item(text, Some(item))),
                Some(Ok(Kept::Other { item })) => Some(AssistantContent::Opaque(Opaque { item, replay: true })),
                Some(Err(_)) | None => None,
            },
        };
        content.extend(next);
    }
    AssistantMessage::new(content).with_origin(origin)
}

fn tool_call(call: &ToolCall, id: CallId, own: bool) -> Option<AssistantContent> {
    // A model can make up a name that its own provider refuses to be sent.
    let name = ToolName::new(wire_name(&call.name)).ok()?;
    let item = call.opaque.as_ref().filter(|_| own && name == call.name).cloned();
    let function = ToolFunction::new(name, call.arguments.clone());
    Some(with_item(AssistantContent::ToolCall(message::ToolCall::new(id, function)), item))
}

fn with_item(content: AssistantContent, item: Option<Value>) -> AssistantContent {
    match item {
        Some(item) => content.with_native(item),
        None => content,
    }
}

fn answer(call: &message::ToolCall, result: &ToolResult) -> UserContent {
    let answer = call.result(vec![ToolResultContent::text(&*result.text)]);
    UserContent::ToolResult(message::ToolResult { is_error: result.outcome != Outcome::Success, ..answer })
}

/// The ids that one request has used.
#[derive(Default)]
struct Ids<'a>(HashSet<Cow<'a, str>>);

impl<'a> Ids<'a> {
    /// The provider's id if it is new, or else nine letters and digits, which even Mistral accepts.
    fn distinct(&mut self, given: &'a str) -> CallId {
        let (mut id, mut number) = (Cow::Borrowed(given), self.0.len());
        while id.is_empty() || !self.0.insert(id.clone()) {
            id = format!("call{number:05}").into();
            number += 1;
        }
        CallId::from_wire(id)
    }
}

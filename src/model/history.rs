//! Turns a conversation into rig's messages. A turn's form depends only on earlier turns, so prefixes stay the same.

use std::borrow::Cow;
use std::collections::HashSet;

use rig_core::message::{
    self, AssistantContent, AssistantMessage, CallId, Message, Opaque, Origin, Reasoning, ToolFunction, ToolName,
    ToolResultContent, UserContent,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reply::{Kept, Provenance};
use super::request::Prompt;
use crate::types::id::Digest;
use crate::types::message::{Outcome, Part, Reply, ToolCall, ToolResult, Turn, wire_name};

/// The model that a conversation is sent to.
pub struct TargetModel {
    /// Identifies this model. Reasoning and other opaque data from a different model is not sent to it.
    pub maker: Digest,
    /// The model name that rig is given, which may be that of a relative in the catalog.
    pub known_as: String,
    /// The model rejects its own earlier reasoning if the instruction, the tools or an earlier turn have changed since.
    pub binds_reasoning: bool,
}

/// Returns the messages and, if the reader has `binds_reasoning`, a digest of the whole prompt.
pub fn messages(prompt: &Prompt<'_>, reader: &TargetModel) -> (Vec<Message>, Option<Digest>) {
    let mut ids = Ids::default();
    let mut prefix = Prefix(reader.binds_reasoning.then(blake3::Hasher::new));
    prefix.add(&(prompt.instruction, prompt.tools));
    let mut messages = Vec::with_capacity(2 * prompt.turns.len() + 1);
    messages.push(Message::system(prompt.instruction));
    for turn in prompt.turns {
        match turn {
            Turn::User(text) => {
                prefix.add(text);
                messages.push(Message::user(&**text));
            }
            Turn::Step { reply, results } => {
                let provenance = reply.origin.as_ref().and_then(|origin| Provenance::deserialize(origin).ok());
                let own = provenance.filter(|provenance| provenance.maker == reader.maker);
                let with_reasoning = own.as_ref().is_some_and(|own| own.prefix == prefix.digest());
                prefix.add(&(&reply.parts, results, with_reasoning));

                let origin = own.map(|own| Origin { model: reader.known_as.clone(), ..own.origin });
                let said = assistant(reply, origin, with_reasoning, &mut ids);
                let content: Vec<_> =
                    said.tool_calls().zip(results).map(|(call, result)| answer(call, result)).collect();
                messages.extend((!said.content.is_empty()).then_some(Message::Assistant(said)));
                messages.extend((!content.is_empty()).then_some(Message::User { content }));
            }
        }
    }
    (messages, prefix.digest())
}

/// A running digest of a request. It is empty for a reader that needs none.
struct Prefix(Option<blake3::Hasher>);

impl Prefix {
    fn add(&mut self, more: &impl Serialize) {
        if let Some(hasher) = &mut self.0 {
            _ = serde_json::to_writer(hasher, more);
        }
    }

    fn digest(&self) -> Option<Digest> {
        self.0.as_ref().map(|hasher| Digest::of(hasher.finalize().as_bytes()))
    }
}

/// `origin` is given if the reply is the reader's own.
fn assistant<'a>(
    reply: &'a Reply,
    origin: Option<Origin>,
    with_reasoning: bool,
    ids: &mut Ids<'a>,
) -> AssistantMessage {
    let own = origin.is_some();
    let mut content = Vec::with_capacity(reply.parts.len());
    for part in &reply.parts {
        let next = match part {
            Part::Text(text) => Some(AssistantContent::text(text)),
            Part::Call(call) => tool_call(call, ids.distinct(&call.wire_id), own),
            Part::Opaque(kept) => match own.then(|| Kept::deserialize(kept)) {
                Some(Ok(Kept::Reasoning { .. })) if !with_reasoning => None,
                Some(Ok(Kept::Reasoning { text, redacted, item })) => {
                    Some(with_item(AssistantContent::Reasoning(Reasoning { text, redacted, native: None }), item))
                }
                Some(Ok(Kept::Preamble { text: preamble })) => {
                    if let Some(AssistantContent::Text(text)) = content.last_mut() {
                        text.text.insert_str(0, &preamble);
                    }
                    None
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
    // A model can make up a tool name that its own provider would reject in a request.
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
        let mut id = Cow::Borrowed(given);
        let mut number = self.0.len();
        while id.is_empty() || !self.0.insert(id.clone()) {
            id = format!("call{number:05}").into();
            number += 1;
        }
        CallId::from_wire(id)
    }
}

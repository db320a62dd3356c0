//! Turns what rig decoded into a reply that can be recorded.

use rig_core::completion::{CompletionResponse, FinishReason};
use rig_core::message::{self, AssistantContent, Native, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::Fault;
use crate::id::Digest;
use crate::message::{Part, Reply, ToolCall};

/// What [`Reply::origin`] holds.
#[derive(Serialize, Deserialize)]
pub struct Provenance {
    pub maker: Digest,
    pub origin: Origin,
}

/// What a [`Part::Opaque`] holds. Each `item` is in the provider's own form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Reasoning {
        text: String,
        redacted: bool,
        item: Option<Value>,
    },
    /// Belongs to the text just before it.
    Text {
        item: Value,
    },
    Other {
        item: Value,
    },
}

/// The fields that rig rebuilds from a part alone. An item that has no others is not worth keeping.
const REBUILT: [&str; 6] = ["type", "text", "id", "name", "input", "function"];

/// Words in a finish reason that mean that the server, not the model, ended the reply.
const MISHAPS: [&str; 5] = ["error", "malformed", "unexpected", "abort", "insufficient"];

const CUT_OFF: &str = "your reply was cut off before its calls were complete. \
    If you reached the output limit, send less at once, for example by writing a long file in parts.";

pub fn read(response: CompletionResponse, maker: Digest) -> Result<Reply, Fault> {
    let finish = response.finish_reason();
    let mut reply = Reply { cut_off: finish == Some(FinishReason::Length), ..Reply::default() };
    for content in response.choice {
        add(&mut reply.parts, content);
    }
    void_if_incomplete(&mut reply);

    let said_nothing = reply.parts.iter().all(|part| matches!(part, Part::Opaque(_)));
    match (finish, response.error) {
        (Some(FinishReason::ContentFilter), why) => {
            return Err(Fault::Withheld(why.unwrap_or_else(|| "a content filter stopped it".into())));
        }
        (Some(FinishReason::Other(why)), _) if MISHAPS.iter().any(|word| why.to_lowercase().contains(word)) => {
            return Err(Fault::Broken(why));
        }
        (Some(FinishReason::Other(why)), _) if said_nothing => return Err(Fault::Withheld(why)),
        // A broken call is for the model to hear about.
        (Some(_), Some(why)) if reply.calls().all(|call| call.invalid.is_none()) => return Err(Fault::Broken(why)),
        _ => {}
    }

    let is_opaque = |part: &Part| matches!(part, Part::Opaque(_) | Part::Call(ToolCall { opaque: Some(_), .. }));
    if reply.parts.iter().any(is_opaque) {
        let origin = Origin { response_id: None, response_model: None, ..response.origin };
        reply.origin = Some(json!(Provenance { maker, origin }));
    }
    Ok(reply)
}

fn add(parts: &mut Vec<Part>, content: AssistantContent) {
    let kept = match content {
        AssistantContent::Text(text) => {
            parts.push(Part::Text(text.text));
            worth_keeping(text.native).map(|item| Kept::Text { item })
        }
        AssistantContent::ToolCall(call) => return parts.push(Part::Call(tool_call(call))),
        AssistantContent::Reasoning(message::Reasoning { text, redacted, native }) => {
            Some(Kept::Reasoning { text, redacted, item: native.map(|native| native.item) })
        }
        AssistantContent::Opaque(opaque) if opaque.replay => Some(Kept::Other { item: opaque.item }),
        _ => None,
    };
    parts.extend(kept.map(|kept| Part::Opaque(json!(kept))));
}

fn worth_keeping(native: Option<Native>) -> Option<Value> {
    let item = native?.item;
    let adds = item.as_object()?.iter().any(|(name, value)| !value.is_null() && !REBUILT.contains(&name.as_str()));
    adds.then_some(item)
}

fn tool_call(message::ToolCall { id, function, native }: message::ToolCall) -> ToolCall {
    let wire_id = id.provider().map(|id| id.as_str().to_owned()).unwrap_or_default();
    let call = ToolCall { wire_id, name: function.name.into(), arguments: json!({}), ..ToolCall::default() };
    // rig repairs broken arguments. Neither they nor the repair may run, or go back to the server.
    match function.invalid_arguments.map(|text| serde_json::from_str::<Value>(&text)) {
        None => ToolCall { arguments: function.arguments.into(), opaque: worth_keeping(native), ..call },
        Some(Err(error)) if error.is_eof() => ToolCall { invalid: Some(CUT_OFF.into()), ..call },
        Some(Err(error)) => ToolCall { invalid: Some(format!("the arguments are not valid JSON ({error}).")), ..call },
        Some(Ok(_)) => ToolCall { invalid: Some("the arguments must be a JSON object.".into()), ..call },
    }
}

/// The calls of one reply may need each other, so if the limit took part of one, none of them runs.
fn void_if_incomplete(reply: &mut Reply) {
    // A call that was cut right after its name looks like one without arguments.
    let bare = |call: &ToolCall| reply.cut_off && call.arguments == json!({});
    if reply.calls().last().is_some_and(|last| last.invalid.as_deref() == Some(CUT_OFF) || bare(last)) {
        for part in &mut reply.parts {
            if let Part::Call(call) = part {
                call.invalid = Some(CUT_OFF.into());
            }
        }
    }
}

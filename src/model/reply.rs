//! Turns what rig decoded into a reply that can be recorded.

use rig_core::completion::CompletionResponse;
use rig_core::message::{self, AssistantContent, Native, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::details::Details;
use super::ending::{self, Ending};
use super::error::Fault;
use super::{loose_json, thoughts};
use crate::types::id::Digest;
use crate::types::message::{Part, Reply, ToolCall};

/// What [`Reply::origin`] holds.
#[derive(Serialize, Deserialize)]
pub struct Provenance {
    pub maker: Digest,
    pub origin: Origin,
    /// A digest of the prompt, if the reply's reasoning is valid only after exactly that prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<Digest>,
}

/// What must be known of a request to read its reply.
pub struct Reading {
    pub maker: Digest,
    pub prefix: Option<Digest>,
    /// The server may leave a model's thoughts in the text.
    pub inline_thoughts: bool,
    /// The window, for a server that reports a full window with the same finish reason as the output limit.
    pub window: Option<u64>,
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
    /// Thoughts or commentary that were cut from the start of the previous text part, as they are not part of the
    /// answer.
    Preamble {
        text: String,
    },
    /// The provider's own form of the previous text part.
    Text {
        item: Value,
    },
    Other {
        item: Value,
    },
}

/// The fields that rig rebuilds from a part alone. An item that has no others is not worth keeping.
const REBUILT: [&str; 6] = ["type", "text", "id", "name", "input", "function"];

/// Servers stop a few tokens short of the window, or past it.
const WINDOW_SLACK: u64 = 8;

const CUT_OFF: &str = "your reply was cut off before its calls were complete. \
    If you reached the output limit, send less at once, for example by writing a long file in parts.";

pub fn read(response: CompletionResponse, details: &Details, reading: &Reading) -> Result<Reply, Fault> {
    let ending = judge_ending(&response, details, reading)?;
    let calls = response.tool_calls().next().is_some();
    let mut reply = Reply {
        cut_off: ending == Ending::CutOff,
        // After a call the model is asked again in any case.
        paused: ending == Ending::Paused && !calls,
        ..Reply::default()
    };
    let mut may_be_thinking = reading.inline_thoughts;
    let mut call_in_thoughts = None;
    for content in response.choice {
        if let AssistantContent::Reasoning(reasoning) = &content {
            call_in_thoughts = call_in_thoughts.or_else(|| thoughts::written_call(&reasoning.text));
        }
        match content {
            AssistantContent::Text(text) => {
                // Commentary is kept as text when there is a call: it cannot be mistaken for the answer, and shows
                // progress.
                let is_commentary = !calls && text.native.as_ref().is_some_and(|it| it.item["phase"] == "commentary");
                let (preamble, answer) = match text.text.as_str() {
                    whole if is_commentary => (whole, ""),
                    whole if may_be_thinking => thoughts::split(whole),
                    whole => ("", whole),
                };
                call_in_thoughts = call_in_thoughts.or_else(|| thoughts::written_call(preamble));
                may_be_thinking &= answer.trim().is_empty();
                reply.parts.push(Part::Text(answer.to_owned()));
                let preamble = (!preamble.is_empty()).then(|| Kept::Preamble { text: preamble.to_owned() });
                let item = worth_keeping(text.native).map(|item| Kept::Text { item });
                reply.parts.extend(preamble.into_iter().chain(item).map(|kept| Part::Opaque(json!(kept))));
            }
            other => add(&mut reply.parts, other),
        }
    }
    // Servers do not parse a call inside the thoughts. Moving it to the text lets the agent's loop see that it did not
    // run.
    if let Some(call) = call_in_thoughts.filter(|_| !calls && reading.inline_thoughts) {
        reply.parts.push(Part::Text(format!("\n{call}")));
    }
    void_if_incomplete(&mut reply);

    let is_opaque = |part: &Part| matches!(part, Part::Opaque(_) | Part::Call(ToolCall { opaque: Some(_), .. }));
    if reply.parts.iter().any(is_opaque) {
        let origin = Origin { response_id: None, response_model: None, ..response.origin };
        reply.origin = Some(json!(Provenance { maker: reading.maker, origin, prefix: reading.prefix }));
    }
    Ok(reply)
}

/// How the reply ended, unless it ended in a way that makes it no reply.
fn judge_ending(response: &CompletionResponse, details: &Details, reading: &Reading) -> Result<Ending, Fault> {
    let word = details.ending.clone().unwrap_or_else(|| ending::word_for(response.finish_reason()));
    let error = response.error.clone();
    // An error that comes from a broken call is reported to the model, and does not fail the request.
    let has_broken_call = response.tool_calls().any(|call| call.function.invalid_arguments.is_some());
    match (Ending::named(&word), error) {
        (Ending::Refused, Some(why)) => Err(Fault::Withheld(why)),
        (Ending::Refused, None) if word == "refusal" => Err(Fault::Withheld(format!("refusal: {}", said(response)))),
        (Ending::Refused, None) => Err(Fault::Withheld(format!("a content filter stopped it ({word})"))),
        (Ending::ServerError, why) => Err(Fault::Broken(why.unwrap_or(word))),
        (Ending::Unknown, _) => Err(Fault::Unfinished(word)),
        (Ending::WindowFull, _) => Err(Fault::WindowFull),
        (Ending::CutOff, _) if reading.window.is_some_and(|window| was_crowded_out(response, window)) => {
            Err(Fault::WindowFull)
        }
        (_, Some(why)) if !has_broken_call => Err(Fault::Broken(why)),
        (Ending::Finished, _) if details.announces_calls && response.tool_calls().next().is_none() => {
            Err(Fault::Broken("it announced a tool call, and sent none".into()))
        }
        (ending, _) => Ok(ending),
    }
}

fn said(response: &CompletionResponse) -> String {
    let texts = response.choice.iter().filter_map(|content| match content {
        AssistantContent::Text(text) => Some(text.text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// Whether the window is full, and mostly with input. If it is mostly output, more room would not help.
fn was_crowded_out(response: &CompletionResponse, window: u64) -> bool {
    let input = response.usage.input_tokens.unwrap_or(0);
    let output = response.usage.output_tokens.unwrap_or(0);
    input.saturating_add(output) >= window.saturating_sub(WINDOW_SLACK) && input > output
}

fn add(parts: &mut Vec<Part>, content: AssistantContent) {
    let kept = match content {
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
    // rig guesses at what broken arguments meant. Neither they nor its guess may run, or go back to the server.
    match function.invalid_arguments.map(|text| loose_json::arguments(&text)) {
        None => ToolCall { arguments: function.arguments.into(), opaque: worth_keeping(native), ..call },
        Some(Ok(arguments @ Value::Object(_))) => ToolCall { arguments, opaque: worth_keeping(native), ..call },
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

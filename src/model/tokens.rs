//! Guesses at token counts, for when no server has counted.

use serde_json::Value;

use super::request::Prompt;
use crate::types::message::{Part, Reply, Turn};

/// What a provider's framing adds to a message, a call or a tool.
const FRAMING: u64 = 4;

pub fn estimate_tokens(prompt: &Prompt<'_>) -> u64 {
    let tools =
        prompt.tools.iter().map(|tool| FRAMING + text(&tool.name) + text(&tool.description) + json(&tool.parameters));
    text(prompt.instruction) + tools.sum::<u64>() + prompt.turns.iter().map(turn_tokens).sum::<u64>()
}

pub fn turn_tokens(turn: &Turn) -> u64 {
    match turn {
        Turn::User(message) => FRAMING + text(message),
        Turn::Step { reply, results } => {
            reply_tokens(reply) + results.iter().map(|result| FRAMING + text(&result.text)).sum::<u64>()
        }
    }
}

pub fn reply_tokens(reply: &Reply) -> u64 {
    let part = |part: &Part| match part {
        Part::Text(said) => text(said),
        Part::Call(call) => FRAMING + text(&call.name) + json(&call.arguments),
        // Halved, because stored reasoning is usually duplicated or encrypted, and so longer than what the model reads.
        Part::Opaque(data) => json(data) / 2,
    };
    FRAMING + reply.parts.iter().map(part).sum::<u64>()
}

/// For text of which only the size is known.
pub fn of_bytes(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// English and code take about four bytes a token, and other scripts about three.
fn text(text: &str) -> u64 {
    text.len().div_ceil(if text.is_ascii() { 4 } else { 3 }) as u64
}

fn json(value: &Value) -> u64 {
    match value {
        Value::String(string) => 1 + text(string),
        Value::Array(items) => 1 + items.iter().map(json).sum::<u64>(),
        Value::Object(fields) => 1 + fields.iter().map(|(name, field)| text(name) + json(field)).sum::<u64>(),
        _ => 1,
    }
}

//! What a reply's frames say that rig does not pass on.

use rig_core::completion::Usage;
use serde_json::Value;

use super::ending::{AFTER_CALLS, Ending};

/// Most frames carry only a token, so a frame is parsed a second time only if it holds one of these, and not as null.
const CLUES: [&str; 5] = ["stop_reason", "finish_reason", "refusal", "message_start", "\"cost\""];

/// Where a frame may name its ending: in Anthropic's stream, its whole reply, OpenRouter, and Chat Completions.
const REASONS: [&str; 4] =
    ["/delta/stop_reason", "/stop_reason", "/choices/0/native_finish_reason", "/choices/0/finish_reason"];

#[derive(Clone, Default)]
pub struct Details {
    /// The server's finish reason, when rig would mistake it for a plain stop or for the output limit.
    pub ending: Option<String>,
    /// The server says that the reply ended in a tool call.
    pub announces_calls: bool,
    /// Anthropic counts the input as a reply begins, so that is known even if the reply breaks off.
    pub early_usage: Usage,
    /// What the server says that it charges, in dollars. rig would fill in a price from its catalog.
    pub cost: Option<f64>,
}

impl Details {
    pub fn note(&mut self, frame: &str) {
        let is_set = |after: &str| !after.trim_start_matches(['"', ':', ' ']).starts_with("null");
        if !CLUES.iter().any(|clue| frame.split(clue).skip(1).any(is_set)) {
            return;
        }
        let Ok(frame) = serde_json::from_str::<Value>(frame) else { return };
        let mut words = REASONS.iter().filter_map(|at| frame.pointer(at)?.as_str());
        self.announces_calls |= words.clone().any(|word| AFTER_CALLS.contains(&word.to_lowercase().as_str()));
        // OpenRouter relays any provider's own word, so one that is unknown here may well mean finished.
        let is_hidden = |word: &&str| !matches!(Ending::named(word), Ending::Finished | Ending::Unknown);
        if let Some(word) = refuses(&frame).then_some("refusal").or_else(|| words.find(is_hidden)) {
            self.ending = Some(word.to_owned());
        }
        if frame["type"] == "message_start" {
            self.early_usage = counted_input(&frame["message"]["usage"]);
        }
        self.cost = cost(&frame["usage"]).or(self.cost);
    }
}

/// OpenAI's formats carry a refusal in a field or a part of its own, which rig reads as ordinary text.
fn refuses(frame: &Value) -> bool {
    let choice = &frame["choices"][0];
    let output = [&frame["response"]["output"], &frame["output"]].into_iter().filter_map(Value::as_array).flatten();
    let mut messages = [&choice["delta"], &choice["message"], &frame["item"]].into_iter().chain(output);
    let has_refusal = |holder: &Value| holder["refusal"].as_str().is_some_and(|words| !words.is_empty());
    frame["type"] == "response.refusal.delta"
        || messages.any(|message| {
            has_refusal(message) || message["content"].as_array().is_some_and(|parts| parts.iter().any(has_refusal))
        })
}

fn counted_input(counts: &Value) -> Usage {
    let mut usage = Usage::default();
    usage.cached_input_tokens = counts["cache_read_input_tokens"].as_u64();
    usage.cache_creation_input_tokens = counts["cache_creation_input_tokens"].as_u64();
    let parts = [counts["input_tokens"].as_u64(), usage.cached_input_tokens, usage.cache_creation_input_tokens];
    usage.input_tokens = parts.into_iter().flatten().reduce(u64::saturating_add);
    usage
}

/// With a customer's own key for the provider behind it, OpenRouter's `cost` is only its fee.
fn cost(usage: &Value) -> Option<f64> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(usage["cost"].as_f64()? + upstream.unwrap_or(0.0))
}

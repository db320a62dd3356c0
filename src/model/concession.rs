//! Changes to a request that a server asks for by refusing it. A model's name does not always tell in advance.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::refusal::{Meaning, Refusal};

#[derive(Clone, Copy)]
pub enum Concession {
    /// Most Chat Completions servers know only `max_tokens`. OpenAI's newer models refuse it.
    MaxCompletionTokens,
    /// OpenAI's models that do not reason refuse to be asked for encrypted reasoning.
    NoEncryptedReasoning,
    /// Ollama refuses a level of reasoning for a model that has none.
    NoEffort,
    /// A model that cannot call tools can still be an agent that has none but `cannot_answer`.
    NoTools,
}

impl Concession {
    pub fn asked_by(refusal: &Refusal) -> Option<Self> {
        let says = |words| refusal.meaning() == Meaning::BadRequest && refusal.message.contains(words);
        if says("max_tokens") && says("max_completion_tokens") {
            Some(Self::MaxCompletionTokens)
        } else if says("does not support thinking") {
            Some(Self::NoEffort)
        } else if says("does not support tools") || says("--enable-auto-tool-choice") {
            Some(Self::NoTools)
        } else {
            says("Encrypted content is not supported").then_some(Self::NoEncryptedReasoning)
        }
    }

    pub fn apply(self, body: &Bytes) -> Bytes {
        let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(body) else { return body.clone() };
        match self {
            Self::MaxCompletionTokens => {
                if let Some(bound) = fields.shift_remove("max_tokens") {
                    fields.insert("max_completion_tokens".into(), bound);
                }
            }
            Self::NoEncryptedReasoning => _ = fields.shift_remove("include"),
            Self::NoEffort => _ = fields.shift_remove("reasoning_effort"),
            Self::NoTools => {
                let only_gives_up = |tool: &Value| tool["function"]["name"] == crate::builtin::CANNOT_ANSWER;
                if fields.get("tools").and_then(Value::as_array).is_some_and(|it| it.iter().all(only_gives_up)) {
                    fields.retain(|name, _| !["tools", "tool_choice", "parallel_tool_calls"].contains(&name.as_str()));
                }
            }
        }
        Value::Object(fields).to_string().into()
    }
}

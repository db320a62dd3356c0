//! Changes to a request that are made once a server has refused it. A model's name does not always show which are
//! needed.

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::refusal::{Meaning, Refusal};
use crate::types::builtin::CANNOT_ANSWER;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Workaround {
    /// Most Chat Completions servers know only `max_tokens`. OpenAI's newer models refuse it.
    MaxCompletionTokens,
    /// OpenAI's models that do not reason refuse to be asked for encrypted reasoning.
    NoEncryptedReasoning,
    /// Ollama refuses a level of reasoning for a model that has none.
    NoEffort,
    /// The templates of Mistral's models, among others, want the user and the assistant to speak in turn.
    AlternatingRoles,
    /// Reasoning is signed or encrypted, and is refused after a change of account, or of route behind a gateway.
    NoOldReasoning,
    /// Leaves out the tools for a model that cannot call any, if the agent's only tool is `cannot_answer`.
    NoTools,
}

impl Workaround {
    pub fn asked_by(refusal: &Refusal) -> Option<Self> {
        // llama.cpp reports an error from a chat template as a server failure.
        let is_about_request = matches!(refusal.meaning(), Meaning::BadRequest | Meaning::ServerTrouble);
        let says = |words| is_about_request && refusal.message.contains(words);
        if says("max_tokens") && says("max_completion_tokens") {
            Some(Self::MaxCompletionTokens)
        } else if says("does not support thinking") {
            Some(Self::NoEffort)
        } else if (says("role") && says("alternat")) || says("role 'user' after role 'tool'") {
            Some(Self::AlternatingRoles)
        } else if is_about_request && refuses_reasoning(&refusal.message.to_lowercase()) {
            Some(Self::NoOldReasoning)
        } else if says("does not support tools") || says("--enable-auto-tool-choice") {
            Some(Self::NoTools)
        } else {
            says("Encrypted content is not supported").then_some(Self::NoEncryptedReasoning)
        }
    }

    fn apply(self, fields: &mut Map<String, Value>) {
        match self {
            Self::MaxCompletionTokens => {
                if let Some(bound) = fields.shift_remove("max_tokens") {
                    fields.insert("max_completion_tokens".into(), bound);
                }
            }
            Self::NoEncryptedReasoning => _ = fields.shift_remove("include"),
            Self::NoEffort => fields.retain(|name, _| name != "reasoning_effort" && name != "think"),
            Self::AlternatingRoles => messages(fields).into_iter().for_each(alternate),
            Self::NoOldReasoning => {
                messages(fields).into_iter().for_each(remove_thinking);
                fields.get_mut("input").and_then(Value::as_array_mut).into_iter().for_each(remove_reasoning_items);
                fields.get_mut("contents").and_then(Value::as_array_mut).into_iter().for_each(remove_signatures);
            }
            Self::NoTools => {
                let only_gives_up = |tool: &Value| tool["function"]["name"] == CANNOT_ANSWER;
                if fields.get("tools").and_then(Value::as_array).is_some_and(|it| it.iter().all(only_gives_up)) {
                    fields.retain(|name, _| !["tools", "tool_choice", "parallel_tool_calls"].contains(&name.as_str()));
                }
            }
        }
    }
}

fn refuses_reasoning(message: &str) -> bool {
    let says = |words| message.contains(words);
    let at_anthropic = says("invalid `signature` in `thinking`") || says("invalid `data` in `redacted_thinking`");
    let at_openai = says("encrypted content") && says("verified");
    let at_gemini = says("thought signature") && (says("corrupted") || says("invalid") || says("not valid"));
    at_anthropic || at_openai || at_gemini
}

/// `body`, with each of these changes made.
pub fn with_workarounds(workarounds: &[Workaround], body: &Bytes) -> Bytes {
    if workarounds.is_empty() {
        return body.clone();
    }
    let Ok(mut fields) = serde_json::from_slice(body) else { return body.clone() };
    workarounds.iter().for_each(|workaround| workaround.apply(&mut fields));
    Value::Object(fields).to_string().into()
}

fn messages(fields: &mut Map<String, Value>) -> Option<&mut Vec<Value>> {
    fields.get_mut("messages")?.as_array_mut()
}

/// Inserts a filler message wherever one role would speak twice in a row. Templates do not count calls and their
/// results as turns.
fn alternate(messages: &mut Vec<Value>) {
    let mut is_users_turn = true;
    for message in std::mem::take(messages) {
        let is_user = message["role"] == "user";
        let calls = message["tool_calls"].as_array().is_some_and(|calls| !calls.is_empty());
        let is_assistant = message["role"] == "assistant";
        if is_user && !is_users_turn {
            messages.push(json!({"role": "assistant", "content": "I have read the results."}));
        } else if is_assistant && is_users_turn {
            messages.push(json!({"role": "user", "content": "Go on."}));
        }
        if is_user || is_assistant {
            is_users_turn = is_assistant && !calls;
        }
        messages.push(message);
    }
}

/// The ids go too, since OpenAI can tell from an item's id that reasoning came before it, and would require that.
fn remove_reasoning_items(items: &mut Vec<Value>) {
    items.retain(|item| item["type"] != "reasoning");
    items.iter_mut().filter_map(Value::as_object_mut).for_each(|item| _ = item.shift_remove("id"));
}

/// Gemini requires a signature on each call, and documents a dummy one for when the real one cannot be used.
fn remove_signatures(contents: &mut Vec<Value>) {
    for parts in contents.iter_mut().filter_map(|content| content.get_mut("parts")?.as_array_mut()) {
        parts.retain(|part| part["thought"] != true);
        for part in parts.iter_mut().filter_map(Value::as_object_mut) {
            if part.shift_remove("thoughtSignature").is_some() && part.contains_key("functionCall") {
                part.insert("thoughtSignature".into(), "skip_thought_signature_validator".into());
            }
        }
    }
    contents.retain(|content| content["parts"] != json!([]));
}

fn remove_thinking(messages: &mut Vec<Value>) {
    for message in messages.iter_mut().filter_map(Value::as_object_mut) {
        // OpenRouter keeps reasoning in this field.
        message.shift_remove("reasoning_details");
        if let Some(Value::Array(blocks)) = message.get_mut("content") {
            blocks.retain(|block| block["type"] != "thinking" && block["type"] != "redacted_thinking");
        }
    }
    messages.retain(|message| message["content"] != json!([]));
}

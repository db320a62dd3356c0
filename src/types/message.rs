//! A conversation, in omni's own terms. `model` translates it for each provider.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One turn of a conversation. A reply and the results of its calls are one turn, so they are never separated.
#[derive(Clone, Debug)]
pub enum Turn {
    User(Arc<str>),
    /// `results[i]` answers the reply's `i`th call.
    Step {
        reply: Arc<Reply>,
        results: Vec<ToolResult>,
    },
}

/// What a model said in one step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub parts: Vec<Part>,
    /// The output limit ended the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    /// The provider interrupted the model's turn, so this is not its answer yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// What `model` needs to send the reply back to the model that made it. Nothing else reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Call(ToolCall),
    /// Reasoning, or other data of the provider's, which goes back unchanged and in place.
    Opaque(Value),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id, which may be empty or repeated.
    pub wire_id: String,
    pub name: String,
    /// Always an object.
    pub arguments: Value,
    /// Why the arguments could not be read. Such a call never runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    /// A signature, or other data of the provider's, that belongs to this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl Reply {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    pub fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
            .collect()
    }
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It did what was asked.
    Success,
    /// It was a bad call, or the tool failed.
    Error,
    /// The policy, a person or a hook refused it.
    Denied,
    /// It ran out of time.
    Timeout,
    /// Its run, or its child, was cancelled.
    Cancelled,
    /// omni stopped while the call ran, and it cannot safely run again.
    Unknown,
}

/// What a model is told about one of its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub outcome: Outcome,
    pub text: Arc<str>,
}

impl ToolResult {
    pub fn new(outcome: Outcome, text: impl Into<Arc<str>>) -> Self {
        Self { outcome, text: text.into() }
    }

    pub fn success(text: impl Into<Arc<str>>) -> Self {
        Self::new(Outcome::Success, text)
    }

    /// For a call whose run ended first.
    pub fn unfinished() -> Self {
        Self::new(Outcome::Cancelled, "The run ended before this call did.")
    }

    pub fn error(text: impl Into<Arc<str>>) -> Self {
        Self::new(Outcome::Error, text)
    }
}

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
}

/// A name that every provider accepts for a tool. Names that had to change end in a hash, so they stay distinct.
pub fn wire_name(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let begins_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if begins_well && name.len() <= 64 && name.chars().all(allowed) {
        return name.to_owned();
    }
    let plain = name.chars().map(|c| if allowed(c) { c } else { '_' });
    let kept: String = (!begins_well).then_some('_').into_iter().chain(plain).take(55).collect();
    format!("{kept}_{:.8}", crate::types::id::Digest::of(name.as_bytes()).to_string())
}

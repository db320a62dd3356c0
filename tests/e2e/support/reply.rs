//! What the scripted server answers.

use std::time::Duration;

use serde_json::{Value, json};

use super::Gate;

/// Unless told otherwise, a reply is streamed as Chat Completions and reports 100 tokens in and 10 out.
#[derive(Clone)]
pub struct Reply {
    text: String,
    calls: Vec<(String, String)>,
    finish_reason: Option<String>,
    usage: Value,
    raw: Option<Vec<u8>>,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) gate: Option<Gate>,
    pub(super) delay: Duration,
    pub(super) end: End,
}

#[derive(Clone)]
pub(super) enum End {
    Whole,
    Dropped,
    KeptAlive,
    PausedUntil(Gate),
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        let reply = Self {
            text: text.into(),
            calls: Vec::new(),
            finish_reason: None,
            usage: Value::Null,
            raw: None,
            status: 200,
            headers: Vec::new(),
            gate: None,
            delay: Duration::ZERO,
            end: End::Whole,
        };
        reply.header("content-type", "text/event-stream").usage(100, 10)
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// Several calls in one step.
    pub fn calls(calls: impl IntoIterator<Item = (impl AsRef<str>, Value)>) -> Self {
        calls.into_iter().fold(Self::text(""), |reply, (name, arguments)| reply.and_call(name.as_ref(), arguments))
    }

    /// A `spawn_subagents` call.
    pub fn spawn(workers: impl IntoIterator<Item = Value>) -> Self {
        Self::call("spawn_subagents", json!({"subagents": Vec::from_iter(workers)}))
    }

    /// A `write_file` call.
    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write_file", json!({"path": path, "content": content}))
    }

    /// These very bytes, as an event stream.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { raw: Some(body.into()), ..Self::text("") }
    }

    /// These very bytes, as JSON with this status.
    pub fn status(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, ..Self::raw(body) }.header("content-type", "application/json")
    }

    /// An HTTP error in OpenAI's form.
    pub fn error(status: u16, message: &str) -> Self {
        Self::status(status, json!({"error": {"message": message}}).to_string())
    }

    /// No answer at all, ever.
    pub fn hang() -> Self {
        Self::text("").after(&Gate::new())
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// Adds a call whose arguments need not be JSON.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.to_owned(), arguments.to_owned()));
        self
    }

    pub fn usage(mut self, input: u64, output: u64) -> Self {
        let total = input.saturating_add(output);
        self.usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": total});
        self
    }

    /// How many of the input tokens came from the cache.
    pub fn cached(mut self, tokens: u64) -> Self {
        self.usage["prompt_tokens_details"] = json!({"cached_tokens": tokens});
        self
    }

    pub fn finish_reason(self, reason: &str) -> Self {
        Self { finish_reason: Some(reason.to_owned()), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends nothing until `gate` opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// The model's latency. To order things, use a gate.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends the text and the calls, then breaks the connection.
    pub fn dropped(self) -> Self {
        Self { end: End::Dropped, ..self }
    }

    /// Sends the text and the calls, then ends the reply once `gate` opens.
    pub fn paused_until(self, gate: &Gate) -> Self {
        Self { end: End::PausedUntil(gate.clone()), ..self }
    }

    /// Sends the text and the calls, then nothing more, ever.
    pub fn stalled(self) -> Self {
        self.paused_until(&Gate::new())
    }

    /// Sends the text and the calls, then only comments, for ever.
    pub fn kept_alive(self) -> Self {
        Self { end: End::KeptAlive, ..self }
    }

    /// The body: its content, and what closes it. `request` keeps call ids apart.
    pub(super) fn body(&self, request: usize) -> (Vec<u8>, Vec<u8>) {
        if let Some(raw) = &self.raw {
            return (raw.clone(), Vec::new());
        }
        let mut content = delta(json!({"role": "assistant", "content": self.text}), None);
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let id = format!("call_{request}_{index}");
            let function = json!({"name": name, "arguments": arguments});
            let call = json!({"index": index, "id": id, "type": "function", "function": function});
            content += &delta(json!({"tool_calls": [call]}), None);
        }
        let usual = if self.calls.is_empty() { "stop" } else { "tool_calls" };
        let finish = delta(json!({}), self.finish_reason.as_deref().or(Some(usual)));
        (content.into(), format!("{finish}{}data: [DONE]\n\n", chunk(json!([]), &self.usage)).into())
    }
}

fn delta(delta: Value, finish_reason: Option<&str>) -> String {
    chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]), &Value::Null)
}

fn chunk(choices: Value, usage: &Value) -> String {
    let chunk = json!({
        "id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": "scripted",
        "choices": choices, "usage": usage,
    });
    format!("data: {chunk}\n\n")
}

/// An item for [`Reply::spawn`]. The worker's task is `Be worker NAME.`, and its file is `NAME.md`.
pub fn worker(name: &str) -> Value {
    json!({"name": name, "role": "Helper", "task": format!("Be worker {name}."), "output_path": format!("{name}.md")})
}

/// The same, with a profile.
pub fn worker_as(name: &str, profile: &str) -> Value {
    let mut item = worker(name);
    item["profile"] = profile.into();
    item
}

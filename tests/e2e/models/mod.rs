//! What omni sends to each provider, and what it makes of good, sloppy and failing servers.

mod arguments;
mod endings;
mod failures;
mod formats;
mod keys;
mod llama;
mod long_runs;
mod network;
mod new_models;
mod ollama;
mod recordings;
mod settings;
mod sloppy;
mod thoughts;

use crate::support::*;

/// A project whose model is at `server`, with these further keys of `model_config` and of its one agent.
fn solo(server: &Server, model: &str, agent: &str) -> Project {
    let model = if model.contains("provider:") {
        model.to_owned()
    } else {
        format!("provider: openai-compatible, model: scripted, {model}")
    };
    let agents = format!("agents: {{solo: {{system_instruction: You work alone., {agent}}}}}");
    Project::new(server, &format!("model_config: {{base_url: '$URL', {model}}}\n{agents}"))
}

/// An event stream of these payloads, named by their `type` where they have one.
fn events(payloads: impl IntoIterator<Item = Value>) -> String {
    let event = |payload: Value| match payload["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {payload}\n\n"),
        None => format!("data: {payload}\n\n"),
    };
    payloads.into_iter().map(event).collect()
}

/// A chunk of Chat Completions.
fn chunk(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

/// A whole stream of Chat Completions.
fn chat(chunks: impl IntoIterator<Item = Value>) -> Reply {
    Reply::raw(events(chunks) + "data: [DONE]\n\n")
}

/// A whole stream of Anthropic's Messages, with these blocks.
fn claude_says(blocks: impl IntoIterator<Item = Value>, stop_reason: &str) -> Reply {
    let message = json!({"id": "msg", "role": "assistant", "content": [], "usage": {"input_tokens": 100}});
    let mut stream = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in blocks.into_iter().enumerate() {
        stream.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        stream.push(json!({"type": "content_block_stop", "index": index}));
    }
    stream
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}));
    stream.push(json!({"type": "message_stop"}));
    Reply::raw(events(stream))
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn use_block(id: usize, tool: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": tool, "input": input})
}

const CLAUDE: &str = "provider: anthropic, model: claude-sonnet-5-5";

/// A whole stream of OpenAI's Responses, with a message of one part for each phase and part.
fn openai_says(messages: impl IntoIterator<Item = (&'static str, Value)>) -> Reply {
    let item = |(index, (phase, part))| json!({"id": format!("msg_{index}"), "type": "message", "role": "assistant", "phase": phase, "content": [part]});
    let output: Vec<Value> = messages.into_iter().enumerate().map(item).collect();
    let done = |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let completed = json!({"type": "response.completed", "response": {"status": "completed", "output": output}});
    Reply::raw(events(output.iter().enumerate().map(done).chain([completed])))
}

fn recording(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/streams/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A plain answer in the format of the endpoint that was asked.
fn plain_answer(request: &Request) -> Reply {
    if request.path.ends_with("/responses") {
        Reply::raw(recording("responses-text.sse"))
    } else if request.path.ends_with("/messages") {
        Reply::raw(recording("messages-text.sse"))
    } else if request.path.contains(":streamGenerateContent") {
        let content = json!({"role": "model", "parts": [{"text": PARIS}]});
        Reply::raw(events([json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]))
    } else {
        Reply::raw(recording("chat-text.sse"))
    }
}

const PARIS: &str = "The capital of France is Paris.";

/// Gives the nth request the nth reply, and later ones the last.
fn in_turn(replies: impl IntoIterator<Item = Reply>) -> Server {
    let replies = Vec::from_iter(replies);
    Server::start(move |request| replies[request.index.min(replies.len() - 1)].clone())
}

/// Input, cached and output tokens.
fn tokens(report: &Value) -> [u64; 3] {
    ["input_tokens", "cached_tokens", "output_tokens"].map(|count| report["usage"][count].as_u64().unwrap())
}

#[track_caller]
fn assert_cost(report: &Value, dollars: f64) {
    let cost = report["usage"]["cost_usd"].as_f64().unwrap_or_else(|| panic!("no cost in {report:#}"));
    assert!((cost - dollars).abs() < 1e-9, "cost {cost}, not {dollars}");
}

fn sent(request: &Request) -> &str {
    std::str::from_utf8(&request.bytes).unwrap()
}

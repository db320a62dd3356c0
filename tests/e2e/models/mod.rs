//! What omni sends to each provider, and what it makes of good, sloppy and failing servers.

mod failures;
mod formats;
mod llama;
mod long_runs;
mod network;
mod recordings;
mod settings;
mod sloppy;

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

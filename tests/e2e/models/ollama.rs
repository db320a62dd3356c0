//! Ollama's own API, with the answers that Ollama 0.24 gives.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const OLLAMA: &str = "provider: ollama, model: small";

/// A server with a model that can take `longest` tokens, and has these `parameters` in its Modelfile.
fn ollama(longest: u64, parameters: &str, chat: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    let shown = json!({"parameters": parameters, "details": {}, "model_info": {"llama.context_length": longest}});
    Server::start(move |request| match request.path.as_str() {
        "/api/show" => Reply::status(200, shown.to_string()),
        "/api/chat" => {
            assert_eq!([&request.body["truncate"], &request.body["shift"]], [false, false]);
            chat(request)
        }
        path => panic!("{path} drops what does not fit"),
    })
}

fn says(message: Value, reason: &str, [input, output]: [u64; 2]) -> Reply {
    let end = json!({"done": true, "done_reason": reason, "prompt_eval_count": input, "eval_count": output});
    Reply::raw(format!("{}\n{end}\n", json!({"message": message, "done": false})))
}

fn done() -> Reply {
    says(json!({"content": "Done"}), "stop", [100, 10])
}

fn reads(page: usize, input: u64) -> Reply {
    let function = json!({"name": "read_file", "arguments": {"path": page.to_string()}});
    says(json!({"tool_calls": [{"id": format!("call_{page}"), "function": function}]}), "stop", [input, 10])
}

fn reader(server: &Server) -> Project {
    let project = solo(server, OLLAMA, "tools: [read_file], context_management: {strategy: truncate}");
    (0..8).for_each(|page| project.write(page.to_string(), format!("page {page}\n").repeat(300)));
    project
}

#[test]
fn the_window_is_the_teams_or_the_modelfiles_or_a_usual_one_and_never_more_than_the_model_takes() {
    for (configured, parameters, longest, window) in [
        ("", "", 131_072, 32_768),
        ("", "", 8192, 8192),
        ("", "stop \"<|end|>\"\nnum_ctx     65536", 131_072, 65_536),
        (", context_window: 16000", "num_ctx 65536", 131_072, 16_000),
        (", context_window: 16000", "", 8192, 8192),
        (", extra: {options: {num_ctx: 65536}}", "", 131_072, 65_536),
        (", extra: {num_ctx: 65536}", "", 8192, 8192),
    ] {
        let server = ollama(longest, parameters, |_| done());
        let report = solo(&server, &format!("{OLLAMA}{configured}"), "").run("Go").exits(0).json();
        assert_eq!(server.last().body["options"], json!({"num_ctx": window}));
        assert_eq!(tokens(&report), [100, 0, 10]);
    }
}

#[test]
fn settings_are_sent_in_ollamas_terms() {
    let server = ollama(8192, "", |request| match request.body.get("think") {
        Some(_) => Reply::status(400, r#"{"error": "\"small\" does not support thinking"}"#),
        None => done(),
    });
    let model = format!("{OLLAMA}, temperature: 0.5, max_tokens: 99, extra: {{seed: 7, keep_alive: 1h}}");
    solo(&server, &model, "reasoning_effort: xhigh").run("Go").exits(0);
    let body = &server.requests()[1].body;
    assert_eq!([&body["think"], &body["keep_alive"]], ["high", "1h"]);
    assert_eq!(body["options"], json!({"temperature": 0.5, "num_predict": 99, "num_ctx": 8192, "seed": 7}));
}

#[test]
fn a_conversation_is_compacted_to_fit_the_models_window() {
    let server = ollama(4096, "", |request| {
        let input = request.bytes.len() as u64 / 4;
        assert!(input < 4096, "{input} tokens");
        if request.index < 8 { reads(request.index, input) } else { done() }
    });
    assert_eq!(reader(&server).run("Go").exits(0).json()["response"], "Done");
    assert_has(server.last().result(), "page 7");
}

#[test]
fn a_request_or_a_reply_that_does_not_fit_is_an_overflow() {
    let refused = Reply::status(400, r#"{"error": "the input length exceeds the context length"}"#);
    for overflow in [refused, says(json!({"content": "Half"}), "length", [4000, 97])] {
        let server = ollama(4096, "", move |request| match request.index {
            1 => reads(0, 100),
            2 => overflow.clone(),
            _ => done(),
        });
        assert_eq!(reader(&server).run("Go").exits(0).json()["response"], "Done");
        assert_has(sent(&server.last()), "removed to save room");
    }
}

#[test]
fn a_server_that_fails_at_first_is_asked_for_the_window_again() {
    for status in [500, 503] {
        let asked = AtomicUsize::new(0);
        let server = Server::start(move |request| match request.path.as_str() {
            "/api/show" if asked.fetch_add(1, SeqCst) < 2 => Reply::error(status, "Busy"),
            "/api/show" => Reply::status(200, r#"{"details": {}}"#),
            _ => done(),
        });
        solo(&server, OLLAMA, "").run("Go").exits(0).says("Busy");
        assert_eq!(server.last().path, "/api/chat");
    }
}

#[test]
fn extra_keys_of_chat_completions_are_translated() {
    let server = ollama(8192, "", |_| done());
    let extra = "extra: {response_format: {type: json_object}, reasoning_effort: none, max_tokens: 50}";
    solo(&server, &format!("{OLLAMA}, {extra}"), "").run("Go").exits(0);
    let body = &server.last().body;
    assert_eq!(json!([body["format"], body["think"]]), json!(["json", false]));
    assert_eq!(body["options"], json!({"num_predict": 50, "num_ctx": 8192}));
}

#[test]
fn a_model_that_does_not_fit_in_memory_fails_at_once_with_advice() {
    for words in ["llama runner process has terminated: cudaMalloc failed", "memory layout cannot be allocated"] {
        let server = ollama(8192, "", move |_| Reply::status(500, json!({"error": words}).to_string()));
        solo(&server, OLLAMA, "").run("Go").exits(1).says("set a smaller `context_window`");
        assert_eq!(server.count(), 2);
    }
}

#[test]
fn a_gateway_without_ollamas_own_api_gets_chat_completions() {
    let server = Server::start(|request| match request.path.as_str() {
        "/v1/chat/completions" => plain_answer(request),
        _ => Reply::status(404, "404 page not found"),
    });
    assert_eq!(solo(&server, OLLAMA, "").run("Go").exits(0).json()["response"], PARIS);
}

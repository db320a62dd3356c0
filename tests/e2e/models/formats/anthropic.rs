//! Anthropic's Messages API.

use super::*;

/// Of the input that is not read from the cache, this much is written to it.
const WRITTEN: u64 = 150;

fn content(step: usize) -> Vec<Value> {
    let thinking =
        json!({"type": "thinking", "thinking": format!("Private thought {step}"), "signature": format!("EqQB{step}")});
    let redacted = json!({"type": "redacted_thinking", "data": format!("EmwK{step}")});
    let text = json!({"type": "text", "text": if step == 2 { "Tidied." } else { "Looking." }});
    let calls = calls(step).into_iter().enumerate();
    let calls = calls.map(|(at, (name, input))| json!({"type": "tool_use", "id": format!("toolu_{step}{at}"), "name": name, "input": input}));
    [thinking, redacted, text].into_iter().chain(calls).collect()
}

fn check(request: &Request) {
    let body = &request.body;
    assert_eq!((&*request.path, request.header("x-api-key")), ("/v1/messages", Some(KEY)));
    assert_eq!((request.header("anthropic-version"), request.header("authorization")), (Some("2023-06-01"), None));
    only_keys(body, "model messages system max_tokens tools tool_choice stream thinking output_config cache_control");
    let max_tokens = body["max_tokens"].as_u64().expect("max_tokens is required");
    assert!(body["thinking"]["budget_tokens"].as_u64().is_none_or(|budget| (1024..max_tokens).contains(&budget)));
    assert!(sent(request).matches("cache_control").count() <= 4);
    body["tools"].items().iter().for_each(|tool| check_tool(&tool["name"], &tool["input_schema"]));

    let mut open = Vec::new();
    for (at, message) in body["messages"].items().iter().enumerate() {
        assert_eq!(message["role"], ["user", "assistant"][at % 2]);
        let blocks = message["content"].items();
        assert!(!blocks.is_empty() && blocks.iter().all(|block| block["text"] != ""), "empty content");
        let answered = blocks.iter().take_while(|block| block["type"] == "tool_result");
        assert_eq!(
            Vec::from_iter(answered.map(|block| &block["tool_use_id"])),
            open,
            "results come first, and together"
        );
        open = blocks.iter().filter(|block| block["type"] == "tool_use").map(|block| &block["id"]).collect();
        if at % 2 == 1 {
            assert_eq!(blocks, content(at / 2), "thinking blocks cannot be changed");
        }
    }
}

fn serve(request: &Request) -> Reply {
    check(request);
    let [input, cached, output] = USAGE;
    let usage = json!({
        "input_tokens": input - cached - WRITTEN, "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": WRITTEN, "output_tokens": 1,
    });
    let message = json!({"id": "msg", "type": "message", "role": "assistant", "content": [], "usage": usage});
    let mut stream = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, mut block) in content(request.index).into_iter().enumerate() {
        let mut deltas = Vec::new();
        for field in ["thinking", "signature", "text"] {
            if let Some(whole) = block.get_mut(field).map(|whole| std::mem::replace(whole, json!(""))) {
                deltas.push(json!({"type": format!("{field}_delta"), field: whole}));
            }
        }
        if let Some(input) = block.get_mut("input").map(|input| std::mem::replace(input, json!({})).to_string()) {
            deltas.extend(halves(&input).map(|half| json!({"type": "input_json_delta", "partial_json": half})));
        }
        stream.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        stream
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        stream.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = if request.index == 2 { "end_turn" } else { "tool_use" };
    stream.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}));
    stream.push(json!({"type": "message_stop"}));
    Reply::raw(events(stream))
}

fn run(model: &'static str) -> (Value, Request) {
    three_steps(&Format { model, conversation: "messages", serve, private: "Private thought" })
}

#[test]
fn thinking_goes_back_and_the_prefix_is_marked_for_caching() {
    let (report, last) = run("provider: anthropic, model: claude-haiku-4-5");

    assert_eq!(last.body["thinking"], json!({"type": "enabled", "budget_tokens": 16_384}));
    let marked = [&last.body, &last.body["system"][0], last.body["tools"].items().last().unwrap()];
    assert!(marked.iter().all(|block| block["cache_control"] == json!({"type": "ephemeral"})));
    let results = &last.body["messages"][2]["content"];
    assert_eq!(results.column("is_error"), [json!(true), json!(null)]);
    assert_has(results[1].to_string(), "the notes");
    assert_cost(&report, 3.0 * (50.0 * 1.0 + 150.0 * 1.25 + 800.0 * 0.1 + 50.0 * 5.0) / 1e6);
}

#[test]
fn newer_models_take_a_level_and_keep_their_thinking() {
    let (_, last) = run("provider: anthropic, model: claude-sonnet-5-5");
    assert_eq!([&last.body["thinking"]["type"], &last.body["output_config"]["effort"]], ["adaptive", "high"]);
    assert_has(last.header("anthropic-beta").unwrap(), "thinking-binding");
}

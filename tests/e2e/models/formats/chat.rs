//! Chat Completions, as a server with `reasoning_content` speaks it, and as OpenRouter does.

use super::*;

/// What a model adds to its message, beside its text and calls.
fn reasoning(model: &str, step: usize) -> Value {
    let thought = format!("Private thought {step}");
    if model.starts_with("anthropic/") {
        let detail = json!({"type": "reasoning.text", "text": thought, "signature": format!("EqQB{step}"), "index": 0});
        json!({"reasoning": thought, "reasoning_details": [detail]})
    } else {
        json!({"reasoning_content": thought})
    }
}

fn tool_calls(step: usize) -> Vec<Value> {
    let call = |(at, (name, arguments)): (usize, (&str, Value))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"id": format!("call_{step}{at}"), "type": "function", "function": function})
    };
    let mut calls = Vec::from_iter(calls(step).into_iter().enumerate().map(call));
    // How Gemini's own Chat Completions endpoint signs a step.
    if let Some(first) = calls.first_mut() {
        first["extra_content"] = json!({"google": {"thought_signature": format!("Private thought signed {step}")}});
    }
    calls
}

/// The scripted server itself checks that calls and results are paired.
fn check(request: &Request) {
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
    only_keys(&request.body, "model messages tools stream stream_options reasoning_effort reasoning cache_control");
    for tool in request.body["tools"].items() {
        check_tool(&tool["function"]["name"], &tool["function"]["parameters"]);
    }
    for (step, message) in request.messages().iter().filter(|message| message["role"] == "assistant").enumerate() {
        let mut whole = reasoning(request.model(), step);
        whole["role"] = "assistant".into();
        whole["tool_calls"] = tool_calls(step).into();
        assert_eq!(*message, whole, "reasoning must be passed back");
    }
}

fn serve(request: &Request) -> Reply {
    check(request);
    let step = request.index;
    let [input, cached, output] = USAGE;
    let mut stream = vec![chunk(reasoning(request.model(), step), None)];
    for (index, mut call) in tool_calls(step).into_iter().enumerate() {
        let arguments = std::mem::replace(&mut call["function"]["arguments"], json!(""));
        call["index"] = index.into();
        let parts = halves(arguments.text()).map(|half| json!({"index": index, "function": {"arguments": half}}));
        stream.extend([call].into_iter().chain(parts).map(|call| chunk(json!({"tool_calls": [call]}), None)));
    }
    stream.push(match step {
        2 => chunk(json!({"content": "Tidied."}), Some("stop")),
        _ => chunk(json!({}), Some("tool_calls")),
    });
    let details = json!({"cached_tokens": cached});
    let usage =
        json!({"prompt_tokens": input, "prompt_tokens_details": details, "completion_tokens": output, "cost": 0.25});
    stream.push(json!({"choices": [], "usage": usage}));
    super::chat(stream)
}

fn run(model: &'static str) -> (Value, Request) {
    three_steps(&Format { model, conversation: "messages", serve, private: "Private thought" })
}

#[test]
fn reasoning_content_goes_back() {
    let (report, last) = run("provider: openai-compatible, model: thinker, price: {input: 2, cached: 0.5, output: 10}");
    assert_eq!(
        (last.body["reasoning_effort"].text(), &last.body["stream_options"]),
        ("high", &json!({"include_usage": true}))
    );
    assert!(last.messages()[0]["content"].is_string());
    assert_cost(&report, 3.0 * (200.0 * 2.0 + 800.0 * 0.5 + 50.0 * 10.0) / 1e6);
}

#[test]
fn openrouter_gets_its_details_back_and_names_its_own_cost() {
    let (report, last) = run("provider: openrouter, model: anthropic/claude-sonnet-4.5");
    assert_eq!([&last.body["reasoning"]["effort"], &last.body["cache_control"]["type"]], ["high", "ephemeral"]);
    assert_cost(&report, 0.75);
}

//! OpenAI's Responses API.

use super::*;

fn output(step: usize) -> Vec<Value> {
    let reasoning = json!({"id": format!("rs_{step}"), "type": "reasoning", "summary": [], "encrypted_content": format!("gAAAA{step}")});
    let (phase, text) = if step == 2 { ("final_answer", "Tidied.") } else { ("commentary", "Looking.") };
    let message = json!({
        "id": format!("msg_{step}"), "type": "message", "role": "assistant", "status": "completed", "phase": phase,
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    });
    let calls = calls(step).into_iter().enumerate().map(|(at, (name, arguments))| {
        json!({
            "id": format!("fc_{step}{at}"), "type": "function_call", "status": "completed",
            "call_id": format!("call_{step}{at}"), "name": name, "arguments": arguments.to_string(),
        })
    });
    [reasoning, message].into_iter().chain(calls).collect()
}

fn check(request: &Request) {
    let body = &request.body;
    assert_eq!((&*request.path, request.header("authorization")), ("/v1/responses", Some(&*format!("Bearer {KEY}"))));
    only_keys(body, "model input instructions tools stream store include reasoning max_output_tokens prompt_cache_key");
    assert!(body["prompt_cache_key"].text().len() <= 64);
    for tool in body["tools"].items() {
        check_tool(&tool["name"], &tool["parameters"]);
        // The API takes a missing `strict` for true, which refuses optional parameters.
        assert_eq!(tool["strict"], false);
    }
    let input = body["input"].items();
    for (at, item) in input.iter().enumerate() {
        let paired = |kind: &str, items: &[Value]| {
            items.iter().filter(|other| other["type"] == kind && other["call_id"] == item["call_id"]).count() == 1
        };
        match item["type"].text() {
            "reasoning" => {
                assert!(item["encrypted_content"].is_string(), "items are not stored");
                assert!(input[at + 1]["id"].is_string(), "reasoning without its following item");
            }
            "function_call" => assert!(paired("function_call_output", &input[at..]), "no output for {item}"),
            "function_call_output" => assert!(paired("function_call", &input[..at]), "no call for {item}"),
            kind => assert_eq!(kind, "message"),
        }
    }
}

fn serve(request: &Request) -> Reply {
    check(request);
    let output = output(request.index);
    let [input, cached, written] = USAGE;
    let mut stream = vec![json!({"type": "response.created", "response": {"id": "resp", "status": "in_progress"}})];
    for (index, item) in output.iter().enumerate() {
        let mut begun = item.clone();
        let (field, empty, delta, whole) = match item["type"].text() {
            "function_call" => ("arguments", json!(""), "function_call_arguments", item["arguments"].text()),
            "message" => ("content", json!([]), "output_text", item["content"][0]["text"].text()),
            _ => ("encrypted_content", json!(null), "", ""),
        };
        begun[field] = empty;
        stream.push(json!({"type": "response.output_item.added", "output_index": index, "item": begun}));
        stream.extend(halves(whole).into_iter().filter(|half| !half.is_empty()).map(|half| {
            json!({"type": format!("response.{delta}.delta"), "output_index": index, "item_id": item["id"], "delta": half})
        }));
        stream.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let usage =
        json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": written});
    let response = json!({"id": "resp", "status": "completed", "output": output, "usage": usage});
    stream.push(json!({"type": "response.completed", "response": response}));
    Reply::raw(events(stream))
}

#[test]
fn reasoning_that_can_no_longer_be_decrypted_is_left_out() {
    let server = Server::start(|request| match request.index {
        0 => serve(request),
        1 => Reply::error(400, "The encrypted content for item rs_0 could not be verified."),
        _ => plain_answer(request),
    });
    let project = solo(&server, "provider: openai, model: gpt-5.4-mini, api_key_env: THE_KEY", "");
    project.command(&["run", "Go"]).env("THE_KEY", KEY).run().exits(0);
    let input = server.last().body["input"].take();
    assert_eq!(input.items().len(), 6);
    assert!(input.items().iter().all(|item| item["type"] != "reasoning" && item["id"].is_null()), "{input}");
}

#[test]
fn encrypted_reasoning_goes_back_in_place() {
    let model = "provider: openai, model: gpt-5.4-mini";
    let (report, last) = three_steps(&Format { model, conversation: "input", serve, private: "gAAAA" });

    assert_eq!((&last.body["store"], &last.body["include"]), (&json!(false), &json!(["reasoning.encrypted_content"])));
    assert_eq!(last.body["reasoning"], json!({"effort": "high"}));
    assert_has(last.body["instructions"].text(), "You work alone.");
    assert!(last.body.get("max_output_tokens").is_none());
    let input = last.body["input"].items();
    assert_eq!((&input[1..5], &input[7..10], input.len()), (&output(0)[..], &output(1)[..], 11));
    assert_eq!([&input[5]["call_id"], &input[6]["call_id"]], ["call_00", "call_01"]);
    assert_cost(&report, 3.0 * (200.0 * 0.75 + 800.0 * 0.075 + 50.0 * 4.5) / 1e6);
}

//! Gemini's generateContent.

use super::*;

/// Of parallel calls, only the first is signed. None has an id.
fn parts(step: usize) -> Vec<Value> {
    let calls = calls(step).into_iter().map(|(name, args)| json!({"functionCall": {"name": name, "args": args}}));
    let mut parts = Vec::from_iter(calls.chain((step == 2).then(|| json!({"text": "Tidied."}))));
    parts[0]["thoughtSignature"] = format!("U2lnbmF0dXJlAAA{step}").into();
    parts
}

fn check(request: &Request) {
    let body = &request.body;
    assert_eq!(request.path, "/v1/models/gemini-3-flash-preview:streamGenerateContent?alt=sse");
    assert_eq!((request.header("x-goog-api-key"), request.header("authorization")), (Some(KEY), None));
    only_keys(body, "contents systemInstruction tools toolConfig generationConfig safetySettings");
    for tool in body["tools"][0]["functionDeclarations"].items() {
        // `parameters` takes only a part of OpenAPI's schemas.
        only_keys(tool, "name description parametersJsonSchema");
        check_tool(&tool["name"], &tool["parametersJsonSchema"]);
    }
    let mut open = Vec::new();
    for (at, content) in body["contents"].items().iter().enumerate() {
        assert_eq!(content["role"], ["user", "model"][at % 2]);
        let each = |kind: &str| {
            let found = content["parts"].items().iter().filter_map(|part| part.get(kind));
            Vec::from_iter(found.map(|call| (call["name"].clone(), call["id"].clone())))
        };
        assert_eq!(each("functionResponse"), open, "one response for each call, in order");
        open = each("functionCall");
        assert!(open.is_empty() || content["parts"][0]["thoughtSignature"].is_string(), "a call lacks its signature");
    }
}

fn serve(request: &Request) -> Reply {
    check(request);
    let [input, cached, output] = USAGE;
    let chunk = |part| json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]});
    let mut stream = Vec::from_iter(parts(request.index).into_iter().map(chunk));
    let last = stream.last_mut().unwrap();
    last["candidates"][0]["finishReason"] = "STOP".into();
    last["usageMetadata"] = json!({
        "promptTokenCount": input, "cachedContentTokenCount": cached,
        "candidatesTokenCount": output - 30, "thoughtsTokenCount": 30,
    });
    Reply::raw(events(stream).replace('\n', "\r\n"))
}

#[test]
fn signatures_go_back_on_the_parts_that_had_them() {
    let model = "provider: gemini, model: gemini-3-flash-preview";
    let (report, mut last) = three_steps(&Format { model, conversation: "contents", serve, private: "U2lnbmF0dXJl" });

    assert_eq!(last.body["generationConfig"], json!({"thinkingConfig": {"thinkingLevel": "high"}}));
    for step in [0, 1] {
        let mut echoed = last.body["contents"][2 * step + 1]["parts"].take();
        for part in echoed.as_array_mut().unwrap() {
            part["functionCall"].as_object_mut().unwrap().remove("id");
        }
        assert_eq!(echoed.items(), parts(step));
    }
    assert!(last.body["contents"][2]["parts"][0]["functionResponse"]["response"]["error"].is_string());
    assert_cost(&report, 3.0 * (200.0 * 0.5 + 800.0 * 0.05 + 50.0 * 3.0) / 1e6);
}

#[test]
fn a_malformed_call_and_a_stream_without_an_end_are_tried_again() {
    let server = Server::start(|request| match request.index {
        0 => Reply::raw(events([json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})])),
        1 => Reply::raw(events([json!({"candidates": [{"content": {"role": "model", "parts": [{"text": "Half"}]}}]})])),
        _ => plain_answer(request),
    });
    let report = solo(&server, "provider: gemini, model: gemini-2.5-flash", "").run("Go").exits(0).json();
    assert_eq!(report["response"], PARIS);
}

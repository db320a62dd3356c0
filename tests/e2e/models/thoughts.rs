//! Reasoning and commentary are no part of an answer, and go back only where they are valid.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

/// The text in pieces of three characters, so that every tag is split.
fn dribbled(text: &str) -> Reply {
    let piece = |bytes| chunk(json!({"content": std::str::from_utf8(bytes).unwrap()}), None);
    chat(text.as_bytes().chunks(3).map(piece))
}

#[test]
fn thoughts_in_tags_are_left_out_of_the_answer_and_sent_back_as_they_came() {
    for text in [
        "<think>\nPerhaps 41.\n</think>\n\nIt is 42.",
        "\n<think></think><think>Perhaps 41. </think> It is 42.",
        "<think>Is `</think>` a tag?\n</think>\nIt is 42.",
        "Perhaps 41.\n</think>\n\nIt is 42.",
        "Perhaps 41.</think>It is 42.",
    ] {
        let server = in_turn([dribbled(text)]);
        let project = solo(&server, "", "");
        assert_eq!(project.omni(&["run", "Go"]).exits(0).stdout, "It is 42.\n");
        project.omni(&["run", "--continue", "Sure?"]).exits(0);
        assert_eq!(server.last().said_by("assistant"), [text]);
    }
}

#[test]
fn thoughts_alone_are_no_answer() {
    for text in ["<think>\nI should act.\n</think>\n\n", "<think>I should act.", "I should act.\n</think>"] {
        let server = in_turn([dribbled(text)]);
        assert_eq!(solo(&server, "", "").run("Go").exits(1).json()["termination_reason"], "incomplete");
    }
}

#[test]
fn an_answer_may_speak_of_the_tags() {
    for text in [
        "It drops what lies between <think> and </think>.",
        "Cut the text at `</think>`.",
        "Everything before </think> goes.",
        "The template ends in:\n```\n</think>\n\n```",
    ] {
        let server = in_turn([dribbled(text)]);
        assert_eq!(solo(&server, "", "").run("Go").exits(0).json()["response"], text);
    }
}

#[test]
fn commentary_is_left_out_of_the_answer_and_sent_back_with_its_phase() {
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let server = in_turn([
        openai_says([("commentary", part("I will look."))]),
        openai_says([("commentary", part("Nearly there.")), ("final_answer", part("It is 42."))]),
    ]);
    let report = solo(&server, "provider: openai, model: gpt-5.4", "").run("Go").exits(0).json();
    assert_eq!(report["response"], "It is 42.");
    let replayed = &server.last().body["input"][1];
    assert_eq!([&replayed["phase"], &replayed["content"][0]["text"]], ["commentary", "I will look."]);
}

/// Binds a thinking block to the instruction, the tools and the first `messages`, as Anthropic does.
fn signature(request: &Request, messages: usize) -> String {
    let before = json!([request.body["system"], request.body["tools"], request.messages()[..messages]]);
    let unmarked = before.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    blake3::hash(unmarked.as_bytes()).to_string()
}

/// For each thinking block in a request, whether it is still valid.
fn thinking(request: &Request) -> Vec<bool> {
    let placed = request.messages().iter().enumerate().flat_map(|(at, message)| {
        message["content"].items().iter().filter(|block| block["type"] == "thinking").map(move |block| (at, block))
    });
    placed.map(|(at, block)| block["signature"] == signature(request, at)).collect()
}

/// A Claude that thinks before each of these calls, and before its answer.
fn thinker(calls: Vec<(&'static str, Value)>) -> Server {
    Server::start(move |request| {
        assert!(!thinking(request).contains(&false), "a block is bound to a different conversation");
        let signature = signature(request, request.messages().len());
        let thought = json!({"type": "thinking", "thinking": "A private thought", "signature": signature});
        match calls.get(request.index) {
            Some((tool, input)) => claude_says([thought, use_block(request.index, tool, input.clone())], "tool_use"),
            None => claude_says([thought, text_block("Done")], "end_turn"),
        }
    })
}

#[test]
fn claude_is_not_sent_its_thinking_from_before_a_compaction() {
    for model in [CLAUDE, "provider: anthropic, model: claude-sonnet-9"] {
        let server = thinker((0..12).map(|page| ("read_file", json!({"path": page.to_string()}))).collect());
        let project = solo(&server, model, "tools: [read_file], context_management: {strategy: truncate, value: 6000}");
        (0..12).for_each(|page| project.write(page.to_string(), format!("page {page}\n").repeat(300)));
        project.run("Go").exits(0);

        let requests = server.requests();
        let first = requests.iter().position(|request| sent(request).contains("removed to save room")).unwrap();
        assert!(requests[first].step() > 0, "no step was kept");
        assert_lacks(sent(&requests[first]), "A private thought");
        assert_eq!([first - 1, first + 1].map(|at| thinking(&requests[at]).len()), [first - 1, 1]);
    }
}

#[test]
fn claude_is_not_sent_its_thinking_from_before_a_change_of_tools() {
    let server = thinker(vec![("flood", json!({})), ("read_file", json!({"path": "/omni/results/none"}))]);
    let tool = "tools: {flood: {description: Floods., command: [seq, '20000']}}";
    let agents = "agents: {solo: {system_instruction: Go., tools: [flood]}}";
    let project = Project::new(&server, &format!("model_config: {{base_url: '$URL', {CLAUDE}}}\n{tool}\n{agents}"));
    project.run("Go").exits(0);
    project.omni(&["run", "--continue", "And then?"]).exits(0);
    assert_eq!(Vec::from_iter(server.requests().iter().map(|request| thinking(request).len())), [0, 0, 1, 2]);
}

#[test]
fn thinking_that_claude_refuses_all_the_same_is_left_out() {
    let steps = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if !thinking(request).is_empty() {
            return Reply::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block.");
        }
        let thought = json!({"type": "thinking", "thinking": "Hm", "signature": "signed"});
        match steps.fetch_add(1, SeqCst) {
            step @ ..2 => claude_says([thought, use_block(step, "ls", json!({}))], "tool_use"),
            _ => claude_says([text_block("Done")], "end_turn"),
        }
    });
    solo(&server, CLAUDE, "").run("Go").exits(0);
    assert_eq!(server.count(), 4);
}

#[test]
fn redacted_thinking_that_claude_refuses_is_left_out() {
    let thought = json!({"type": "redacted_thinking", "data": "sealed"});
    let server = in_turn([
        claude_says([thought, use_block(0, "ls", json!({}))], "tool_use"),
        Reply::error(400, "messages.1.content.0: Invalid `data` in `redacted_thinking` block"),
        claude_says([text_block("Done")], "end_turn"),
    ]);
    solo(&server, CLAUDE, "").run("Go").exits(0);
    assert_lacks(sent(&server.last()), "sealed");
}

#[test]
fn a_signature_that_gemini_refuses_is_replaced() {
    let says = |part| {
        let content = json!({"role": "model", "parts": [part]});
        Reply::raw(events([json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]))
    };
    let server = in_turn([
        says(json!({"functionCall": {"name": "ls", "args": {}}, "thoughtSignature": "c2lnbmVk"})),
        Reply::error(400, "Corrupted thought signature."),
        says(json!({"text": "Done"})),
    ]);
    solo(&server, "provider: gemini, model: gemini-3.1-pro-preview", "").run("Go").exits(0);
    assert_eq!(server.last().body["contents"][1]["parts"][0]["thoughtSignature"], "skip_thought_signature_validator");
}

#[test]
fn a_call_made_inside_the_thoughts_is_no_success() {
    let call = r#"<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": ""}}</tool_call>"#;
    let apart =
        [chunk(json!({"reasoning_content": call}), None), chunk(json!({"content": "I wrote it."}), Some("stop"))];
    for reply in [dribbled(&format!("<think>Now.\n{call}</think>I wrote it.")), chat(apart)] {
        solo(&in_turn([reply]), "", "").run("Go").exits(1).says("tool calls as text");
    }
}

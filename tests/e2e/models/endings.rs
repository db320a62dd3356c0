//! Only a reply that the server calls finished is an answer.

use super::*;

fn gemini_says(text: &str, reason: &str) -> Reply {
    let content = json!({"role": "model", "parts": [{"text": text}]});
    Reply::raw(events([json!({"candidates": [{"content": content, "finishReason": reason}]})]))
}

#[test]
fn every_servers_word_for_finished_is_success() {
    for reason in ["stop", "STOP", "eos", "eos_token", "end_turn", "stop_sequence", "COMPLETE"] {
        let server = in_turn([Reply::text("Whole").finish_reason(reason)]);
        assert_eq!(solo(&server, "", "").run("Go").exits(0).json()["response"], "Whole");
    }
}

#[test]
fn any_other_ending_fails_by_name_and_is_charged() {
    let gemini = "provider: gemini, model: gemini-2.5-flash";
    let mut relayed = chunk(json!({"content": "Half"}), Some("stop"));
    relayed["choices"][0]["native_finish_reason"] = "RECITATION".into();
    let refusal = [chunk(json!({"refusal": "I cannot."}), None), chunk(json!({}), Some("stop"))];
    for (model, reply, named) in [
        ("", Reply::text("Half").finish_reason("node_drained"), "node_drained"),
        ("", Reply::write("half", "").finish_reason("node_drained"), "node_drained"),
        ("", Reply::text("Half").finish_reason("refusal"), "refusal"),
        ("", chat(refusal), "I cannot."),
        ("provider: openrouter, model: a/b", chat([relayed]), "RECITATION"),
        (gemini, gemini_says("Half", "RECITATION"), "RECITATION"),
        (gemini, gemini_says("Half", "LANGUAGE"), "LANGUAGE"),
        (gemini, gemini_says("Half", "OTHER"), "OTHER"),
        (gemini, Reply::raw(events([json!({"promptFeedback": {"blockReason": "OTHER"}})])), "blocked the prompt"),
        (CLAUDE, claude_says([text_block("Half")], "refusal"), "refused"),
        (CLAUDE, claude_says([text_block("Half")], "a_new_reason"), "a_new_reason"),
        (
            "provider: openai, model: gpt-5.4",
            openai_says([("final_answer", json!({"type": "refusal", "refusal": "I cannot."}))]),
            "I cannot.",
        ),
    ] {
        let server = in_turn([reply]);
        let project = solo(&server, model, "");
        let report = project.run("Go").exits(1).json();
        assert_eq!(report["termination_reason"], "provider_error");
        assert_has(report["error"].text(), named);
        assert!(server.count() == 1 && report["usage"]["model_calls"] == 1 && !project.exists("half"), "{named}");
    }
}

#[test]
fn a_paused_turn_is_sent_back_and_goes_on() {
    let paused = claude_says([text_block("Still looking.")], "pause_turn");
    let server = in_turn([paused.clone(), claude_says([text_block("Found it.")], "end_turn")]);
    assert_eq!(solo(&server, CLAUDE, "").run("Go").exits(0).json()["response"], "Found it.");
    assert_eq!(
        server.last().messages()[1..],
        [json!({"role": "assistant", "content": [text_block("Still looking.")]})]
    );

    let server = in_turn([paused]);
    assert_eq!(solo(&server, CLAUDE, "max_steps: 3").run("Go").exits(1).json()["termination_reason"], "max_steps");
}

#[test]
fn a_reply_that_fills_the_window_is_asked_for_again_after_a_compaction() {
    let server = in_turn([
        claude_says([use_block(0, "read_file", json!({"path": "long"}))], "tool_use"),
        claude_says([text_block("The first half of")], "model_context_window_exceeded"),
        claude_says([text_block("Whole")], "end_turn"),
    ]);
    let project = solo(&server, CLAUDE, "context_management: {strategy: truncate}");
    project.write("long", "some words\n".repeat(1000));
    assert_eq!(project.run("Go").exits(0).json()["response"], "Whole");
    assert_has(sent(&server.last()), "removed to save room");
    assert_lacks(sent(&server.last()), "The first half of");
}

#[test]
fn a_reply_whose_call_the_server_lost_is_asked_for_again() {
    let mut relayed = chunk(json!({"content": "I will write it."}), Some("stop"));
    relayed["choices"][0]["native_finish_reason"] = "MALFORMED_FUNCTION_CALL".into();
    for (model, lost, whole) in [
        ("", Reply::text("I will write it.").finish_reason("tool_calls"), Reply::text("Whole")),
        ("provider: openrouter, model: a/b", chat([relayed]), Reply::text("Whole")),
        (
            CLAUDE,
            claude_says([text_block("I will write it.")], "tool_use"),
            claude_says([text_block("Whole")], "end_turn"),
        ),
    ] {
        let server = in_turn([lost, whole]);
        assert_eq!(solo(&server, model, "").run("Go").exits(0).json()["response"], "Whole");
        assert_lacks(sent(&server.last()), "I will write it.");
    }
}

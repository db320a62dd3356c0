//! Chat Completions as servers really speak it.

use super::*;

/// A whole call that appends its letter to `log`.
fn append(letter: &str, mut call: Value) -> Value {
    let arguments = json!({"path": "log", "content": letter, "mode": "append"}).to_string();
    call["function"] = json!({"name": "write_file", "arguments": arguments});
    chunk(json!({"tool_calls": [call]}), None)
}

fn finish(reason: &str) -> Value {
    chunk(json!({}), Some(reason))
}

fn say(text: &str) -> Value {
    chunk(json!({"content": text}), None)
}

/// The letters in `log` after these steps. The server insists that the ids it is sent are distinct.
fn letters(steps: impl IntoIterator<Item = Reply>) -> String {
    let server = Server::steps(steps.into_iter().chain([Reply::text("Done")]));
    let project = solo(&server, "", "");
    project.run("Append").exits(0);
    let requests = server.requests();
    assert!(requests.windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())), "an id changed");
    let mut letters = project.read("log").into_bytes();
    letters.sort();
    String::from_utf8(letters).unwrap()
}

#[test]
fn calls_are_told_apart_without_a_usable_index() {
    for index in [json!(null), json!(0)] {
        let calls = [("a", "one"), ("b", "two")].map(|(letter, id)| append(letter, json!({"id": id, "index": index})));
        assert_eq!(letters([chat(calls.into_iter().chain([finish("tool_calls")]))]), "ab");
    }
}

#[test]
fn repeated_and_empty_ids_each_run_once() {
    for id in ["same", "", "call00001"] {
        let step = |letters: [&str; 2]| {
            let calls = [0, 1].map(|index| append(letters[index], json!({"id": id, "index": index})));
            chat(calls.into_iter().chain([finish("tool_calls")]))
        };
        assert_eq!(letters([step(["a", "b"]), step(["c", "d"])]), "abcd");
    }
}

#[test]
fn a_whole_call_runs_whatever_the_finish_reason() {
    for ending in [vec![finish("stop")], vec![finish("length")], vec![]] {
        assert_eq!(letters([chat([append("a", json!({"id": "x", "index": 0}))].into_iter().chain(ending))]), "a");
    }
}

#[test]
fn empty_arguments_are_an_empty_object() {
    let server = Server::start(|request| Reply::text("").and_raw_call("ls", "").then_echo(request));
    assert_has(solo(&server, "", "").run("List").exits(0).json()["response"].text(), "agents.yaml");
    assert_eq!(server.last().messages()[2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn an_answer_stands_however_the_stream_is_wrapped() {
    let whole = json!({"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]});
    for reply in [
        chat([say("H"), say("i")]),
        Reply::raw(events([say("Hi"), finish("stop")]).trim_end()),
        Reply::raw(format!("\u{feff}: waiting\n\n{}", events([say("Hi"), finish("stop")])).replace('\n', "\r\n")),
        Reply::status(200, format!("{whole:#}")),
    ] {
        let server = in_turn([reply]);
        assert_eq!(solo(&server, "max_retries: 0", "").run("Greet").exits(0).json()["response"], "Hi");
    }
}

#[test]
fn usage_is_charged_once_and_estimated_when_absent() {
    let counted = |mut chunk: Value, output: u64| {
        chunk["usage"] = json!({"prompt_tokens": 70, "completion_tokens": output});
        chunk
    };
    let usage = |reply| {
        let server = in_turn([reply]);
        (tokens(&solo(&server, "", "").run("Greet").exits(0).json()), server.last().bytes.len() as u64)
    };
    assert_eq!(usage(chat([say("Hi"), finish("stop"), counted(json!({"choices": []}), 2)])).0, [70, 0, 2]);
    assert_eq!(usage(chat([counted(say("H"), 1), counted(say("i"), 2), counted(finish("stop"), 2)])).0, [70, 0, 2]);

    let ([input, _, output], bytes) = usage(chat([say(&"word ".repeat(80)), finish("stop")]));
    assert!((bytes / 6..bytes / 3).contains(&input) && (80..120).contains(&output), "{input} of {bytes}, {output}");
}

#[test]
fn absurd_usage_overflows_nothing() {
    let absurd = |reply: Reply| reply.usage(u64::MAX, u64::MAX).cached(u64::MAX);
    let server = in_turn([absurd(Reply::call("ls", json!({}))), absurd(Reply::text("Done"))]);
    let report = solo(&server, "price: {input: 1, output: 1}", "").run("List").exits(0).json();
    assert_eq!(report["response"], "Done");
}

#[test]
fn broken_arguments_never_run() {
    for (arguments, reason, told) in [
        (r#"{"path": "a", "content": "hal"#, "length", "cut off"),
        (r#"{"path": "a", "content": "hal"#, "tool_calls", "cut off"),
        ("", "length", "cut off"),
        (r#"{"path": "a", "content": "hal",}"#, "tool_calls", "not valid JSON"),
        (r#"{"path": "a", "content": "1"}{"path": "a", "content": "2"}"#, "tool_calls", "not valid JSON"),
        (r#"{}{"path": "a", "content": "hal"#, "tool_calls", "cut off"),
        (r#"["a", "hal"]"#, "tool_calls", "a JSON object"),
    ] {
        let reply = Reply::text("").and_raw_call("write_file", arguments).finish_reason(reason);
        let server = Server::start(move |request| reply.clone().then_echo(request));
        let project = solo(&server, "", "");
        assert_has(project.run("Write").exits(0).json()["response"].text(), told);
        assert!(!project.exists("a"));
        assert_eq!(server.last().messages()[2]["tool_calls"][0]["function"]["arguments"], "{}");
    }
}

#[test]
fn a_cut_off_call_stops_the_others_of_its_reply() {
    let reply = Reply::write("whole", "x").and_raw_call("write_file", r#"{"path": "cu"#).finish_reason("length");
    let server = Server::steps([reply, Reply::text("Done")]);
    let project = solo(&server, "", "");
    project.run("Write").exits(0);
    assert!(!project.exists("whole"));
    assert_eq!(server.last().results().len(), 2);
}

#[test]
fn a_made_up_name_goes_back_in_a_form_that_providers_accept() {
    let server = Server::steps([Reply::call("multi tool.use", json!({})), Reply::text("Done")]);
    solo(&server, "", "").run("Go").exits(0);
    let name = server.last().messages()[2]["tool_calls"][0]["function"]["name"].text().to_owned();
    assert!(name.starts_with("multi_tool_use"), "{name}");
}

/// As Mistral's templates do, insists that the user and the assistant speak in turn, not counting calls and results.
fn alternates(request: &Request) -> bool {
    let is_spoken = |message: &&Value| message["role"] != "tool" && message.get("tool_calls").is_none();
    let mut spoken = request.messages()[1..].iter().filter(is_spoken).enumerate();
    spoken.all(|(at, message)| message["role"] == ["user", "assistant"][at % 2])
}

#[test]
fn roles_alternate_for_a_server_that_demands_it() {
    // vLLM calls it a bad request, and llama.cpp a failure of its own.
    for status in [400, 500] {
        let server = Server::start(move |request| match request.index {
            _ if !alternates(request) => Reply::error(status, "Conversation roles must alternate user/assistant/..."),
            _ if request.body.get("max_tokens").is_some() => Reply::error(400, "Not max_tokens: max_completion_tokens"),
            1 | 4 => Reply::call("ls", json!({})),
            2 => Reply::text(""),
            _ => Reply::text("Done"),
        });
        let project = solo(&server, "max_retries: 0, max_tokens: 500", "");
        assert_eq!(project.run("Go").exits(0).json()["response"], "Done");
        let requests = server.requests();
        assert_eq!(requests.iter().filter(|request| !alternates(request)).count(), 1);
        assert!(requests[5].messages().starts_with(requests[4].messages()));
    }
}

#[test]
fn a_reply_past_a_limit_is_refused_at_once() {
    let megabyte = say(&"x".repeat(1 << 20));
    for (reply, cause) in [
        (Reply::raw(events([megabyte]).repeat(33)).stalled(), "32 MiB"),
        (Reply::raw(format!("data: {}", "x".repeat(33 << 20))).stalled(), "32 MiB"),
        (Reply::text("").and_raw_call("ls", &"[".repeat(200_000)), "nested too deeply"),
    ] {
        let server = in_turn([reply]);
        let report = solo(&server, "", "").omni(&["run", "-q", "--json", "Go"]).exits(1).json();
        assert_has(report["error"].text(), cause);
        assert_eq!(server.count(), 1);
    }
}

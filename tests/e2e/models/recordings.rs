//! Replays what a real server sent, on each of its endpoints.

use super::*;

/// The start of a recording's name, and the provider that reads it.
const ENDPOINTS: [(&str, &str); 3] = [
    ("chat", "provider: openai-compatible, model: local"),
    ("messages", "provider: anthropic, model: local"),
    ("responses", "provider: openai, model: local"),
];

/// Answers first with this recording, and then in words.
fn replaying(name: String) -> Server {
    Server::start(move |request| if request.index == 0 { Reply::raw(recording(&name)) } else { plain_answer(request) })
}

#[test]
fn text_and_its_usage() {
    for ((_, model), cached) in ENDPOINTS.into_iter().zip([3, 23, 23]) {
        let server = Server::start(plain_answer);
        let report = solo(&server, model, "").run("What is the capital of France?").exits(0).json();
        assert_eq!(report["response"], PARIS);
        assert_eq!(tokens(&report), [24, cached, 8], "{model}");
    }
}

#[test]
fn a_tool_call() {
    for (name, model) in ENDPOINTS {
        let server = replaying(format!("{name}-tool-call.sse"));
        let project = solo(&server, model, "");
        project.run("Write hi.txt").exits(0);
        assert_eq!(project.read("hi.txt"), "hello.", "{name}");
    }
}

#[test]
fn parallel_calls() {
    for (name, model) in ENDPOINTS {
        let server = replaying(format!("{name}-parallel-tool-calls.sse"));
        let agents =
            "{lead: {system_instruction: Lead., sub_agents: [researcher]}, researcher: {system_instruction: Look.}}";
        let project = Project::new(&server, &format!("model_config: {{base_url: '$URL', {model}}}\nagents: {agents}"));
        assert_eq!(project.run("Find the mayors").exits(0).json()["children"], json!({"total": 2, "failed": 0}));
        let trace = project.trace("last");
        let asked =
            trace.calls().into_iter().map(|call| call["arguments"]["query"].text().to_lowercase().replace('_', " "));
        assert_eq!(Vec::from_iter(asked), ["mayor of paris", "mayor of rome"]);
    }
}

#[test]
fn a_truncated_call_never_runs_and_is_not_sent_back() {
    for (name, model) in ENDPOINTS {
        let server = replaying(format!("{name}-truncated-tool-call.sse"));
        let project = solo(&server, model, "");
        let report = project.run("Write a file").exits(0).json();
        assert_eq!((&report["usage"]["tool_calls"], server.count()), (&json!(0), 2), "{name}");
        assert!(!project.exists("hi"));
        assert_has(sent(&server.last()), "cut off");
        assert_lacks(sent(&server.last()), "\"hi");
    }
}

#[test]
fn an_overflow_of_the_task_alone_is_named() {
    for (name, model) in ENDPOINTS {
        let server = in_turn([Reply::status(400, recording(&format!("{name}-context-overflow.http400.json")))]);
        let report = solo(&server, model, "").run("A task too long").exits(1).json();
        assert_eq!((report["termination_reason"].text(), server.count()), ("length", 1));
        assert_has(report["error"].text(), "task");
        assert_has(report["error"].text(), "8192 tokens");
    }
}

#[test]
fn an_overflow_later_on_compacts_and_goes_on() {
    for (name, model) in ENDPOINTS {
        let server = Server::start(move |request| match request.index {
            0 | 1 => Reply::raw(recording(&format!("{name}-tool-call.sse"))),
            2 => Reply::status(400, recording(&format!("{name}-context-overflow.http400.json"))),
            _ => plain_answer(request),
        });
        assert_eq!(solo(&server, model, "").run("Write the greeting").exits(0).json()["response"], PARIS);
        let calls = |request: &Request| sent(request).matches("\"hello.").count();
        assert!(calls(&server.last()) < calls(&server.requests()[2]), "{name}: {}", sent(&server.last()));
        assert_has(sent(&server.last()), "Write the greeting");
    }
}

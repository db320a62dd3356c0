//! One three-step run in each format, against a server that refuses what the real one refuses.
//!
//! Step one reasons and makes two calls, of which the first is denied. Step two reasons and makes a call that pauses
//! the run, so step three is requested by another process, from the journal.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use super::*;

const KEY: &str = "sk-the-secret-key";

/// Every step reports this usage: input, of which cached, and output.
const USAGE: [u64; 3] = [1000, 800, 50];

/// The calls of each step.
fn calls(step: usize) -> Vec<(&'static str, Value)> {
    match step {
        0 => vec![("read_file", json!({"path": ".env"})), ("read_file", json!({"path": "notes.txt"}))],
        1 => vec![("delete_file", json!({"path": "notes.txt"}))],
        _ => Vec::new(),
    }
}

struct Format {
    /// Keys of `model_config`.
    model: &'static str,
    /// The field that holds the conversation.
    conversation: &'static str,
    /// Panics on a request that the provider would refuse, and answers any other.
    serve: fn(&Request) -> Reply,
    /// A piece of the reasoning data, which only its maker may be sent.
    private: &'static str,
}

/// Checks what holds for every format, and gives the final report and the last request.
fn three_steps(format: &Format) -> (Value, Request) {
    let server = Server::start(format.serve);
    let agent = "reasoning_effort: high, governance_config: {profile: interactive-dev}";
    let mut project = solo(&server, &format!("api_key_env: THE_KEY, {}", format.model), agent);
    project.write(".env", "HIDDEN=1");
    project.write("notes.txt", "the notes");

    let paused = project.command(&["run", "--json", "Tidy up"]).env("THE_KEY", KEY).run().exits(3);
    project.omni(&["approve", &paused.run_id()]).exits(0);
    let report = project.command(&["resume", "--json", "last"]).env("THE_KEY", KEY).run().exits(0).json();
    assert_eq!(report["response"], "Tidied.");
    assert_eq!(tokens(&report), USAGE.map(|count| 3 * count));
    assert!(!project.exists("notes.txt"));

    let requests = server.requests();
    assert_eq!(requests.len(), 3);
    for pair in requests.windows(2) {
        let [(before, earlier), (after, later)] = [0, 1].map(|at| split(&pair[at], format.conversation));
        assert_eq!(before, after, "something beside the conversation changed");
        assert!(later.starts_with(earlier.trim_end_matches(']')), "the prefix changed:\n{earlier}\n{later}");
    }
    assert!(requests.iter().all(|request| !request.path.contains(KEY) && !sent(request).contains(KEY)));
    assert_has(sent(&server.last()), format.private);

    let stranger = Server::start(plain_answer);
    project.set_team(&stranger, &format!("model_config: {{base_url: '$URL', {}}}\n{SOLO}", format.model));
    project.omni(&["run", "--continue", "And then?"]).exits(0);
    assert_has(sent(&stranger.last()), "the notes");
    assert_lacks(sent(&stranger.last()), format.private);

    (report, server.last())
}

/// A request's other fields, and its conversation, as they were spelled.
fn split(request: &Request, conversation: &str) -> (String, String) {
    let mut body = request.body.clone();
    let conversation = body[conversation].take();
    (body.to_string(), conversation.to_string())
}

#[track_caller]
fn only_keys(object: &Value, allowed: &str) {
    for key in object.as_object().unwrap().keys() {
        assert!(allowed.split(' ').any(|known| known == key), "unknown field {key} in {object}");
    }
}

/// What all the providers ask of a tool.
#[track_caller]
fn check_tool(name: &Value, schema: &Value) {
    let name = name.text();
    assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
    assert!(schema["type"] == "object" && schema["properties"].is_object(), "{schema}");
    assert!(["oneOf", "anyOf", "allOf", "enum", "not"].iter().all(|keyword| schema.get(keyword).is_none()), "{schema}");
}

/// The two halves of a text, for streaming it.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.len() / 2).into()
}

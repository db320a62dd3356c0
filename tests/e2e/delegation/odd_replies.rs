//! Nothing that a model sends makes omni panic. The harness fails any test in which it does.

use crate::support::*;

const TEAM: &str = "
    tools: {echo: {description: Echoes., parameters: {text: string}, command: [cat]}}
    model_config: {provider: openai-compatible, model: scripted, base_url: '$URL', max_retries: 0}
    agents:
      lead: {system_instruction: You lead., tools: [files, echo], enable_subagents: true, sub_agents: [helper]}
      helper: {system_instruction: You help.}";

/// Every way of looking at a run must cope with what it holds, too.
fn look_at(project: &Project) {
    for args in [&["trace", "--steps"][..], &["trace", "--json"], &["messages", "last"], &["status", "last"], &["runs"]]
    {
        assert_lacks(project.omni(args).exits(0).stdout, "\x1b");
    }
}

#[test]
fn a_bad_call_goes_back_to_the_model_and_the_run_goes_on() {
    let bad = [
        ("no_such_tool", "{}", "no_such_tool"),
        ("delegate_nobody", r#"{"query": "Hi"}"#, "delegate_helper"),
        ("delegate_helper", "{}", "query"),
        ("delegate_helper", r#"{"query": "Hi", "tags": 7}"#, "tags"),
        ("spawn_subagents", r#"{"subagents": 7}"#, "subagents"),
        ("read_file", r#"{"path": "absent.txt"}"#, "absent.txt"),
        ("echo", r#"{"text": 7}"#, "text"),
        ("echo", "[1, 2]", "object"),
        ("echo", r#"{"text": "cut of"#, "cut off"),
    ];
    let steps = bad.map(|(name, arguments, _)| Reply::text("").and_raw_call(name, arguments));
    let server = Server::steps(steps.into_iter().chain([Reply::text("Sorry")]));
    let project = Project::new(&server, TEAM);
    assert_eq!(project.run("Go").exits(0).json()["children"]["total"], 0);

    let results = server.last().said_by("tool");
    let trace = project.trace("last");
    assert_eq!(results.len(), bad.len());
    for ((result, call), (_, _, cause)) in results.iter().zip(trace.calls()).zip(bad) {
        assert_has(result, cause);
        assert_eq!(call["outcome"], "error");
    }
}

fn odd_value(random: &mut fastrand::Rng) -> Value {
    let texts =
        ["", " ", ".", "/", "a.txt", "\0", "\x1b[2J", "\u{202e}é\u{301}🦀", "(", "**[", "{}", "\r\n", "/omni/out/"];
    match random.u8(..8) {
        0 => random.choice([json!(0), json!(-1), json!(u64::MAX), json!(1e308), json!(0.5)]).unwrap(),
        1 => random.choice([json!(null), json!(true), json!([]), json!({}), json!([[null]])]).unwrap(),
        2 => "é".repeat(random.usize(..700)).into(),
        _ => random.choice(texts).unwrap().into(),
    }
}

/// Arguments that follow `schema` in shape, with odd values.
fn odd_arguments(schema: &Value, random: &mut fastrand::Rng) -> Value {
    let required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    if let Some(fields) = schema["properties"].as_object() {
        let kept: Vec<_> = fields.iter().filter(|(name, _)| required(name) || random.u8(..3) == 0).collect();
        kept.into_iter().map(|(name, field)| (name.clone(), odd_arguments(field, random))).collect()
    } else if schema["type"] == "array" {
        json!([odd_arguments(&schema["items"], random)])
    } else {
        odd_value(random)
    }
}

#[test]
fn odd_arguments_to_every_tool_get_a_result_each() {
    let server = Server::start(|request| {
        let mut random = fastrand::Rng::with_seed(request.step() as u64);
        if !request.is("You lead") || request.step() == 30 {
            return Reply::text("Enough");
        }
        let call = |name| (name, odd_arguments(&request.tool(name).unwrap()["parameters"], &mut random));
        Reply::calls(request.working_tools().into_iter().map(call))
    });
    let project = Project::new(&server, TEAM);
    project.write("a.txt", "héllo\nwörld\n");

    let output = project.omni(&["run", "Go"]).exits(0);
    assert_eq!(output.stdout, "Enough\n");
    assert_lacks(output.stderr, "\x1b");
    look_at(&project);
}

#[test]
fn odd_streams_end_a_run_in_order() {
    let event = |data: Value| Reply::raw(format!("data: {data}\n\ndata: [DONE]\n\n"));
    let call = |call: Value| event(json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}));
    let replies = [
        Reply::raw(""),
        Reply::raw(*b"data: \xff\xfe\n\n"),
        Reply::status(200, "<html>a proxy</html>"),
        Reply::status(400, *b"\x1b[2J\xff"),
        Reply::error(429, "wait").header("retry-after", "99999999999999999999999"),
        event(json!(null)),
        event(json!({"choices": [{"delta": null}]})),
        call(json!({})),
        call(json!({"index": u64::MAX, "id": "", "function": {"name": "", "arguments": null}})),
        Reply::text("").and_raw_call("ls", &"[".repeat(100_000)),
        Reply::text("").and_raw_call("ls", &format!("{{\"path\": {}{}}}", "[".repeat(125), "]".repeat(125))),
        Reply::text("").and_raw_call("ls", r#"{"path": "\ud800"}"#),
        Reply::call("\x1b[2J", json!({})),
        Reply::text(""),
        Reply::text("cut").finish_reason("length"),
        Reply::text("odd").finish_reason("moon_phase"),
        Reply::call("ls", json!({})).usage(u64::MAX, u64::MAX).cached(u64::MAX),
        Reply::text("more cached than sent").usage(1, 1).cached(500),
    ];
    for (index, reply) in replies.into_iter().enumerate() {
        let server = Server::steps([reply, Reply::text("Recovered")]);
        let project = Project::new(&server, TEAM);
        let output = project.omni(&["run", "--json", &format!("Case {index}")]);

        let report = output.json();
        assert_eq!(output.code, i32::from(report["status"] != "succeeded"), "{report:#}");
        assert!(report["response"].is_string() || report["error"].is_string(), "{report:#}");
        look_at(&project);
    }
}

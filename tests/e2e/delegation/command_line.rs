//! What scripts rely on: stdin, stdout, stderr, `--json` and exit codes.

use std::io::Write;

use crate::support::*;

fn parrot() -> (Server, Project) {
    let server = Server::start(|request| Reply::text(request.task()));
    let project = Project::new(&server, SOLO);
    (server, project)
}

#[test]
fn stdout_holds_only_the_answer_and_stderr_plain_progress() {
    let answer = "# Title\n\n*as is*  \n\ttabbed";
    let server = Server::start(move |request| match (request.worker(), request.step()) {
        (Some(name), _) => diligent(&name, request),
        (None, 0) => Reply::text("Thinking aloud.").and_call("spawn_subagents", json!({"subagents": [worker("api")]})),
        (None, _) => Reply::text(answer),
    });
    let project = Project::new(&server, &planner(""));
    let output = project.omni(&["run", "Go"]).exits(0).says("api");

    assert_eq!(output.stdout, format!("{answer}\n"));
    assert!(!output.stderr.contains(['\x1b', '\r']), "{:?}", output.stderr);
    let closing = output.stderr.lines().last().unwrap();
    assert_has(closing, "succeeded");
    assert_has(closing, &project.status("last")["run_id"].text()[..8]);
    assert_has(closing, "440");
}

#[test]
fn quiet_leaves_only_the_answer() {
    let (_server, project) = parrot();
    let output = project.omni(&["run", "-q", "Hello"]).exits(0);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("Hello\n", ""));
}

#[test]
fn json_has_every_promised_field_and_status_prints_the_same() {
    let server = Server::steps([Reply::call("ls", json!({})), Reply::text("Done").usage(200, 20).cached(50)]);
    let project = Project::new(&server, SOLO);
    let report = project.omni(&["run", "--json", "--tag", "nightly", "--provenance", "job=7", "Go"]).exits(0).json();

    let id = &report["run_id"];
    let promised = json!({
        "trace_id": id, "session_id": id, "chat_id": id, "agent_id": "solo",
        "status": "succeeded", "termination_reason": null, "response": "Done", "output": null, "error": null,
        "usage": {"input_tokens": 300, "cached_tokens": 50, "output_tokens": 30, "model_calls": 2, "tool_calls": 1, "cost_usd": null},
        "children": {"total": 0, "failed": 0}, "unmerged": [], "approvals": [],
        "tags": ["nightly"], "provenance": {"job": "7"},
    });
    for (key, value) in promised.as_object().unwrap() {
        assert_eq!(report.get(key), Some(value), "{key}");
    }
    for name in [id.text(), &id.text()[..6], "last"] {
        assert_eq!(project.status(name), report);
    }
}

#[test]
fn piped_text_is_appended_to_the_task_or_is_the_task() {
    let (server, project) = parrot();
    project.command(&["run", "Review this"]).stdin("fn main() {}\n").run().exits(0);
    let task = server.last().task();
    assert!(task.starts_with("Review this\n") && task.trim_end().ends_with("fn main() {}"), "{task:?}");

    let utf16: Vec<u8> = "\u{feff}héllo".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["héllo".into(), "\u{feff}héllo".into(), utf16] {
        assert_eq!(project.command(&["run"]).stdin(input).run().exits(0).stdout, "héllo\n");
    }
}

#[test]
fn a_silent_pipe_is_announced_and_no_stdin_leaves_it_unread() {
    let (_server, project) = parrot();
    assert_eq!(project.command(&["run", "--no-stdin", "Hi"]).open_stdin().run().exits(0).stdout, "Hi\n");

    let mut run = project.command(&["run", "Hi"]).open_stdin().spawn();
    run.wait_for_stderr("--no-stdin");
    run.stdin().write_all(b"at last").unwrap();
    assert_has(run.wait().exits(0).stdout, "at last");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (_server, project) = parrot();
    for args in [&["run", "Hi"][..], &["run", "--events", "Hi"], &["runs"], &["messages", "last"], &["status", "last"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_lacks(project.command(args).stdout(writer).run().exits(0).stderr.to_lowercase(), "pipe");
    }
}

#[test]
fn bad_usage_exits_2_names_the_cause_and_calls_no_model() {
    let (server, project) = parrot();
    let cases: [(&[&str], &str); 12] = [
        (&["run"], "task"),
        (&["run", "  "], "task"),
        (&["run", "--agent", "sool", "Hi"], "solo"),
        (&["run", "-j", "0", "Hi"], "0"),
        (&["run", "--timeout", "soon", "Hi"], "soon"),
        (&["run", "--approvals", "maybe", "Hi"], "pause"),
        (&["run", "--budget", "dollars=5", "Hi"], "model_cost_usd"),
        (&["run", "--budget", "model_calls=-1", "Hi"], "-1"),
        (&["run", "--provenance", "novalue", "Hi"], "novalue"),
        (&["run", "-C", "nowhere", "Hi"], "nowhere"),
        (&["status", "last"], "omni run"),
        (&["resume", "abc123"], "abc123"),
    ];
    for (args, cause) in cases {
        assert_eq!(project.omni(args).exits(2).says(cause).stdout, "", "{args:?}");
    }
    project.command(&["run"]).stdin(vec![b'x'; (16 << 20) + 1]).run().exits(2).says("16 MiB");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_failed_run_exits_1_with_nothing_on_stdout() {
    let server = Server::start(|request| Reply::write(&format!("{}.md", request.step()), ""));
    let project = Project::new(&server, "agents: {solo: {system_instruction: Go on., max_steps: 3}}");

    assert_eq!(project.omni(&["run", "Go"]).exits(1).says("max_steps").stdout, "");
    let report = project.status("last");
    assert_eq!([&report["status"], &report["termination_reason"]], ["failed", "max_steps"]);
    assert_eq!(server.count(), 3);
}

#[test]
fn agent_picks_an_agent_or_a_profile() {
    let server = Server::steps([Reply::text("Done")]);
    let team = "
        agents:
          lead:
            system_instruction: You lead.
            enable_subagents: true
            worker_profiles: [{name: reader, description: Reads., instructions: You only read., tools: [read_file]}]
          other: {system_instruction: You are the other.}";
    let project = Project::new(&server, team);

    assert_eq!(project.omni(&["run", "--json", "--agent", "other", "Go"]).exits(0).json()["agent_id"], "other");
    assert_has(server.last().system(), "You are the other.");
    project.omni(&["run", "--agent", "reader", "Go"]).exits(0);
    assert_has(server.last().system(), "You only read.");
    assert_eq!(server.last().tools(), ["read_file", "cannot_answer"]);
}

#[test]
fn runs_and_last_belong_to_a_workspace() {
    let (_server, project) = parrot();
    project.write("sub/keep", "");
    let [first, second] = ["First", "Second"].map(|task| project.run(task).exits(0).run_id());
    let other = project.omni(&["run", "--json", "-C", "sub", "Other"]).exits(0).run_id();

    assert_eq!(project.status("last")["run_id"], second);
    assert_eq!(project.omni(&["runs", "--json"]).exits(0).json().column("run_id"), [second.as_str(), &first]);
    assert_eq!(project.omni(&["runs", "--json", "--all"]).exits(0).json()[0]["run_id"], other);
    assert_has(project.omni(&["runs"]).exits(0).stdout, "Second");
}

#[test]
fn the_timeout_bounds_the_wait_for_stdin() {
    let server = Server::steps([Reply::text("done")]);
    let project = Project::new(&server, SOLO);
    project.write("main.py", "");
    for command in [["run", "Hi"], ["map", "Say {}"], ["program", "main.py"]] {
        for sent in ["", "half of it\n"] {
            let mut run = project.command(&command).args(["--timeout", "0.2"]).open_stdin().spawn();
            let mut stdin = run.stdin();
            // omni may have given up already.
            _ = std::io::Write::write_all(&mut stdin, sent.as_bytes());
            run.wait().exits(5).says("waiting for").says("stdin did not end within --timeout (200ms)");
        }
    }
    assert_eq!(server.count(), 0);
}

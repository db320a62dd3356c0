//! MCP servers: a small one of our own for the faults, and real ones.

mod real;

use crate::files::caller::*;
use crate::sandbox::processes::{add_sleepers, wait_until_sleepers_are_gone};
use crate::support::*;

const STDIO: &str = "{command: python3, args: [server.py]}";

fn team(server: &str, keys: &str) -> String {
    format!("mcp_servers: {{s: {server}}}\n{}", solo(&format!("mcp_servers: [s], {keys}")))
}

fn connected(server: &str, keys: &str) -> Caller {
    let caller = Caller::new(&team(server, keys));
    caller.write("server.py", include_str!("server.py"));
    caller
}

fn logged(project: &Project, line: &str) -> usize {
    std::fs::read_to_string(project.path("log")).unwrap_or_default().lines().filter(|logged| *logged == line).count()
}

fn call(tool: &'static str) -> Call {
    (tool, json!({"text": "hi"}))
}

#[test]
fn structured_content_is_added_only_if_it_says_more() {
    let caller = connected(STDIO, "tools: []");
    caller.prepare([call("s__echo"), ("s__echo", json!({"text": "hi", "more": {"rows": [7]}}))]).run().exits(0);
    assert_eq!(caller.results(), ["echo says hi", "echo says hi\n{\"result\":\"echo says hi\",\"rows\":[7]}"]);
}

#[test]
fn every_page_of_tools_is_offered_under_distinct_and_stable_names() {
    let caller = connected(STDIO, "tools: []");
    caller.expect([
        (call("s__echo"), "echo says hi"),
        (call("s__a_b"), "a_b says hi"),
        (call("s__fail"), "no such ticket"),
        (call("s__picture"), "[an image (image/png), not shown]\n{\"w\":1}"),
    ]);
    assert_eq!(caller.outcomes(), ["success", "success", "error", "success"]);
    let first = caller.server.last();
    let names = first.tools();
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), 9);
    assert!(names.iter().all(|name| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')));
    caller.expect([(call(names[1].to_owned().leak()), "a.b says hi")]);
    assert_eq!(caller.server.last().tools(), names);
}

#[test]
fn a_rule_names_a_tool_as_its_server_does() {
    let rule = "{capability: tool.mcp.call, target: {mcp_server: s, tool_name: echo}}";
    let caller = connected(STDIO, &format!("governance_config: {{policy: {{deny: [{rule}]}}}}"));
    caller.make([call("s__echo"), call("s__a_b")]);
    assert_eq!(caller.outcomes(), ["denied", "success"]);
    assert_eq!(logged(&caller, "call echo"), 0);
}

#[test]
fn five_workers_share_one_server_behind_a_wrapper_and_nothing_is_left() {
    for stop in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let gate = Gate::new();
        let held = gate.clone();
        let server = Server::start(move |request| match (request.worker(), request.step()) {
            (None, 0) => Reply::spawn(["a", "b", "c", "d", "e"].map(worker)),
            (Some(_), 0) => Reply::calls([call("s__echo")]),
            (Some(name), 1) => Reply::write(&format!("{name}.md"), &request.result()).after(&held),
            _ => Reply::text("done"),
        });
        let project = Project::new(&server, &team("{command: ./wrapper.sh}", "enable_subagents: true"));
        project.write("server.py", include_str!("server.py"));
        project
            .script("wrapper.sh", "#!/bin/sh\npython3 sleepers.py </dev/null >/dev/null\npython3 server.py\nsleep 300");
        add_sleepers(&project);
        let mut running = project.command(&["run", "Go"]).spawn();
        gate.wait_for(5);
        stop.map_or_else(|| gate.open(), |signal| running.signal(signal));
        let output = running.wait();
        assert_eq!(output.code == 0, stop.is_none());
        assert_eq!([logged(&project, "started"), logged(&project, "call echo")], [1, 5]);
        wait_until_sleepers_are_gone(&project);
    }
}

#[test]
fn a_server_that_no_running_agent_has_is_not_started() {
    let caller = Caller::new(&format!("mcp_servers: {{s: {{command: touch, args: [ran]}}}}\n{}", solo("")));
    caller.make([]);
    assert!(!caller.exists("ran"));
}

#[test]
fn a_profile_narrows_the_servers() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (None, 0) => Reply::spawn([worker_as("w", "offline")]),
        (Some(_), 0) => Reply::calls([call("s__echo")]),
        _ => Reply::text("done"),
    });
    let keys = "enable_subagents: true, worker_profiles: [{name: offline, description: Alone., mcp_servers: []}]";
    let project = Project::new(&server, &team(STDIO, keys));
    project.write("server.py", include_str!("server.py"));
    project.run("Go").exits(1);
    for request in server.requests() {
        assert_eq!(request.tools().contains(&"s__echo"), request.worker().is_none());
    }
    assert_eq!(logged(&project, "call echo"), 0);
}

#[test]
fn a_server_that_cannot_start_is_named_with_its_last_words_and_the_run_goes_on() {
    let crashes = "{command: sh, args: [-c, 'seq 500 >&2; echo bad token $T >&2'], env: {T: '${TOKEN}'}}";
    let hangs = "{command: sh, args: [-c, 'echo warming up >&2; sleep 300']}";
    let vanished = "{command: '${PROGRAM:-./absent}'}";
    for (server, limit, words) in
        [(crashes, 60, "500\nbad token [hidden]"), (hangs, 2, "no answer within 2 s"), (vanished, 60, "No such file")]
    {
        let caller = connected(server, &format!("tool_call_timeout: {limit}"));
        let output = caller.prepare([ls(".")]).env("TOKEN", "hunter2-hunter2").run().exits(0);
        assert_has(&output.stderr, "The MCP server `s` could not start");
        assert_lacks(output.stderr, "hunter2");
        assert_has(caller.server.last().system(), words);
        assert_eq!(caller.outcomes(), ["success"]);
    }
}

#[test]
fn a_server_that_dies_is_reported_and_started_again() {
    let caller = connected(STDIO, "");
    let [died, revived] = caller.make([call("s__die"), call("s__echo")]);
    assert_has(&died, "The MCP server `s`");
    assert_has(&died, "out of cheese");
    assert_eq!(revived, "echo says hi");
    assert_eq!([logged(&caller, "started"), logged(&caller, "call die")], [2, 1]);
}

#[test]
fn a_call_that_hangs_times_out_and_is_cancelled() {
    let caller = connected(STDIO, "tool_call_timeout: 5");
    caller.expect([(call("s__hang"), "The MCP server `s` did not answer"), (call("s__echo"), "echo says hi")]);
    assert_eq!(caller.outcomes(), ["timeout", "success"]);
    assert_eq!(logged(&caller, "notifications/cancelled"), 1);
}

#[test]
fn after_a_crash_only_a_call_marked_safe_runs_again() {
    for (tool, line, calls, told) in
        [("s__peek", "call peek", 2, "peek says hi"), ("s__hang", "call hang", 1, "unknown_outcome")]
    {
        let caller = connected(STDIO, "");
        let mut running = caller.prepare([call(tool)]).spawn();
        wait_until("the call arrives", || logged(&caller, line) == 1);
        running.kill();
        caller.omni(&["resume", "last"]).exits(0);
        assert_has(caller.server.last().result(), told);
        assert_eq!(logged(&caller, line), calls);
    }
}

#[test]
fn an_http_server_gets_its_headers_and_nobody_else_does() {
    let elsewhere = Server::start(|_| Reply::status(500, ""));
    let target = elsewhere.origin.clone();
    let mcp = Server::start(move |_| Reply::status(307, "").header("location", &target));
    let server =
        format!("{{url: '{}/mcp?key=${{TOKEN}}', headers: {{Authorization: 'Bearer ${{TOKEN}}'}}}}", mcp.origin);
    let caller = connected(&server, "");
    let output = caller.prepare([]).env("TOKEN", "hunter2-hunter2").run().exits(0).says("`s` could not start");
    assert_eq!(mcp.last().header("authorization"), Some("Bearer hunter2-hunter2"));
    assert_eq!(elsewhere.count(), 0);
    assert_lacks(output.stderr + &caller.server.last().system(), "hunter2");
}

#[test]
fn a_server_works_in_its_agents_worktree() {
    let caller = connected(STDIO, "tools: []");
    caller.git_init();
    caller.prepare([call("s__echo")]).args(["--worktree", "w"]).run().exits(0);
    assert_has(caller.read("../work-w/log"), "call echo");
    assert!(!caller.exists("log"));
}

//! Signals, timeouts and outages leave a family that can go on.

use super::held_workers;
use crate::support::*;

/// Resumes [`held_workers`], and asserts that only the requests that were in flight were made again.
#[track_caller]
fn assert_goes_on(gate: &Gate, server: &Server, project: &Project) {
    assert_eq!(project.trace("last").family.column("status"), ["interrupted"; 3]);
    let before = server.count();
    gate.open();

    let output = project.omni(&["resume", "last", "--json"]).exits(0);
    assert_eq!(output.json()["children"], json!({"total": 2, "failed": 0}));
    assert_eq!(server.requests()[before..].iter().map(Request::step).collect::<Vec<_>>(), [1, 1, 1]);
    assert_eq!([project.read("w0.md"), project.read("w1.md")], ["once"; 2]);
}

#[test]
fn a_signal_stops_cleanly_and_names_the_command_that_continues() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (gate, server, project) = held_workers(2);
        let mut run = project.command(&["run", "--json", "Go"]).spawn();
        gate.wait_for(2);
        run.signal(signal);

        assert_eq!(run.wait().exits(130).says("omni resume").json()["status"], "interrupted");
        assert_goes_on(&gate, &server, &project);
    }
}

#[test]
fn a_killed_run_shows_as_interrupted_and_goes_on() {
    let (gate, server, project) = held_workers(2);
    let mut run = project.command(&["run", "Go"]).spawn();
    gate.wait_for(2);
    assert_eq!(project.status("last")["status"], "working");
    run.kill();
    assert_goes_on(&gate, &server, &project);
}

#[test]
fn a_timeout_exits_5_and_does_not_bind_the_resume() {
    let (gate, server, project) = held_workers(2);
    let report = project.omni(&["run", "--json", "--timeout", "3s", "Go"]).exits(5).says("omni resume").json();
    assert_eq!([&report["status"], &report["termination_reason"]], ["interrupted", "timeout"]);
    assert_goes_on(&gate, &server, &project);
}

#[test]
fn an_outage_interrupts_the_family_instead_of_failing_its_workers() {
    let (recovered, seen) = Gate::pair();
    let server = Server::spawning(workers(2), move |name, request| match request.step() {
        1 if !seen.is_open() => Reply::error(503, "down for repairs").header("retry-after", "0"),
        _ => diligent(name, request),
    });
    let project = Project::new(&server, &planner("model_config: {max_retries: 1}"));

    let report = project.run("Go").exits(1).says("down for repairs").says("omni resume").json();
    assert_eq!([&report["status"], &report["termination_reason"]], ["interrupted", "provider_error"]);
    recovered.open();
    assert_eq!(project.omni(&["resume", "last", "--json"]).exits(0).spawned()["successful"], 2);
}

/// Its tool notes its pid in `pids`, and hangs the first time.
fn slow_tool(repeatable: bool, keys: &str) -> (Server, Project) {
    let server = Server::start(|request| Reply::call("slow", json!({})).then_echo(request));
    let command = "[sh, -c, 'echo $$ >> pids; [ $(wc -l < pids) -gt 1 ] || exec sleep 300; echo finished']";
    let team = format!(
        "tools: {{slow: {{description: Slow., parameters: {{}}, command: {command}, repeatable: {repeatable}}}}}\n\
         agents: {{solo: {{system_instruction: Go., tools: [slow], {keys}}}}}"
    );
    let project = Project::new(&server, &team);
    project.write("pids", "");
    (server, project)
}

fn wait_for_tool(project: &Project) -> u32 {
    wait_until("the tool starts", || project.read("pids").ends_with('\n'));
    project.read("pids").trim().parse().unwrap()
}

#[test]
fn a_call_in_flight_runs_again_only_if_it_is_repeatable() {
    for (repeatable, told, runs) in [(true, "finished", 2), (false, "unknown_outcome", 1)] {
        let (_server, project) = slow_tool(repeatable, "");
        let mut run = project.command(&["run", "Go"]).spawn();
        let tool = wait_for_tool(&project);
        run.kill();
        wait_until("the tool dies with omni", || !is_alive(tool));

        assert_has(project.omni(&["resume", "last"]).exits(0).stdout, told);
        assert_eq!(project.read("pids").lines().count(), runs);
    }
}

#[test]
fn the_timeout_of_one_call_is_final() {
    let (_server, project) = slow_tool(true, "tool_call_timeout: 2");
    project.omni(&["run", "--budget", "model_calls=1", "Go"]).exits(4);
    assert_has(project.omni(&["resume", "last", "--budget", "model_calls=2"]).exits(0).stdout, "tool_call_timeout");
    assert_eq!(project.read("pids").lines().count(), 1);
}

#[test]
fn the_first_ctrl_c_lets_a_command_finish() {
    let (_server, project) = slow_tool(false, "");
    let mut terminal = project.command(&["run", "Go"]).terminal(24, 100);
    let tool = wait_for_tool(&project);

    terminal.press("\x03");
    terminal.wait_for("Ctrl-C again");
    signal(tool, Signal::TERM);
    terminal.wait().exits(130).says("omni resume");
    assert_eq!(project.trace("last").calls()[0]["outcome"], "error", "its own end was recorded");
}

#[test]
fn the_second_ctrl_c_stops_at_once_and_restores_the_terminal() {
    let (_server, project) = slow_tool(false, "");
    let mut terminal = project.command(&["run", "Go"]).terminal(24, 100);
    let tool = wait_for_tool(&project);

    terminal.press("\x03");
    terminal.wait_for("Ctrl-C again");
    terminal.press("\x03");
    terminal.wait().exits(130);
    assert!(terminal.is_cooked() && !terminal.cells().hide_cursor());
    wait_until("the tool dies with omni", || !is_alive(tool));
    assert_has(project.omni(&["resume", "last"]).exits(0).stdout, "unknown_outcome");
}

#[test]
fn resuming_a_finished_run_repeats_its_result_for_free() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    project.run("Go").exits(0);
    assert_eq!(project.omni(&["resume", "last"]).exits(0).stdout, "Done\n");
    assert_eq!(server.count(), 1);
}

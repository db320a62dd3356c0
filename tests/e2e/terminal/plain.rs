use std::fs::File;

use super::{LEAD, team_of};
use crate::support::*;

fn two_workers() -> (Project, Server) {
    let gate = Gate::new();
    gate.open();
    let server = team_of(["a", "b"], &gate);
    (Project::new(&server, LEAD), server)
}

#[test]
fn without_a_terminal_progress_is_plain_lines() {
    let (project, _server) = two_workers();
    let output = project.omni(&["run", "Go"]).exits(0);
    assert_eq!(output.stdout, "All done.\n");
    for line in ["[lead] step 1: spawn_subagents a, b", "[a] step 1: write_file a.md", "[b] succeeded: 2 steps"] {
        assert_has(&output.stderr, line);
    }
    assert!(!output.stderr.contains(['\x1b', '\r']), "{:?}", output.stderr);
    let run = project.status("last");
    let closing = format!(
        "✔ succeeded  run {}  2 children  2 files changed, no commands run  660 tok",
        &run["run_id"].text()[..8]
    );
    assert!(output.stderr.lines().last().unwrap().starts_with(&closing), "{}", output.stderr);
}

#[test]
fn waiting_for_a_run_says_what_it_already_asks() {
    let server = Server::steps([Reply::call("ls", json!({}))]);
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.read}}]}}\n{LEAD}"));
    let running = project.command(&["run", "Go"]).terminal(24, 80);
    running.wait_for("decide later");
    project.command(&["wait", "last"]).spawn().wait_for_stderr("[lead] asks to");
}

#[test]
fn a_dumb_terminal_gets_plain_lines_too() {
    let (project, _server) = two_workers();
    let mut terminal = project.command(&["run", "Go"]).env("TERM", "dumb").terminal(24, 80);
    terminal.wait().exits(0).says("[a] step 1");
    assert_lacks(terminal.raw(), "\x1b");
}

#[test]
fn quiet_prints_only_the_answer() {
    let (project, _server) = two_workers();
    let output = project.omni(&["run", "-q", "Go"]).exits(0);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("All done.\n", ""));
}

#[test]
fn events_are_those_of_the_trace_and_then_the_report() {
    let (project, _server) = two_workers();
    let mut lines = project.omni(&["run", "--events", "Go"]).exits(0).json_lines();
    assert_eq!(lines.pop().unwrap()["response"], "All done.");
    for run in project.trace("last").family.items() {
        let live: Vec<&Value> = lines.iter().filter(|event| event["run_id"] == run["run_id"]).collect();
        assert_eq!(live, Vec::from_iter(run["events"].items()));
    }
}

#[test]
fn events_come_while_they_happen() {
    let server = Server::steps([Reply::hang()]);
    let project = Project::new(&server, LEAD);
    let running = project.command(&["run", "--events", "Go"]).spawn();
    wait_until("the request is told", || running.stdout().contains("model_request"));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let (project, _server) = two_workers();
    let (_, closed) = std::io::pipe().unwrap();
    assert_lacks(project.command(&["run", "--events", "Go"]).stdout(closed).run().exits(0).stderr, "error");
    if let Ok(full) = File::options().write(true).open("/dev/full") {
        project.command(&["trace"]).stdout(full).run().exits(1).says("cannot write to stdout");
    }
}

#[test]
fn a_paused_run_ends_with_a_command_that_continues_it() {
    let server = Server::steps([Reply::call("ls", json!({})), Reply::text("Done.")]);
    for (limit, code) in [("policy: {ask: [{capability: '*'}]}", 3), ("budget: {model_calls: 1}", 4)] {
        let project = Project::new(&server, &format!("{limit}\n{LEAD}"));
        let stderr = project.omni(&["run", "Go"]).exits(code).stderr;
        let (_, command) = stderr.lines().last().unwrap().split_once("omni ").unwrap();
        assert_eq!(project.omni(&Vec::from_iter(command.split(' '))).exits(0).stdout, "Done.\n");
    }
}

#[test]
fn events_come_in_the_traces_order_when_many_children_end_at_once() {
    let server = Server::start(|_| Reply::text("Done."));
    let project = Project::new(&server, SOLO);
    let items = (0..300).map(|item| item.to_string());
    let lines = project.command(&["map", "--events", "-j", "300", "Item {}"]).args(items).run().exits(0).json_lines();
    let root = project.trace("last").family[0].take();
    let live = lines.iter().filter(|line| line["run_id"] == root["run_id"] && line["type"].is_string());
    assert!(live.eq(root["events"].items()));
}

//! A run pauses for a person, who decides from somewhere else.

use std::time::Duration;

use super::{ASK_TO_DELETE, cautious, delete};
use crate::support::*;

fn deleting() -> Server {
    Server::start(|request| delete("a.txt").then_echo(request))
}

/// Each worker writes its file, and then wants to delete `NAME.txt`.
fn tidy(name: &str, request: &Request) -> Reply {
    match request.step() {
        1 => delete(&format!("{name}.txt")),
        _ => diligent(name, request),
    }
}

fn tidy_project(server: &Server, keys: &str) -> Project {
    let project = Project::new(server, &(planner(keys) + ASK_TO_DELETE));
    ["w0.txt", "w1.txt", "w2.txt"].into_iter().for_each(|path| project.write(path, ""));
    project
}

fn approval_of<'a>(report: &'a Value, worker: &str) -> &'a str {
    let asks = |approval: &&Value| approval["agent_id"] == format!("subagent_{worker}");
    report["approvals"].items().iter().find(asks).unwrap()["approval_id"].text()
}

#[test]
fn a_childs_ask_pauses_the_lead_after_all_else_has_gone_on() {
    let server = Server::spawning(workers(2), |name, request| match name {
        "w0" => tidy(name, request),
        _ => diligent(name, request).delayed(Duration::from_millis(200)),
    });
    let project = tidy_project(&server, "");
    let paused = project.run("Go").exits(3).says("omni approve").json();

    let trace = project.trace("last");
    assert_eq!(trace.family.column("status"), ["awaiting_approval", "awaiting_approval", "succeeded"]);
    assert_eq!(trace.calls()[0]["outcome"], "awaiting_approval");
    let id = approval_of(&paused, "w0");
    let expected = json!({
        "approval_id": id, "capability": "workspace.files.delete", "tool_name": "delete_file",
        "arguments": {"path": "w0.txt"}, "agent_id": "subagent_w0", "delegated_run_id": trace.family[1]["run_id"],
        "root_run_id": paused["run_id"], "label": "w0",
    });
    assert_eq!(paused["approvals"], json!([expected]));
    assert_eq!(project.omni(&["approvals", "--json"]).exits(0).json().column("approval_id"), [id]);
    assert_has(project.omni(&["approvals"]).exits(0).stdout, "w0.txt");

    project.omni(&["approve", &id[..8]]).exits(0);
    assert!(project.exists("w0.txt"), "approving alone runs nothing");
    assert_eq!(project.omni(&["approvals", "--json"]).exits(0).json(), json!([]));
    let resumed = project.omni(&["resume", "last", "--json"]).exits(0);
    assert_eq!(resumed.spawned()["results"][0]["run_id"], trace.family[1]["run_id"]);
    assert_eq!((project.exists("w0.txt"), server.count()), (false, 7));
}

#[test]
fn of_three_asks_only_the_approved_one_runs_and_the_undecided_one_waits() {
    let server = Server::spawning(workers(3), tidy);
    let project = tidy_project(&server, "");
    let paused = project.run("Go").exits(3).json();

    project.omni(&["approve", approval_of(&paused, "w2")]).exits(0);
    project.omni(&["deny", approval_of(&paused, "w0"), "--note", "we need that one"]).exits(0);
    let still = project.omni(&["resume", "last", "--json"]).exits(3).json();

    assert_eq!(still["approvals"].column("approval_id"), [approval_of(&paused, "w1")]);
    assert_eq!(["w0.txt", "w1.txt", "w2.txt"].map(|path| project.exists(path)), [true, true, false]);
    assert_has(server.requests_by("w0").pop().unwrap().result(), "we need that one");
}

#[test]
fn a_run_id_decides_all_that_the_run_waits_on() {
    let server = Server::spawning(workers(3), tidy);
    let project = tidy_project(&server, "");
    let paused = project.run("Go").exits(3).json();

    project.omni(&["deny", paused["approvals"][0]["delegated_run_id"].text()]).exits(0);
    assert_eq!(project.status("last")["approvals"].items().len(), 2);
    project.omni(&["approve", paused["run_id"].text(), "--resume"]).exits(0);
    assert_eq!(["w0.txt", "w1.txt", "w2.txt"].into_iter().filter(|path| project.exists(path)).count(), 1);
}

#[test]
fn an_approval_is_used_once_and_a_decision_is_final() {
    let server = Server::steps([delete("a.txt"), Reply::write("a.txt", "again"), delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    let first = project.run("Go").exits(3).json()["approvals"][0]["approval_id"].take();

    let second = project.omni(&["approve", first.text(), "--resume", "--json"]).exits(3).json();
    assert_ne!(second["approvals"][0]["approval_id"], first);
    assert_ne!(project.omni(&["deny", first.text()]).says("already").code, 0);
    project.omni(&["resume", "last"]).exits(3);
    assert_eq!(project.read("a.txt"), "again");
}

#[test]
fn a_person_can_change_the_arguments_but_not_past_a_deny_rule() {
    let server = deleting();
    let policy =
        "policy: {ask: [{capability: '*.delete'}], deny: [{capability: '*.delete', target: {path: keep.txt}}]}";
    let project = Project::new(&server, &format!("{policy}\n{SOLO}"));
    ["a.txt", "b.txt", "keep.txt"].into_iter().for_each(|path| project.write(path, ""));

    for path in ["b.txt", "keep.txt"] {
        project.run("Go").exits(3);
        project.omni(&["approve", "last", "--arguments", "[1]"]).exits(2);
        project.omni(&["approve", "last", "--resume", "--arguments", &json!({"path": path}).to_string()]).exits(0);
    }
    assert_eq!(["a.txt", "b.txt", "keep.txt"].map(|path| project.exists(path)), [true, false, true]);
}

#[test]
fn everything_that_names_a_changed_call_names_what_ran() {
    let server = deleting();
    let project = cautious(&server);
    project.write("agents.yaml", project.read("agents.yaml") + "\nhooks: {after_tool: [sh, -c, 'cat > ../hook.json']}");
    project.omni(&["trust"]).exits(0);
    ["a.txt", "b.txt"].into_iter().for_each(|path| project.write(path, ""));
    let asked = json!({"path": "a.txt"});
    let ran = json!({"path": "b.txt"});
    project.run("Go").exits(3);
    let resumed = project.omni(&["approve", "last", "--resume", "--arguments", &ran.to_string()]).exits(0);
    assert_has(&resumed.stderr, "step 1: delete_file b.txt");
    assert_lacks(&resumed.stderr, "a.txt");

    let trace = project.trace("last");
    assert_eq!((&trace.calls()[0]["arguments"], &trace.calls()[0]["replaced_arguments"]), (&ran, &asked));
    let event = trace.family[0]["events"].items().iter().find(|event| event["type"] == "tool_call").unwrap();
    assert_eq!(event["arguments"], ran);
    assert_has(project.omni(&["trace", "--steps"]).exits(0).stdout, "✔ delete_file b.txt");
    assert_eq!(serde_json::from_str::<Value>(&project.read("../hook.json")).unwrap()["arguments"], ran);
}

#[test]
fn the_approvals_flag_decides_without_a_person() {
    let server = deleting();
    let project = cautious(&server);
    for (mode, outcome, kept) in [("deny", "denied", true), ("approve", "success", false)] {
        project.omni(&["run", "--approvals", mode, "Go"]).exits(0);
        assert_eq!((project.trace("last").calls()[0]["outcome"].text(), project.exists("a.txt")), (outcome, kept));
    }
}

#[test]
fn a_live_run_is_decided_from_another_shell_and_no_clock_runs_meanwhile() {
    let server = Server::start(|request| match request.is("You lead") {
        true => Reply::call("delegate_helper", json!({"query": "Tidy"})).then_echo(request),
        false => delete("a.txt").then_echo(request),
    });
    let team = "agents:
        lead: {system_instruction: You lead., sub_agents: [helper], tool_call_timeout: 2}
        helper: {system_instruction: You help., tool_call_timeout: 2}";
    let project = Project::new(&server, &format!("{ASK_TO_DELETE}{team}"));
    project.write("a.txt", "");
    let mut terminal = project.command(&["run", "--timeout", "3", "Go"]).terminal(30, 100);

    terminal.wait_for("[y]");
    // Outlasting the limits is the point.
    std::thread::sleep(Duration::from_millis(3200));
    assert_eq!(project.status("last")["status"], "awaiting_approval");
    project.omni(&["approve", "last", "--approver", "bob"]).exits(0);

    terminal.wait().exits(0);
    assert!(!project.exists("a.txt"));
    assert_eq!(project.trace("last").calls()[0]["outcome"], "success");
}

#[test]
fn a_decision_made_while_siblings_work_spares_the_pause() {
    let (sibling, held) = Gate::pair();
    let server = Server::spawning(workers(2), move |name, request| match name {
        "w0" => tidy(name, request),
        _ => diligent(name, request).after(&held),
    });
    let project = tidy_project(&server, "");
    let mut run = project.command(&["run", "Go"]).spawn();

    sibling.wait_for(1);
    wait_until("w0 asks", || project.status("last")["status"] == "awaiting_approval");
    let mut approver = project.command(&["approve", "last", "--resume"]).spawn();
    wait_until("w0 goes on", || !project.exists("w0.txt"));
    sibling.open();
    // The run has a driver already, so `--resume` follows it.
    assert_eq!(approver.wait().exits(0).stdout, run.wait().exits(0).stdout);
}

#[test]
fn always_in_a_worker_covers_its_siblings_but_not_the_lead() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(name), 0) => diligent(&name, request).and_call("stamp", json!({})),
        (None, 0) => Reply::spawn(workers(3)),
        (None, 1) => Reply::call("stamp", json!({})),
        _ => Reply::text("Done"),
    });
    let team = planner("tools: [files, stamp]")
        + "policy: {ask: [{capability: tool.local.call}]}\n"
        + "tools: {stamp: {description: Stamps., parameters: {}, command: [sh, -c, 'echo x >> stamps']}}";
    let project = Project::new(&server, &team);
    let mut terminal = project.command(&["run", "Go"]).terminal(40, 100);

    terminal.wait_for("[a]");
    terminal.press("a");
    wait_until("the lead asks", || project.status("last")["approvals"].column("agent_id") == ["planner"]);
    assert_eq!(project.read("stamps"), "x\nx\nx\n");
    project.omni(&["deny", "last"]).exits(0);
    terminal.wait().exits(0);
    assert_eq!(project.read("stamps"), "x\nx\nx\n");
}

#[test]
fn a_resumed_run_keeps_its_team_but_obeys_rules_added_since() {
    let server = Server::steps([delete("a.txt"), Reply::write("b.txt", ""), Reply::text("Done")]);
    let mut project = cautious(&server);
    project.run("Go").exits(3);
    project.omni(&["approve", "last"]).exits(0);

    let stricter = "policy: {deny: [{capability: workspace.files.delete}], ask: [{capability: workspace.files.write}]}";
    project.set_team(&server, &format!("{stricter}\nagents: {{solo: {{system_instruction: Changed.}}}}"));
    let report = project.omni(&["resume", "last", "--json"]).exits(3).json();

    assert!(project.exists("a.txt"));
    assert_eq!(report["approvals"].column("tool_name"), ["write_file"]);
    assert_has(server.last().system(), "You work alone.");
}

#[test]
fn an_approval_whose_diff_has_changed_is_asked_again() {
    let edit = |path| ("edit_file", json!({"path": path, "old_str": "one", "new_str": "ONE", "replace_all": true}));
    let server = Server::steps([Reply::calls([edit("a.txt"), edit("b.txt")]), Reply::text("Done")]);
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.write}}]}}\n{SOLO}"));
    ["a.txt", "b.txt"].iter().for_each(|file| project.write(file, "one\n"));
    project.run("Go").exits(3);
    project.write("a.txt", "one\nmy paragraph\n");
    project.omni(&["approve", "last", "--resume"]).exits(3);
    assert_eq!(project.read("a.txt"), "ONE\nmy paragraph\n");

    project.write("b.txt", "one\nmy own one\n");
    project.omni(&["approve", "last", "--resume"]).exits(3);
    assert_eq!(project.read("b.txt"), "one\nmy own one\n");
    let asked = project.omni(&["approvals"]).stdout;
    assert!(asked.contains("files have changed") && asked.contains("-my own one"), "{asked}");
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!((project.read("b.txt").as_str(), server.count()), ("ONE\nmy own ONE\n", 2));
}

#[test]
fn arguments_that_the_tool_would_refuse_do_not_spend_an_approval() {
    let server = Server::steps([delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.write("b.txt", "b");
    project.run("Go").exits(3);
    project.omni(&["approve", "last", "--arguments", r#"{"pth": "b.txt"}"#]).exits(2).says("path");
    project.omni(&["approve", "last", "--arguments", r#"{"path": "b.txt", "force": true}"#]).exits(2).says("force");
    project.omni(&["approve", "last", "--resume", "--arguments", r#"{"path": "b.txt"}"#]).exits(0);
    assert_has(project.omni(&["trace", "--steps"]).stdout, "delete_file b.txt");
}

#[test]
fn an_approved_edit_that_can_only_fail_is_not_asked_about_again() {
    let edit = Reply::call("edit_file", json!({"path": "a.txt", "old_str": "one", "new_str": "ONE"}));
    let server = Server::steps([edit, Reply::text("Done")]);
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.write}}]}}\n{SOLO}"));
    project.write("a.txt", "one");
    project.run("Go").exits(3);
    project.write("a.txt", "two");
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(project.trace("last").calls()[0]["outcome"], "error");
}

#[test]
fn an_approval_to_delete_a_binary_file_covers_only_those_contents() {
    let server = Server::steps([delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.write("a.txt", "\0old");
    project.run("Go").exits(3);
    project.write("a.txt", "\0mine");
    project.omni(&["approve", "last", "--resume"]).exits(3);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert!(!project.exists("a.txt"));
}

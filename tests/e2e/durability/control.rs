//! Following and directing a run from another process.

use super::{cautious, delete, held_workers};
use crate::support::*;

fn detach(project: &Project, task: &str) -> String {
    // As `$(omni run --detach)` does, this reads both pipes to their end, which the run must not hold open.
    let mut command = project.command(&["run", "--detach", task]).inner;
    let output = command.stdin(std::process::Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

#[test]
fn a_detached_run_goes_on_and_wait_follows_it_to_its_end() {
    let (gate, _server, project) = held_workers(2);
    let id = detach(&project, "Go");
    assert_eq!(project.status(&id)["run_id"], id);
    gate.wait_for(2);
    assert_eq!(project.status(&id)["status"], "working");

    let mut terminal = project.command(&["wait", &id]).terminal(30, 100);
    assert_has(terminal.wait_for("w1"), "planner");
    let mut plain = project.command(&["wait", &id]).spawn();
    gate.open();
    terminal.wait().exits(0);
    assert_eq!(plain.wait().exits(0).stdout.trim_end(), project.status(&id)["response"]);
}

#[test]
fn detach_passes_on_piped_text_and_still_reports_bad_usage() {
    let server = Server::start(|request| Reply::text(request.task()));
    let project = Project::new(&server, SOLO);
    project.omni(&["run", "--detach", "--agent", "nobody", "Go"]).exits(2).says("nobody");

    let id = project.command(&["run", "--detach"]).stdin("From a pipe").run().exits(0).stdout;
    assert_eq!(project.omni(&["wait", id.trim_end()]).exits(0).stdout, "From a pipe\n");
}

#[test]
fn a_detached_run_obeys_its_flags() {
    let server = Server::steps([delete("a.txt"), Reply::hang()]);
    let project = cautious(&server);
    project.omni(&["run", "--detach", "--approvals", "approve", "--timeout", "3", "Go"]).exits(0);
    project.omni(&["wait", "last"]).exits(5);
    assert!(!project.exists("a.txt"));
}

#[test]
fn wait_takes_several_runs_and_exits_as_run_does() {
    let server = Server::start(|request| match request.task().as_str() {
        "fail" => Reply::error(404, "no such model"),
        "ask" => delete("a.txt"),
        _ => Reply::text("fine"),
    });
    let project = cautious(&server);
    let [good, failed, asking] = ["succeed", "fail", "ask"].map(|task| detach(&project, task));

    let reports = project.omni(&["wait", "--json", &good, &failed]).exits(1).json();
    assert_eq!(reports.column("status"), ["succeeded", "failed"]);
    assert_eq!(project.omni(&["wait", "--json", &good]).exits(0).json().column("run_id"), [good]);
    project.omni(&["wait", &asking]).exits(3).says("omni approve");
    project.omni(&["status", &failed]).exits(0);
}

#[test]
fn wait_returns_when_the_driver_dies_and_ctrl_c_on_wait_leaves_the_run_alone() {
    let (gate, _server, project) = held_workers(1);
    let mut run = project.command(&["run", "Go"]).spawn();
    gate.wait_for(1);

    let mut impatient = project.command(&["wait", "last"]).terminal(24, 100);
    impatient.wait_for("w0");
    impatient.press("\x03");
    impatient.wait().exits(130);
    assert_eq!(project.status("last")["status"], "working");

    let mut patient = project.command(&["wait", "last", "--json"]).spawn();
    run.kill();
    assert_eq!(patient.wait().exits(130).json()[0]["status"], "interrupted");
}

#[test]
fn cancel_flows_down_and_is_safe_to_repeat() {
    let (gate, server, project) = held_workers(2);
    let mut run = project.command(&["run", "--json", "Go"]).spawn();
    gate.wait_for(2);

    project.omni(&["cancel", "last"]).exits(0);
    assert_eq!(run.wait().exits(1).json()["status"], "cancelled");
    project.omni(&["cancel", "last"]).exits(0);
    project.omni(&["resume", "last"]).exits(1);
    assert_eq!(project.trace("last").family.column("status"), ["cancelled"; 3]);
    assert_eq!(server.count(), 5);
}

#[test]
fn cancelling_a_child_leaves_its_siblings_working() {
    let (gate, _server, project) = held_workers(2);
    let mut run = project.command(&["run", "--json", "Go"]).spawn();
    gate.wait_for(2);

    project.omni(&["cancel", project.trace("last").agent("subagent_w0")["run_id"].text()]).exits(0);
    wait_until("its request is dropped", || gate.waiting() == 1);
    gate.open();
    let result = run.wait().exits(0).spawned();
    assert_has(result["results"][0]["error"].text(), "cancelled");
    assert_eq!(result["results"][1]["status"], "success");
}

#[test]
fn a_run_that_nobody_drives_can_be_cancelled() {
    let (gate, server, project) = held_workers(2);
    let mut run = project.command(&["run", "Go"]).spawn();
    gate.wait_for(2);
    run.kill();

    project.omni(&["cancel", "last"]).exits(0);
    assert_eq!(project.trace("last").family.column("status"), ["cancelled"; 3]);
    assert_eq!(server.count(), 5);
}

#[test]
fn cancelling_a_paused_run_withdraws_its_asks() {
    let server = Server::steps([delete("a.txt")]);
    let project = cautious(&server);
    let approval = project.run("Go").exits(3).json()["approvals"][0]["approval_id"].take();

    project.omni(&["cancel", "last"]).exits(0);
    assert_eq!(project.omni(&["approvals", "--json"]).exits(0).json(), json!([]));
    assert_ne!(project.omni(&["approve", approval.text(), "--resume"]).code, 0);
    assert!(project.exists("a.txt"));
}

#[test]
fn steering_a_run_that_is_about_to_answer_gives_it_another_step() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.step() {
        0 => Reply::text("Hello").after(&held),
        _ => Reply::text(format!("Heard: {}", request.last())),
    });
    let project = Project::new(&server, SOLO);
    let mut run = project.command(&["run", "Go"]).spawn();
    gate.wait_for(1);

    project.omni(&["steer", "last", "In French"]).exits(0);
    gate.open();
    assert_eq!(run.wait().exits(0).stdout, "Heard: In French\n");
    assert_ne!(project.omni(&["steer", "last", "Too late"]).says("--chat").code, 0);
}

#[test]
fn steering_a_paused_run_follows_the_results_that_it_waits_for() {
    let server = Server::steps([delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.run("Go").exits(3);

    project.omni(&["steer", "last", "Be brief"]).exits(0);
    assert_eq!(project.status("last")["status"], "awaiting_approval");
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(server.last().said_by("user"), ["Go", "Be brief"]);
    assert_eq!(server.last().last(), "Be brief");
}

#[test]
fn a_new_attempt_keeps_what_the_last_was_told() {
    let server = Server::start(|request| match request.step() {
        _ if request.task().contains("earlier attempt") => Reply::text("Done"),
        0 => delete("a.txt"),
        _ => Reply::error(400, "no"),
    });
    let project = cautious(&server);
    project.omni(&["run", "--attempts", "2", "--backoff", "0,0", "Go"]).exits(3);
    project.omni(&["steer", "last", "Spare prod.db"]).exits(0);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(server.last().step(), 0);
    assert_has(server.last().task(), "Spare prod.db");
}

#[test]
fn a_chat_delivers_what_a_cancelled_run_did_not_read() {
    let server = Server::steps([delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.run("Go").exits(3);
    project.omni(&["steer", "last", "Be brief"]).exits(0);
    project.omni(&["cancel", "last"]).exits(0);
    project.omni(&["run", "--continue", "Again"]).exits(0);
    assert_eq!(server.last().said_by("user").join("\n"), "Go\nBe brief\nAgain");
}

#[test]
fn events_are_printed_while_they_happen_and_the_report_comes_last() {
    let (gate, _server, project) = held_workers(1);
    let mut run = project.command(&["run", "--events", "Go"]).spawn();
    wait_until("the spawn is printed", || run.stdout().contains("subagent_spawn"));
    gate.open();

    let mut lines = run.wait().exits(0).json_lines();
    assert_eq!(lines.pop().unwrap(), project.status("last"));
    let traced: Vec<Value> =
        project.trace("last").family.items().iter().flat_map(|run| run["events"].items().to_vec()).collect();
    assert_eq!(lines.len(), traced.len());
    traced.iter().for_each(|event| assert!(lines.contains(event), "{event} was not printed"));
}

#[test]
fn the_time_of_a_working_run_goes_on_between_its_events() {
    let server = Server::steps([Reply::hang()]);
    let project = Project::new(&server, SOLO);
    let _run = project.command(&["run", "Go"]).spawn();
    wait_until("the model is asked", || server.count() == 1);
    let times = || [&project.status("last"), &project.trace("last").family[0]].map(|run| run["duration_ms"].as_u64());
    let first = times();
    wait_until("both times grow", || times().iter().zip(&first).all(|(now, first)| now > first));
}

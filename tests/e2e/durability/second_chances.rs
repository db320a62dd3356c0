//! Runs that go on after they seemed to be over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// A switch that starts off, and a copy of it for a server's script.
fn switch() -> (Arc<AtomicBool>, Arc<AtomicBool>) {
    let switch = Arc::new(AtomicBool::new(false));
    (switch.clone(), switch)
}

#[test]
fn a_key_that_is_refused_after_progress_loses_nothing() {
    let (mended, is_mended) = switch();
    let server = Server::start(move |request| match request.step() {
        0 => Reply::write("a.txt", "once"),
        _ if is_mended.load(Ordering::SeqCst) => Reply::text("done"),
        _ => Reply::error(401, "expired"),
    });
    let project = Project::new(&server, SOLO);
    assert_eq!(project.run("Write.").exits(1).json()["status"], "interrupted");
    mended.store(true, Ordering::SeqCst);
    assert_eq!(project.omni(&["resume", "last"]).exits(0).stdout, "done\n");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_limit_set_on_one_resume_of_a_map_holds_on_the_next() {
    let server = Server::start(|request| match request.task().as_str() {
        task if task.starts_with("bad") => Reply::error(400, "no"),
        _ => Reply::text("fine").usage(1000, 1000),
    });
    let project = Project::new(&server, SOLO);
    project.omni(&["map", "{}", "good", "bad", "--budget", "model_calls=0"]).exits(4);
    project.omni(&["resume", "last", "--budget", "model_calls=5"]).exits(1);
    project.omni(&["resume", "last"]).exits(1);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_cancelled_item_runs_again_on_the_first_resume() {
    let (mended, is_mended) = switch();
    let server =
        Server::start(move |_| if is_mended.load(Ordering::SeqCst) { Reply::text("done") } else { Reply::hang() });
    let project = Project::new(&server, SOLO);
    let mut map = project.command(&["map", "{}", "only"]).spawn();
    wait_until("the item has asked", || server.requests().len() == 1);
    project.omni(&["cancel", project.status("last")["ledger"][0]["run_id"].as_str().unwrap()]).exits(0);
    map.wait().exits(1);
    mended.store(true, Ordering::SeqCst);
    assert_eq!(project.omni(&["resume", "last", "--json"]).exits(0).json()["ledger"][0]["result"], "done");
}

#[test]
fn a_resumed_script_can_cancel_a_child_that_it_does_not_start_again() {
    let server = Server::start(|_| Reply::call("delete_file", json!({"path": "a.txt"})));
    let project = Project::new(&server, "agents: {lead: {governance_config: {profile: interactive-dev}}}");
    project.write("a.txt", "kept");
    let script = "
        #!/bin/sh
        if [ -e ../id ]; then exec omni cancel $(cat ../id); fi
        omni run --detach --no-stdin Delete. > ../id
        omni wait $(cat ../id)";
    project.script("flow.sh", script);
    project.omni(&["program", "flow.sh"]).exits(3);
    project.omni(&["resume", "last"]).exits(0);
    assert_eq!(project.status(project.read("../id").trim())["status"], "cancelled");
}

#[test]
fn a_chat_that_began_in_a_worktree_goes_on_there() {
    let server = Server::start(|request| match request.last().as_str() {
        name @ ("one" | "two") => Reply::write(name, "text"),
        _ => Reply::text("done"),
    });
    let project = Project::new(&server, SOLO);
    project.git_init();
    project.omni(&["run", "--worktree", "fix", "one"]).exits(0);
    project.omni(&["run", "--continue", "two"]).exits(0);
    assert!(project.exists("../work-fix/two") && !project.exists("two"));
    assert_has(server.last().system(), "omni commits what you leave");
}

#[test]
fn approving_with_resume_can_be_repeated_after_the_resume_went_wrong() {
    let server = Server::start(|request| Reply::call("delete_file", json!({"path": "a.txt"})).then_echo(request));
    let project = Project::new(&server, "agents: {lead: {governance_config: {profile: interactive-dev}}}");
    project.write("a.txt", "old");
    let run = project.run("Delete.").exits(3).run_id();
    project.omni(&["approve", &run, "--resume", "-C", "missing"]).exits(2);
    project.omni(&["approve", &run, "--resume"]).exits(0);
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_state_folder_in_a_checkout_stays_out_of_git() {
    let server = Server::start(|_| Reply::text("done"));
    let project = Project::new(&server, SOLO);
    project.git_init();
    project.command(&["run", "Hello."]).env("OMNI_STATE_DIR", project.path(".omni")).run().exits(0);
    assert!(project.exists(".omni/journal.db"));
    assert_eq!(project.git(&["status", "--porcelain"]).trim(), "");
}

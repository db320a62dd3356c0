//! Undoing a command that had a file open when omni was killed.

use std::fs;
use std::time::Duration;

use super::*;
use crate::files::caller::*;

/// Kills omni once `script` has spoilt `draft` and while it still has it open. Gives the run's id.
fn killed_after(script: &str) -> (Caller, String) {
    let caller = Caller::with(COMMANDS);
    caller.write("sub/file", "");
    caller.git_init();
    caller.write("draft", "the only copy");
    let mut running = caller.prepare([sh(&format!("exec > draft; {script}; echo spoilt; sleep 300"))]).spawn();
    wait_until("the command has written", || caller.read("draft").ends_with("spoilt\n"));
    running.kill();
    let id = caller.omni(&["runs", "--json"]).exits(0).json()[0]["run_id"].text().to_owned();
    (caller, id)
}

#[test]
#[ignore = "needs bwrap"]
fn commands_that_look_in_the_wrong_place_do_not_cost_the_record() {
    let (caller, id) = killed_after("true");
    shell(&caller, "mkdir ../other; mv ../work ../moved; mkdir ../work");
    caller.omni(&["undo", &id, "-C", "../other"]).exits(1).says("draft (omni stopped");
    caller.omni(&["redo", &id, "-C", "../other"]).exits(0);
    caller.omni(&["merge", &id, "-C", "../other"]).exits(2);
    caller.omni(&["undo", &id]).exits(1);
    caller.omni(&["undo", &id, "-C", "../moved/sub"]).exits(2).says("another folder");
    caller.omni(&["resume", &id, "-C", "../moved/sub"]).exits(2).says("another folder");
    caller.omni(&["undo", &id, "-C", "../moved"]).exits(0);
    assert_eq!(caller.read("../moved/draft"), "the only copy");
}

#[test]
#[ignore = "needs bwrap"]
fn what_a_person_saves_after_the_kill_is_left_alone() {
    let (caller, id) = killed_after("true");
    std::thread::sleep(Duration::from_millis(1200));
    caller.write("draft", "person");
    caller.omni(&["undo", &id]).exits(1).says("draft (it changed after omni was stopped");
    assert_eq!(caller.read("draft"), "person");
    assert_has(caller.omni(&["diff", &id]).stdout, "-the only copy");
}

#[test]
#[ignore = "needs bwrap"]
fn a_file_that_the_command_wrote_to_for_a_long_time_is_still_its_work() {
    let (caller, id) = killed_after("for n in $(seq 20); do echo $n; sleep 0.1; done");
    caller.omni(&["undo", &id]).exits(0);
    assert_eq!(caller.read("draft"), "the only copy");
}

#[test]
#[ignore = "needs bwrap"]
fn without_the_write_ahead_log_diff_and_undo_say_that_steps_are_lost() {
    let asks = "governance_config: {policy: {ask: [{capability: workspace.files.delete}]}}";
    let caller = Caller::with(&format!("{COMMANDS}, {asks}"));
    ["asked", "lost"].iter().for_each(|path| caller.write(path, "old"));
    caller.prepare([delete("asked"), sh("rm lost; sleep 300")]).run().exits(3);
    caller.omni(&["approve", "last"]).exits(0);
    let mut running = caller.command(&["resume", "last"]).spawn();
    wait_until("the command has begun", || !caller.exists("lost"));
    running.kill();
    ["journal.db-wal", "journal.db-shm"].iter().for_each(|name| fs::remove_file(caller.state.join(name)).unwrap());
    for command in ["diff", "undo"] {
        assert_lacks(caller.omni(&[command, "last"]).exits(1).says("lost the latest steps").stderr, " no ");
    }
}

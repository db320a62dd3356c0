//! What the state folder costs, and what happens when part of it is damaged or lost.

use std::fs;

use super::{ASK_TO_DELETE, cautious, delete, journal};
use crate::files::caller::{Caller, edit};
use crate::support::*;

fn state_size(project: &Project) -> u64 {
    let files = ignore::WalkBuilder::new(&project.state).standard_filters(false).build();
    files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn the_store_grows_with_what_changed_and_a_prune_frees_what_no_run_needs() {
    let mut random = fastrand::Rng::with_seed(14);
    let mut noise = || std::iter::repeat_with(|| random.alphanumeric()).take(88).collect::<String>();
    let original: String = (0..10_000).map(|n| format!("line {n}: {}\n", noise())).collect();
    let caller = Caller::with(&format!("max_steps: 200, governance_config: {{{}}}", ASK_TO_DELETE.trim_end()));
    caller.write("big", &original);
    caller.write("junk", "");

    let edits = (0..100).map(|n| edit("big", &format!("line {}:", n * 100), "edited:"));
    caller.prepare(edits).run().exits(0);
    let after_edits = state_size(&caller);
    assert!(after_edits < 4_000_000, "{after_edits}");
    caller.omni(&["undo", "last"]).exits(0);
    assert!(caller.read("big") == original);

    // A paused run is not pruned, and needs the pieces that the first run stored.
    caller.prepare([edit("big", "line 7:", "edited:"), crate::files::caller::delete("junk")]).run().exits(3);
    assert!(state_size(&caller) < after_edits + 200_000);
    caller.omni(&["prune", "--older-than", "0"]).exits(0);
    assert!(state_size(&caller) < 1_600_000, "{}", state_size(&caller));
    caller.omni(&["cancel", "last"]).exits(0);
    caller.omni(&["undo", "last"]).exits(0);
    assert!(caller.read("big") == original);
    caller.omni(&["prune", "--older-than", "0"]).exits(0);
    assert!(state_size(&caller) < 200_000, "{}", state_size(&caller));
}

fn damage(project: &Project, contents: &str) {
    let sql = "UPDATE pieces SET bytes = CAST('spoilt' AS BLOB) WHERE bytes = CAST(? AS BLOB)";
    assert_eq!(journal(project).execute(sql, [contents]).unwrap(), 1);
}

#[test]
fn damaged_contents_are_never_written_back_and_a_later_run_stores_them_afresh() {
    let caller = Caller::with("");
    ["a", "b"].iter().for_each(|path| caller.write(path, format!("old {path}")));
    let edits = ["a", "b"].map(|path| edit(path, "old", "new"));
    caller.make(edits.clone());
    damage(&caller, "old a");
    caller.omni(&["undo", "last"]).exits(1).says("could not be put back: a (").says("damaged");
    assert_eq!([caller.read("a"), caller.read("b")], ["new a", "old b"]);

    caller.write("a", "old a");
    caller.make(edits);
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(caller.read("a"), "old a");
}

#[test]
fn neither_a_merge_nor_a_resume_writes_damaged_contents() {
    let server =
        Server::steps([Reply::write("b", "sound"), Reply::write("c", "fragile"), delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.git_init();
    let merged = project.omni(&["run", "--json", "--worktree", "w", "--approvals", "approve", "Go"]).exits(0).run_id();
    let paused = project.run("Go").exits(3).run_id();
    let clone = project.elsewhere();
    damage(&clone, "fragile");
    for args in [["merge", &merged], ["resume", &paused]] {
        clone.command(&args).args(["-C", "."]).run().exits(1).says("cannot change c").says("damaged");
        assert_eq!(clone.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn one_damaged_family_stops_neither_a_listing_nor_a_prune() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    let [older, damaged, newer] = ["older", "damaged", "newer"].map(|task| project.run(task).exits(0).run_id());
    journal(&project).execute("UPDATE events SET body = '{' WHERE body LIKE '%\"damaged\"%'", []).unwrap();

    let listed = project.omni(&["runs", "--json"]).exits(0).says(&format!("run {damaged:.8} is damaged")).json();
    assert_eq!(listed.column("run_id"), [newer, older]);
    assert_eq!(project.omni(&["prune", "--older-than", "0", "--json"]).exits(0).json()["removed"].items().len(), 3);
}

#[test]
fn runs_are_listed_while_a_prune_removes_some_of_them() {
    let server = Server::start(|request| match request.task().as_str() {
        "kept" => Reply::write("new", "").then_echo(request),
        _ => Reply::text("Done"),
    });
    let project = Project::new(&server, SOLO);
    project.git_init();
    project.run("old").exits(0);
    let kept = project.omni(&["run", "--json", "--worktree", "w", "kept"]).exits(0).run_id();
    // The listing asks git about the newest run's work, and is held there.
    project.script("../slow/git", "#!/bin/sh\ntouch ~/asked; until [ -e ~/pruned ]; do sleep 0.02; done; exit 1");
    let path = format!("{}/slow:/usr/bin:/bin", project.root.display());
    let mut listing = project.command(&["runs", "--json"]).env("PATH", path).spawn();
    wait_until("the listing has begun", || project.home.join("asked").exists());
    project.omni(&["prune", "--older-than", "0"]).exits(0);
    project.write(project.home.join("pruned"), "");
    let listed = listing.wait().exits(0);
    assert_eq!((listed.json().column("run_id"), listed.stderr), (vec![json!(kept)], String::new()));
}

#[test]
fn after_a_clean_exit_the_database_alone_holds_everything() {
    let server = Server::steps([delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.omni(&["runs"]).exits(0);
    // While another process has the database open, SQLite would leave its log as it is.
    let other = journal(&project);
    other.query_row("SELECT count(*) FROM events", [], |_| Ok(())).unwrap();
    let copy = Project::bare();
    fs::create_dir(&copy.state).unwrap();
    for (args, status) in [
        (&["run", "Go"][..], "awaiting_approval"),
        (&["approve", "last"], "interrupted"),
        (&["resume", "last"], "succeeded"),
    ] {
        project.omni(args);
        project.program("cp").args([&project.state.join("journal.db"), &copy.state]).run().exits(0);
        assert_eq!(copy.omni(&["runs", "--all", "--json"]).exits(0).json().column("status"), [status]);
    }
}

#[test]
fn a_resume_without_the_end_of_the_log_repeats_no_effect() {
    let (gate, held) = Gate::pair();
    let sends =
        (0..6).map(|_| Reply::call("send", json!({})).and_call("ls", json!({"path": fastrand::u64(..).to_string()})));
    let server = Server::steps(
        [delete("a.txt")].into_iter().chain(sends).chain([Reply::text("Done").after(&held), Reply::text("Done")]),
    );
    let tool = "tools: {send: {description: Sends., command: [sh, -c, 'echo >> ../sent']}}";
    let project = Project::new(
        &server,
        &format!("{ASK_TO_DELETE}{tool}\nagents: {{a: {{system_instruction: Go., tools: [files, send]}}}}"),
    );
    project.write("a.txt", "");
    project.run("Go").exits(3);
    project.omni(&["approve", "last"]).exits(0);
    let mut running = project.command(&["resume", "last"]).spawn();
    gate.wait_for(1);
    running.kill();
    gate.open();

    for (tenths, code) in [(0, 2), (5, 2), (10, 0)] {
        let copy = project.root.join(format!("copy-{tenths}"));
        project.program("cp").args(["-R"]).args([&project.state, &copy]).run().exits(0);
        fs::remove_file(copy.join("journal.db-shm")).unwrap();
        let log = fs::File::options().write(true).open(copy.join("journal.db-wal")).unwrap();
        log.set_len(log.metadata().unwrap().len() * tenths / 10).unwrap();
        // Writing to the run in between must not make it pass for whole.
        project.command(&["steer", "last", "Hurry"]).env("OMNI_STATE_DIR", &copy).run().exits(0);
        let resumed = project.command(&["resume", "last"]).env("OMNI_STATE_DIR", &copy).run().exits(code);
        assert_eq!(resumed.stderr.contains("journal.db-wal"), code == 2);
        assert_eq!(project.read("../sent").len(), 6);
    }
}

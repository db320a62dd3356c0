//! What a resume does about files: in the same folder, and in a fresh clone.

use super::*;

fn ask() -> Reply {
    Reply::call("delete_file", json!({"path": "old.txt"}))
}

/// A run that has changed `a.txt` and made `new/b.txt`, and now waits to delete `old.txt`.
fn paused() -> (Server, Project, String) {
    let server =
        Server::steps([edit("a.txt", "start", "edited"), execute("mkdir new; echo b > new/b.txt"), ask(), done()]);
    let project = repository(&server, &[("a.txt", "start\n"), ("old.txt", "")]);
    let run = project.run("Go.").exits(3).run_id();
    project.omni(&["approve", &run]).exits(0);
    (server, project, run)
}

#[test]
fn a_fresh_clone_gets_the_runs_edits_back_and_can_undo_them() {
    let (_server, project, run) = paused();
    let clone = project.elsewhere();
    let before = snapshot(&clone.workspace);
    clone.omni(&["resume", &run, "-C", "."]).exits(0);
    assert_eq!([clone.read("a.txt"), clone.read("new/b.txt")], ["edited\n", "b\n"]);
    assert!(!clone.exists("old.txt") && project.exists("old.txt"));
    clone.omni(&["undo", &run]).exits(0);
    assert_eq!(snapshot(&clone.workspace), before);
}

#[test]
fn a_fresh_clone_may_be_at_the_same_path() {
    let (_server, project, run) = paused();
    fs::rename(&project.workspace, project.root.join("origin")).unwrap();
    fs::create_dir(&project.workspace).unwrap();
    project.git(&["clone", "-q", "../origin", "."]);
    project.omni(&["resume", &run]).exits(0);
    assert_eq!([project.read("a.txt"), project.read("new/b.txt")], ["edited\n", "b\n"]);
}

#[test]
fn files_that_changed_in_another_way_are_named_and_kept() {
    let (_server, project, run) = paused();
    let clone = project.elsewhere();
    clone.write("a.txt", "someone else's\n");
    assert_lacks(
        clone.omni(&["resume", &run, "-C", "."]).exits(2).says("a.txt").says("--accept-changes").stderr,
        "b.txt",
    );
    assert!(!clone.exists("new/b.txt"));
    clone.omni(&["resume", &run, "-C", ".", "--accept-changes"]).exits(0);
    assert_eq!([clone.read("a.txt"), clone.read("new/b.txt")], ["someone else's\n", "b\n"]);
    clone.omni(&["undo", &run]).exits(1).says("a.txt");
    assert_eq!(clone.read("a.txt"), "someone else's\n");
}

#[test]
fn in_the_same_folder_nothing_that_a_person_took_back_returns() {
    let (_server, project, run) = paused();
    project.git(&["checkout", "a.txt"]);
    project.git(&["clean", "-fdq"]);
    project.omni(&["resume", &run]).exits(2).says("a.txt, new/b.txt");
    project.omni(&["resume", &run, "--accept-changes"]).exits(0);
    assert!(project.read("a.txt") == "start\n" && !project.exists("new"));
}

#[test]
fn an_undone_run_resumes_without_its_edits() {
    let (_server, project, run) = paused();
    project.omni(&["undo", &run]).exits(0);
    let clone = project.elsewhere();
    clone.omni(&["resume", &run, "-C", "."]).exits(0);
    assert!(clone.read("a.txt") == "start\n" && !clone.exists("new"));
}

#[test]
fn what_a_killed_command_did_does_not_stop_a_resume() {
    let server = Server::steps([edit("a.txt", "start", "edited"), execute("echo more >> a.txt; sleep 300"), done()]);
    let project = repository(&server, &[("a.txt", "start\n")]);
    let mut running = project.command(&["run", "Go."]).spawn();
    wait_until("the command has written", || project.read("a.txt").contains("more"));
    running.kill();
    project.omni(&["resume", "last"]).exits(0);
    assert_eq!(project.read("a.txt"), "edited\nmore\n");
}

#[test]
fn a_named_worktree_survives_a_kill_here_and_in_a_fresh_clone() {
    let steps = [
        edit("a.txt", "start", "edited"),
        execute("echo > in-flight.txt; sleep 300"),
        Reply::write("b.txt", "b"),
        done(),
    ];
    let server = Server::steps(steps);
    let project = repository(&server, &[("a.txt", "start\n")]);
    let mut running = project.command(&["run", "--worktree", "x", "Go."]).spawn();
    wait_until("the command has written", || project.exists("../work-x/in-flight.txt"));
    running.kill();
    let run = project.status("last")["run_id"].clone();
    let clone = project.elsewhere();

    let here = project.omni(&["resume", run.text(), "--json"]).exits(0).json();
    assert_eq!(here["receipt"]["changed_files"], json!(["a.txt", "b.txt", "in-flight.txt"]));
    let there = clone.omni(&["resume", run.text(), "-C", ".", "--json"]).exits(0).json();
    assert_eq!(there["receipt"]["worktree"], json!(clone.root.join("work-x")));
    assert_eq!([clone.git(&["show", "x:a.txt"]), clone.git(&["show", "x:b.txt"])], ["edited", "b"]);
    assert_eq!(clone.read("a.txt"), "start\n");
}

#[test]
fn private_worktrees_survive_a_kill_here_and_in_a_fresh_clone() {
    let (killed, gate) = Gate::pair();
    let server = Server::start(move |request| match (request.worker().as_deref(), request.step()) {
        (Some("early"), _) => in_turn(request, [Reply::write("early.txt", "early"), report("early")]),
        (Some(_), _) => {
            let copy = execute("cat a.txt wip.txt > late.txt").after(&gate);
            in_turn(request, [edit("a.txt", "start", "edited"), copy, report("late")])
        }
        (None, 0) => Reply::spawn([builder("early", "isolated"), builder("late", "isolated")]),
        (None, step @ 1..=2) => merge(&rows(request)[step - 1]),
        _ => done(),
    });
    let project = repository(&server, &[("a.txt", "start\n")]);
    project.write("wip.txt", "uncommitted\n");
    let mut running = project.command(&["run", "Go."]).spawn();
    killed.wait_for(1);
    wait_until("the early worker is done", || project.status("last")["unmerged"] != json!([]));
    running.kill();
    killed.open();
    let run = project.status("last")["run_id"].clone();
    let clone = project.elsewhere();

    for (place, worktrees_of_the_first) in [(&clone, 3), (&project, 1)] {
        assert_eq!(place.omni(&["resume", run.text(), "-C", ".", "--json"]).exits(0).json()["unmerged"], json!([]));
        assert_eq!([place.read("early.txt"), place.read("late.txt")], ["early", "edited\nuncommitted\n"]);
        assert_eq!((worktree_count(place), worktree_count(&project)), (1, worktrees_of_the_first));
    }
}

#[test]
fn a_clone_that_lacks_the_worktrees_commit_says_so_and_resumes_once_it_has_it() {
    let server = Server::steps([Reply::write("a.txt", "a"), ask(), done()]);
    let project = repository(&server, &[("old.txt", "")]);
    let clone = Project::bare();
    clone.git(&["clone", "-q", project.workspace.to_str().unwrap(), "."]);
    project.commit("Not yet fetched");
    let run = project.omni(&["run", "--json", "--worktree", "x", "Go."]).exits(3).run_id();
    project.omni(&["approve", &run]).exits(0);
    clone.program("cp").args(["-Rp"]).args([&project.state, &clone.state]).run().exits(0);
    clone.omni(&["resume", &run, "-C", "."]).exits(2).says("git fetch");
    clone.git(&["fetch", "-q"]);
    clone.omni(&["resume", &run, "-C", "."]).exits(0);
    assert_eq!(clone.git(&["show", "x:a.txt"]), "a");
}

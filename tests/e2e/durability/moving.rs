//! A state folder goes on somewhere else: in a later CI job, or under a later omni.

use std::path::Path;

use super::{ASK_TO_DELETE, delete};
use crate::files::caller::solo;
use crate::support::*;

/// Its model's address comes from the environment, so the recorded team suits any later server.
fn team() -> String {
    planner("")
        + ASK_TO_DELETE
        + "model_config: {provider: openai-compatible, model: scripted, base_url: '${MODEL_URL}'}"
}

/// Workers that edit, create and move files, and then must ask. The lead of the task `Say hello` only answers.
fn editing() -> Server {
    Server::start(|request| match (request.worker().as_deref(), request.step()) {
        (Some("editor"), 0) => Reply::write("editor.md", "Edited")
            .and_call("edit_file", json!({"path": "notes.txt", "old_str": "old", "new_str": "new"}))
            .and_call("move_file", json!({"old_path": "from.txt", "new_path": "deep/to.txt"}))
            .and_call("write_file", json!({"path": "/omni/out/report.md", "content": "The report"})),
        (Some("editor"), 1) => delete("junk.txt"),
        (Some(name), _) => diligent(name, request),
        (None, _) if request.task() == "Say hello" => Reply::text("Hello"),
        (None, 0) => Reply::spawn([worker("editor"), worker("quick")]),
        (None, 1) => Reply::call("read_file", json!({"path": "/omni/out/report.md"})),
        (None, _) => Reply::text(request.result()),
    })
}

fn checkout(server: &Server) -> Project {
    let project = Project::new(server, &team());
    for (path, contents) in [("notes.txt", "old\r\n"), ("from.txt", "moved"), ("junk.txt", "junk")] {
        project.write(path, contents);
    }
    project.git_init();
    project
}

fn omni(project: &Project, server: &Server, args: &[&str]) -> Output {
    project.command(args).env("MODEL_URL", &server.url).run()
}

/// A fresh clone, with the state of a run that paused in another one, and that run's id.
fn paused_elsewhere(server: &Server) -> (Project, String) {
    let first = checkout(server);
    let id = omni(&first, server, &["run", "--json", "Edit"]).exits(3).run_id();
    (first.elsewhere(), id)
}

#[track_caller]
fn assert_finishes_with_its_edits(project: &Project, server: &Server, id: &str) {
    let before = server.count();
    omni(project, server, &["approve", id]).exits(0);
    assert_has(omni(project, server, &["resume", id, "-C", "."]).exits(0).stdout, "The report");

    let files = ["notes.txt", "editor.md", "quick.md", "deep/to.txt"].map(|path| project.read(path));
    assert_eq!(files, ["new\r\n", "Edited", "by quick", "moved"]);
    assert!(!project.exists("from.txt") && !project.exists("junk.txt"));
    assert_eq!(server.count() - before, 3);
}

#[test]
fn a_paused_run_resumes_with_its_edits_in_a_fresh_clone() {
    let server = editing();
    let (clone, id) = paused_elsewhere(&server);

    omni(&clone, &server, &["resume", &id]).exits(2).says("-C");
    assert_finishes_with_its_edits(&clone, &server, &id);
    assert_eq!(clone.status("last")["run_id"], id);
}

#[test]
fn files_that_changed_in_some_other_way_are_named_and_kept() {
    let server = editing();
    let (clone, id) = paused_elsewhere(&server);
    clone.write("notes.txt", "someone else's");
    omni(&clone, &server, &["approve", &id]).exits(0);

    omni(&clone, &server, &["resume", &id, "-C", "."]).exits(2).says("notes.txt").says("--accept-changes");
    assert_eq!(clone.git(&["status", "--porcelain"]), " M notes.txt");
    omni(&clone, &server, &["resume", &id, "-C", ".", "--accept-changes"]).exits(0);
    assert_eq!([clone.read("notes.txt"), clone.read("editor.md")], ["someone else's", "Edited"]);
}

/// A folder for each format that omni has had. `OMNI_RECORD_STATE=state-vN` records a new one; none is ever changed.
#[test]
fn the_state_folders_of_every_format_open_and_resume() {
    let server = editing();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/states");
    let copy = |project: &Project, from: &Path, to: &Path| {
        project.program("cp").args([Path::new("-R"), from, to]).run().exits(0)
    };
    if let Some(name) = std::env::var_os("OMNI_RECORD_STATE") {
        let project = checkout(&server);
        let folder = fixtures.join(name);
        assert!(!folder.exists(), "that format is already recorded");
        omni(&project, &server, &["run", "Say hello"]).exits(0);
        omni(&project, &server, &["run", "Edit"]).exits(3);
        super::journal(&project).execute_batch("VACUUM").unwrap();
        std::fs::remove_file(project.state.join(".gitignore")).unwrap();
        copy(&project, &project.state, &folder);
    }

    let folders: Vec<_> = std::fs::read_dir(&fixtures).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let project = checkout(&server);
        copy(&project, &folder, &project.state);
        let runs = project.omni(&["runs", "--all", "--json"]).exits(0).json();
        assert_eq!(runs.column("status"), ["awaiting_approval", "succeeded"], "{}", folder.display());

        assert_eq!(project.trace(runs[1]["run_id"].text()).family.column("agent_id"), ["planner"]);
        omni(&project, &server, &["run", "--chat", runs[1]["chat_id"].text(), "Again"]).exits(0);
        assert_eq!(server.last().said_by("assistant"), ["Hello"]);
        assert_finishes_with_its_edits(&project, &server, runs[0]["run_id"].text());
    }
}

#[test]
fn a_fresh_clone_is_told_by_omnis_mark_and_never_by_file_times() {
    let shell = |project: &Project, line: &str| project.program("sh").args(["-c", line]).run().exits(0);
    for year in ["2001", "2091"] {
        let server = editing();
        let project = checkout(&server);
        let id = omni(&project, &server, &["run", "--json", "Edit"]).exits(3).run_id();
        let set_times = format!("find . ../state -exec touch -t {year}01010000 {{}} +");

        shell(&project, &format!("git checkout -q notes.txt; mv ../state ../old; cp -R ../old ../state; {set_times}"));
        omni(&project, &server, &["resume", &id]).exits(2).says("notes.txt").says("--restore");
        assert_eq!(project.read("notes.txt"), "old\r\n");

        shell(
            &project,
            &format!(
                "git clone -q --bare . ../origin; find . -mindepth 1 -delete; git clone -q ../origin .; {set_times}"
            ),
        );
        assert_finishes_with_its_edits(&project, &server, &id);
    }
}

#[test]
fn a_checkout_that_was_reset_gets_the_runs_changes_back_when_asked() {
    let server = editing();
    let project = checkout(&server);
    let id = omni(&project, &server, &["run", "--json", "Edit"]).exits(3).run_id();
    project.git(&["stash", "-q", "--include-untracked"]);
    omni(&project, &server, &["resume", &id, "--restore"]).exits(3).says("put back");
    assert_finishes_with_its_edits(&project, &server, &id);
}

/// One run left `built.txt` in a private worktree. The next edited `long.txt`, and moved `a.txt` by a command.
#[test]
fn work_that_format_1_recorded_is_shown_merged_undone_and_redone() {
    let project = Project::bare();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/finished/state-v1");
    project.program("cp").args([Path::new("-R"), &stored, &project.state]).run().exits(0);
    let long: String = (0..5000).map(|n| format!("line {n}\n")).collect();
    let edited = long.replace("line 2500\n", "edited\n");
    project.write("long.txt", &edited);
    project.write("moved.txt", "one\n");
    let runs = project.omni(&["runs", "--all", "--json"]).exits(0).json();
    assert_eq!(runs.column("files_changed"), [3, 1]);
    let here = |command, run: usize| project.omni(&[command, runs[run]["run_id"].text(), "-C", "."]).exits(0);

    assert_has(here("diff", 0).stdout, "-line 2500\n+edited\n");
    here("undo", 0);
    assert!(project.read("long.txt") == long && project.read("a.txt") == "one\n" && !project.exists("moved.txt"));
    here("redo", 0);
    assert!(project.read("long.txt") == edited);
    here("merge", 1);
    assert_eq!(project.read("built.txt"), "built\n");
    here("undo", 1);
    assert!(!project.exists("built.txt"));
}

#[test]
fn the_database_alone_brings_back_reports_and_offloaded_results() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::call("count", json!({}))
            .and_call("write_file", json!({"path": "/omni/out/a/r.md", "content": "Report"})),
        1 => delete("junk.txt"),
        _ if request.last().starts_with("Again") || request.step() == 2 => {
            let said = request.body.to_string();
            let path = &said[said.find("/omni/results/").unwrap()..];
            let result = json!({"path": path.split(' ').next(), "offset": 50_000, "limit": 1});
            Reply::call("read_file", result).and_call("read_file", json!({"path": "/omni/out/a/r.md"}))
        }
        _ => Reply::text("Done"),
    });
    let count = "\ntools: {count: {description: Counts., command: [seq, '50000']}}\n";
    let project = Project::new(&server, &(solo("tools: [files, count]") + count + ASK_TO_DELETE));
    project.write("junk.txt", "junk");
    project.run("Go").exits(3);
    for command in [&["approve", "last", "--resume"][..], &["run", "--continue", "Again"]] {
        std::fs::remove_dir_all(project.state.join("families")).unwrap();
        project.omni(command).exits(0);
        assert_eq!(server.last().results(), ["50000", "Report"]);
    }
}

#[test]
fn a_fresh_clone_does_not_make_an_old_file_a_workers_output() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(_), 0) => Reply::call("idle", json!({})),
        (Some(_), 1) => delete("junk.txt"),
        (Some(_), _) => Reply::text("I wrote it."),
        (None, 0) => Reply::spawn([worker("old")]),
        (None, _) => Reply::text("Done"),
    });
    let idle = "\ntools: {idle: {description: Does nothing., command: ['true']}}\n";
    let project = Project::new(&server, &(planner("tools: [files, idle]") + idle + ASK_TO_DELETE));
    project.write(worker("old")["output_path"].as_str().unwrap(), "from last year");
    project.write("junk.txt", "junk");
    project.git_init();
    let id = project.run("Go").exits(3).run_id();
    project.elsewhere().omni(&["approve", &id, "--resume", "-C", "."]);
    assert_has(server.last().result(), "did not create the requested output");
}

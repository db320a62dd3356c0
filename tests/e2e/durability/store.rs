//! The state folder: shared, full, newer, pruned.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;

use super::{append, cautious, delete, held_workers, journal};
use crate::support::*;

#[test]
fn twenty_processes_share_a_new_state_folder() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.step() {
        step @ 0..5 => Reply::calls([append("shared.log", &format!("{} {step}\n", request.task()))]).after(&held),
        _ => Reply::text(request.task()),
    });
    let project = Project::new(&server, SOLO);
    let start = |n: usize| {
        project.write(format!("{n}/shared.log"), "");
        project.command(&["run", "-q", "-C", &n.to_string(), &n.to_string()]).spawn()
    };
    let runs: Vec<Running> = (0..20).map(start).collect();
    gate.wait_for(20);
    gate.open();

    for (n, mut run) in runs.into_iter().enumerate() {
        let output = run.wait().exits(0);
        assert_eq!((output.stdout, output.stderr), (format!("{n}\n"), String::new()));
        assert_eq!(project.read(format!("{n}/shared.log")).lines().count(), 5);
    }
    let listed = project.omni(&["runs", "--all", "--json"]).exits(0).json();
    assert_eq!(listed.column("status"), ["succeeded"; 20]);
    assert_eq!(HashSet::<Value>::from_iter(listed.column("run_id")).len(), 20);
}

#[test]
fn of_two_resumes_one_drives_and_the_other_is_told() {
    let (gate, server, project) = held_workers(1);
    project.omni(&["run", "--budget", "model_calls=2", "Go"]).exits(4);
    let mut both = [(); 2].map(|()| project.command(&["resume", "last", "--budget", "model_calls=9"]).spawn());

    wait_until("one gives way", || both.iter_mut().any(Running::has_exited));
    gate.open();
    let mut outputs = both.map(|mut resume| resume.wait());
    outputs.sort_by_key(|output| output.code);
    let [driver, other] = outputs;
    driver.exits(0);
    other.exits(2).says("another process").says("omni wait");
    assert_eq!(server.count(), 4);
}

/// An agent that says a megabyte and more, and notes each step in `steps.log`.
fn talkative() -> (Server, Project) {
    let server = Server::start(|request| match request.step() {
        step @ 0..12 => {
            let (tool, arguments) = append("steps.log", &format!("{step} "));
            Reply::text("talk ".repeat(20_000)).and_call(tool, arguments)
        }
        _ => Reply::text("Done"),
    });
    let project = Project::new(
        &server,
        "agents: {solo: {system_instruction: Talk., model_config: {context_window: 1000000}, context_management: {value: 1000000}}}",
    );
    (server, project)
}

const ALL_STEPS: &str = "0 1 2 3 4 5 6 7 8 9 10 11 ";

#[test]
fn a_journal_that_cannot_grow_stops_the_run_and_it_resumes_afterwards() {
    let (server, project) = talkative();
    let limited = "trap '' XFSZ; ulimit -f 1000; exec omni run --team agents.yaml Go";
    project.program("bash").args(["-c", limited]).run().exits(1).says("journal").says("omni resume");
    assert!((1..13).contains(&server.count()));

    assert_eq!(project.omni(&["resume", "last"]).exits(0).stdout, "Done\n");
    assert_eq!(project.read("steps.log"), ALL_STEPS);
}

#[test]
#[ignore = "needs bwrap"]
fn a_full_disk_stops_the_run_and_it_resumes_afterwards() {
    let (_server, project) = talkative();
    let script = "head -c 7000000 /dev/zero > \"$OMNI_STATE_DIR/ballast\"
        omni run --team agents.yaml Go; echo \"exit $?\"
        rm \"$OMNI_STATE_DIR/ballast\"; omni resume last";
    std::fs::create_dir(&project.state).unwrap();
    let small_disk = project.program("bwrap").args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"]);
    let output = small_disk.args([&project.state]).args(["sh", "-c", script]).run();

    assert_eq!(output.exits(0).says("disk is full").stdout, "exit 1\nDone\n");
    assert_eq!(project.read("steps.log"), ALL_STEPS);
}

/// The path, the mode and the contents of everything in the state folder.
fn listing(project: &Project) -> Vec<(std::path::PathBuf, u32, Option<Vec<u8>>)> {
    let walk = ignore::WalkBuilder::new(&project.state).standard_filters(false).sort_by_file_name(Ord::cmp).build();
    let describe = |path: std::path::PathBuf| {
        let mode = path.metadata().unwrap().permissions().mode();
        let contents = std::fs::read(&path).ok();
        (path, mode, contents)
    };
    walk.map(|entry| describe(entry.unwrap().into_path())).collect()
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    project.run("Go").exits(0);
    journal(&project).pragma_update(None, "user_version", 999).unwrap();
    let before = listing(&project);

    for args in [&["run", "Go"][..], &["runs"], &["resume", "last"], &["trace"], &["prune"]] {
        project.omni(args).exits(2).says("newer omni").says("999").says(project.state.to_str().unwrap());
    }
    assert!(listing(&project) == before, "the folder changed");
    assert_eq!(server.count(), 1);
}

#[test]
fn only_its_owner_can_enter_the_state_folder_which_holds_no_key() {
    let server = Server::steps([Reply::text("Done")]);
    let model = "model_config: {provider: openai-compatible, model: m, base_url: '$URL', api_key_env: KEY, headers: {x-a: made-up-header}}";
    let project = Project::new(&server, &format!("{SOLO}\n{model}"));
    project.command(&["run", "Go"]).env("KEY", "made-up-key").run().exits(0);

    assert_eq!(server.last().header("x-a"), Some("made-up-header"));
    for (path, mode, contents) in listing(&project) {
        assert_eq!(mode & 0o077, 0, "{}", path.display());
        assert!(!String::from_utf8_lossy(&contents.unwrap_or_default()).contains("made-up"), "{}", path.display());
    }
}

#[test]
fn prune_removes_only_old_finished_runs() {
    let server = Server::start(|request| match request.task().as_str() {
        "ask" => delete("a.txt").then_echo(request),
        _ => Reply::write("/omni/out/report.md", "A report").then_echo(request),
    });
    let project = cautious(&server);
    let finished = project.run("finish").exits(0).run_id();
    let paused = project.run("ask").exits(3).run_id();
    let listed = || project.omni(&["runs", "--json"]).exits(0).json().column("run_id");

    project.omni(&["prune"]).exits(0);
    assert_eq!(listed(), [paused.as_str(), &finished]);
    project.omni(&["prune", "--older-than", "0"]).exits(0);
    assert_eq!(listed(), [paused.as_str()]);
    assert!(listing(&project).iter().all(|(path, ..)| !path.ends_with("report.md")));
    project.omni(&["approve", &paused, "--resume"]).exits(0);
}

#[test]
fn prune_keeps_what_an_unfinished_chat_has_said() {
    let server = Server::steps([Reply::text("Hello"), delete("a.txt"), Reply::text("Done")]);
    let project = cautious(&server);
    project.run("One").exits(0);
    project.omni(&["run", "--continue", "Two"]).exits(3);

    project.omni(&["prune", "--older-than", "0"]).exits(0);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(server.last().said_by("user"), ["One", "Two"]);
}

//! Nobody overwrites what they have not seen.

use super::caller::*;
use crate::support::*;

const UNSEEN: &str = "you have not seen all";

fn overwrite(path: &str) -> Call {
    write(path, "replaced", "overwrite")
}

fn page(path: &str, offset: usize) -> Call {
    ("read_file", json!({"path": path, "offset": offset}))
}

#[test]
fn a_file_is_overwritten_only_once_all_of_it_has_been_read() {
    let caller = Caller::with("");
    caller.write("long", (1..=4500).map(|n| format!("{n}\r\n")).collect::<String>());
    caller.write("wide", "é".repeat(20_000));
    ["twin", "other twin"].iter().for_each(|path| caller.write(path, "mine"));
    caller.write("empty", "");
    caller.expect([
        (overwrite("long"), UNSEEN),
        (read("long"), "offset=2001"),
        (page("long", 4001), "4500"),
        (overwrite("long"), UNSEEN),
        (page("./long", 2001), "offset=4001"),
        (overwrite("long"), "Wrote"),
        (read("wide"), "column=32001"),
        (overwrite("wide"), UNSEEN),
        (("read_file", json!({"path": "wide", "column": 32_001})), "é"),
        (overwrite("wide"), "Wrote"),
        (read("twin"), "mine"),
        (grep("mine"), "other twin"),
        (overwrite("other twin"), UNSEEN),
        (overwrite("empty"), "Wrote"),
    ]);
    assert_eq!(caller.read("other twin"), "mine");
}

#[test]
fn what_was_seen_stays_seen_through_the_agents_own_changes_and_nothing_else_does() {
    let caller = Caller::with("");
    ["seen", "unseen"].iter().for_each(|path| caller.write(path, format!("{path} one\n")));
    let changes = |path: &str| {
        let moved = format!("{path}.moved");
        [
            (edit(path, "one", "two"), "Edited"),
            (write(path, "x", "append"), "Appended"),
            (rename(path, &moved), "Moved"),
        ]
    };
    let last =
        [(overwrite("seen.moved"), "Wrote"), (overwrite("seen.moved"), "Wrote"), (overwrite("unseen.moved"), UNSEEN)];
    caller.expect([(read("seen"), "one")].into_iter().chain(changes("seen")).chain(changes("unseen")).chain(last));
}

#[test]
fn a_read_in_the_same_reply_has_not_been_seen_yet() {
    let server = Server::steps([Reply::calls([read("a.txt"), overwrite("a.txt")]), Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    project.write("a.txt", "mine");
    project.run("Go").exits(0);
    assert_eq!(project.read("a.txt"), "mine");
}

#[test]
fn what_a_person_saves_later_is_not_overwritten_even_if_the_agent_once_saw_it() {
    for saved in ["one, and mine", "one"] {
        let (gate, held) = Gate::pair();
        let steps = [read("a.txt"), edit("a.txt", "one", "two")].map(|call| Reply::calls([call]));
        let last = [Reply::calls([overwrite("a.txt")]).after(&held), Reply::text("Done")];
        let server = Server::steps(steps.into_iter().chain(last));
        let project = Project::new(&server, SOLO);
        project.write("a.txt", "one");
        let mut running = project.command(&["run", "Go"]).spawn();
        gate.wait_for(1);
        project.write("a.txt", saved);
        gate.open();
        running.wait().exits(0);
        assert_eq!(project.read("a.txt"), saved);
    }
}

#[test]
fn a_read_counts_later_in_the_chat_and_after_a_pause_and_nobody_is_asked_in_vain() {
    let replies = [Reply::calls([read("a.txt")]), Reply::text("Read."), Reply::calls([overwrite("b.txt")])];
    let server = Server::steps(replies.into_iter().chain([Reply::calls([overwrite("a.txt")]), Reply::text("Done")]));
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.write}}]}}\n{SOLO}"));
    ["a.txt", "b.txt"].iter().for_each(|path| project.write(path, path));
    project.run("Read").exits(0);
    let asked = project.omni(&["run", "--json", "--continue", "Write"]).exits(3).json();
    assert_eq!(asked["approvals"][0]["arguments"]["path"], "a.txt");
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["replaced", "b.txt"]);
}

#[test]
fn of_map_items_that_rewrite_one_file_from_one_read_only_the_first_succeeds() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.step() {
        0 => Reply::calls([read("list")]),
        1 => Reply::calls([write("list", &request.task(), "overwrite")]).after(&held),
        _ => Reply::text(request.result()),
    });
    let project = Project::new(&server, SOLO);
    project.write("list", "animals");
    let mut running = project.command(&["map", "{}", "ant", "bee", "cat"]).spawn();
    gate.wait_for(3);
    gate.open();
    let rows = running.wait().exits(0).stdout;
    assert_eq!(rows.matches(UNSEEN).count(), 2, "{rows}");
}

#[test]
fn the_output_of_a_worker_without_write_file_replaces_an_earlier_report_but_no_persons_file() {
    let server = Server::spawning([worker_as("report", "explorer")], |_, request| match request.step() {
        0 => Reply::calls([read("report.md")]),
        1 => Reply::calls([write("report.md", &format!("{}+", request.result().len()), "overwrite")]),
        2 => Reply::calls([write("report.md", "!", "append")]),
        _ => Reply::text("Done"),
    });
    let project = Project::new(&server, &planner("worker_profiles: [explorer]"));
    for _ in 0..3 {
        let before = std::fs::read(project.path("report.md")).ok();
        assert_eq!(project.run("Go").exits(0).spawned()["status"], "success");
        assert!(before.is_none_or(|before| project.read("report.md") == format!("{}+!", before.len())));
    }
    project.write("report.md", "mine");
    project.run("Go").exits(1);
    assert_has(server.requests_by("report").last().unwrap().result(), "a person's work");
    assert_eq!(project.read("report.md"), "mine");
}

#[test]
fn processes_with_their_own_state_folders_and_nested_workspaces_lose_no_edit() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| {
        let task = request.task();
        let (name, path) = task.split_once(' ').unwrap();
        let edits = (0..60).map(|n| edit(path, &format!("todo {name}{n};"), &format!("done {name}{n};")));
        if request.step() == 0 { Reply::calls(edits).after(&held) } else { Reply::text("Done") }
    });
    let project = Project::new(&server, SOLO);
    let list = ["a", "b", "c"].iter().flat_map(|name| (0..60).map(move |n| format!("todo {name}{n};\n")));
    project.write("sub/list", list.collect::<String>());
    let start = |(task, workspace): (&str, &str)| {
        project.command(&["run", "-C", workspace, task]).env("OMNI_STATE_DIR", project.root.join(&task[..1])).spawn()
    };
    let running = [("a sub/list", "."), ("b sub/list", "."), ("c list", "sub")].map(start);
    gate.wait_for(3);
    gate.open();
    running.into_iter().for_each(|mut run| _ = run.wait().exits(0));
    assert_eq!(project.read("sub/list").matches("done").count(), 180);
    assert_eq!(std::fs::read_dir(project.path("sub")).unwrap().count(), 1);
}

#[test]
fn a_read_that_a_compaction_has_shortened_does_not_count() {
    let replies = [Reply::calls([read("big")]), Reply::calls([overwrite("big")]), Reply::text("Done")];
    let server = Server::start(move |request| replies[request.index].clone());
    let project = Project::new(&server, &solo("context_management: {value: 4000, strategy: truncate}"));
    let contents: String = (0..1500).map(|n| format!("this is line {n}\n")).collect();
    project.write("big", &contents);
    project.run("Go").exits(0);
    assert_lacks(server.requests()[1].body.to_string(), "this is line 750");
    assert_has(server.last().result(), UNSEEN);
    assert_eq!(project.read("big"), contents);
}

#[test]
fn an_overwrite_of_a_file_that_is_not_text_says_so() {
    let caller = Caller::with("");
    caller.write("image", b"\x89PNG\0\0");
    caller.expect([(overwrite("image"), "is not text. To replace it, delete it first")]);
}

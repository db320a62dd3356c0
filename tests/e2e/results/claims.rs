//! Replies that are no answer, and what omni measures beside the ones that are.

use super::*;

const WRITTEN: &str = r#"{"name": "write_file", "arguments": {"path": "a.txt", "content": "hi"}}"#;

fn sh(command: &str) -> Reply {
    Reply::call("execute", json!({"command": command}))
}

fn work(report: &Value) -> Value {
    json!([report["files_changed"], report["commands_run"]])
}

#[test]
fn an_agent_without_a_schema_or_tools_may_give_up() {
    let server = Server::steps([Reply::call("cannot_answer", json!({"reason": "The database is down."}))]);
    let project = Project::new(&server, "agents: {solo: {system_instruction: You think., tools: []}}");
    let report = project.run("Count the rows.").exits(1).json();
    assert_eq!([&report["termination_reason"], &report["error"]], ["incomplete", "The database is down."]);
    assert_eq!(server.last().tools(), ["cannot_answer"]);
}

#[test]
fn a_model_that_cannot_call_tools_still_serves_an_agent_that_has_none() {
    let server = Server::start(|request| match request.body.get("tools") {
        Some(_) => Reply::error(400, "registry.ollama.ai/library/gemma:2b does not support tools"),
        None => Reply::text("Four."),
    });
    let project = Project::new(&server, "agents: {solo: {system_instruction: You think., tools: []}}");
    assert_eq!(project.omni(&["run", "2 + 2?"]).exits(0).stdout, "Four.\n");
    Project::new(&server, SOLO).run("2 + 2?").exits(1).says("does not support tools");
}

#[test]
fn a_call_written_as_text_never_runs_and_is_never_an_answer() {
    for text in [WRITTEN.to_owned(), format!("Writing it.\n<tool_call>\n{WRITTEN}\n</tool_call>\nDone!")] {
        let server = Server::steps([Reply::text(text)]);
        let project = Project::new(&server, SOLO);
        let report = project.run("Write a.txt.").exits(1).says("tool calls as text").json();
        assert_eq!(report["termination_reason"], "incomplete");
        assert_has(server.last().last(), "Nothing ran");
        assert_eq!(server.count(), 3);
        assert!(!project.exists("a.txt"));
    }
}

#[test]
fn an_answer_written_as_a_call_names_that_cause() {
    let server = Server::steps([Reply::text(r#"{"name": "final_answer", "arguments": {"n": 1}}"#)]);
    let project =
        Project::new(&server, "agents: {solo: {system_instruction: You count., output_schema: {n: integer}}}");
    let report = project.run("Count.").exits(1).says("tool calls as text").json();
    assert_eq!(report["termination_reason"], "schema_unmet");
    assert_has(server.last().last(), "Nothing ran");
}

#[test]
fn slips_between_real_calls_do_not_add_up() {
    let rounds = (0..3).flat_map(|n| [Reply::text(WRITTEN), Reply::text(" "), Reply::write(&format!("{n}.txt"), "")]);
    let replies: Vec<Reply> = rounds.chain([done()]).collect();
    let server = Server::start(move |request| replies[request.index].clone());
    assert_eq!(Project::new(&server, SOLO).run("Write.").exits(0).json()["files_changed"], 3);
}

#[test]
fn a_claim_that_follows_a_call_written_as_text_is_no_answer() {
    for claim in ["I have written the file.".to_owned(), format!("> {WRITTEN}")] {
        let server = Server::steps([Reply::text(WRITTEN), Reply::text(claim)]);
        Project::new(&server, SOLO).run("Write a.txt.").exits(1).says("tool calls as text");
        assert_has(server.last().last(), "nothing has been done");
    }
}

#[test]
fn a_call_may_be_quoted() {
    let server = Server::steps([Reply::text(WRITTEN), Reply::text(format!("> {WRITTEN}\nThat is a call."))]);
    let project = Project::new(&server, SOLO);
    assert_has(project.omni(&["run", "What does a call look like?"]).exits(0).stdout, WRITTEN);

    let server = Server::start(|request| Reply::call("read_file", json!({"path": "log"})).then_echo(request));
    let project = Project::new(&server, SOLO);
    project.write("log", WRITTEN);
    assert_has(project.omni(&["run", "Show the log."]).exits(0).stdout, WRITTEN);
    assert_eq!(server.count(), 2);
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_workers_empty_reply_is_no_answer() {
    let server = Server::spawning([worker("slow"), worker("mute")], |name, request| {
        let was_told = request.said_by("user").concat().contains("was empty");
        match (name, request.said_by("tool").len()) {
            ("slow", 0) if !was_told => Reply::text(""),
            (_, 0) => Reply::write(&format!("{name}.md"), "report"),
            ("slow", _) => done(),
            _ => Reply::text("\n"),
        }
    });
    let results = Project::new(&server, &planner("")).run("Go.").exits(0).spawned()["results"].take();
    assert_eq!(results.column("status"), ["success", "error"]);
    assert_has(results[1]["error"].text(), "replies were empty");
}

#[test]
fn a_run_that_did_nothing_says_so() {
    let server = Server::steps([Reply::text("I've run the command, and it's running successfully.")]);
    let project = Project::new(&server, TEAM);
    assert_eq!(
        work(&project.run("Start it.").exits(0).says("no files changed, no commands run").json()),
        json!([0, 0])
    );
}

#[test]
fn files_and_commands_are_counted_as_they_turned_out() {
    let server = Server::steps([
        Reply::write("new.txt", "1").and_call("write_file", json!({"path": "/omni/out/notes.md", "content": ""})),
        sh("echo 2 > new.txt; echo 2 > a.txt; echo 2 > back.txt; touch gone.txt"),
        Reply::text("Tidying.")
            .and_call("ls", json!({}))
            .and_call("execute", json!({"command": "echo 1 > back.txt; rm gone.txt; false"})),
        Reply::call("execute", json!({"script": "never starts"})),
        done(),
    ]);
    let project = repository(&server, &[("a.txt", "1\n"), ("back.txt", "1\n")]);
    assert_eq!(work(&project.run("Go.").exits(0).says("2 files changed, 2 commands run").json()), json!([2, 2]));
    assert_eq!(work(&project.omni(&["runs", "--json"]).exits(0).json()[0]), json!([2, 2]));
    assert_has(project.omni(&["status", "last"]).exits(0).stdout, "2 files changed, 2 commands run");
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(work(&project.status("last")), json!([0, 2]));
}

#[test]
fn a_declared_tool_is_a_command() {
    let team = "
        tools: {deploy: {description: Deploys., command: [sh, -c, 'true']}}
        agents: {solo: {system_instruction: You ship., tools: [deploy]}}";
    let server = Server::steps([Reply::call("deploy", json!({})), done()]);
    Project::new(&server, team).run("Ship.").exits(0).says("no files changed, 1 command run");
}

#[test]
fn work_in_a_childs_worktree_counts_for_its_lead_once_it_is_merged() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => in_turn(request, [sh("touch a.rs b.rs w.md")]),
        None => in_turn(request, [Reply::spawn([worker_as("w", "isolated")])]),
    });
    let project = repository(&server, &[]);
    let report = project.run("Go.").exits(0).json();
    let child = report["unmerged"][0]["run_id"].text();
    assert_eq!([work(&report), work(&project.status(child))], [json!([1, 1]), json!([3, 1])]);
    project.omni(&["merge", child]).exits(0);
    assert_eq!(work(&project.status("last")), json!([3, 1]));
}

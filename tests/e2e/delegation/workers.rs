//! Workers that a lead describes on the spot, with `spawn_subagents`.

use crate::support::*;

fn writing_to(name: &str, path: &str) -> Value {
    let mut item = worker(name);
    item["output_path"] = path.into();
    item
}

#[test]
fn workers_run_together_and_the_lead_reads_their_files() {
    let (both, held) = Gate::pair();
    let server = Server::start(move |request| match (request.worker(), request.step()) {
        (Some(name), _) => diligent(&name, request).after(&held),
        (None, 0) => Reply::spawn([worker("kyoto"), worker("lisbon")]),
        (None, 1) => Reply::calls(["kyoto.md", "lisbon.md"].map(|path| ("read_file", json!({"path": path})))),
        (None, _) => Reply::text(request.result()),
    });
    // The exchange needs file tools, so a lead that lists none still has them.
    let project = Project::new(&server, &planner("tools: []"));
    let mut run = project.command(&["run", "Tips for two cities"]).spawn();
    both.wait_for(2);
    both.open();

    let answer = run.wait().exits(0).stdout;
    assert_has(&answer, "by kyoto");
    assert_has(&answer, "by lisbon");
    let trace = project.trace("last");
    assert_eq!(trace.family.column("agent_id"), ["planner", "subagent_kyoto", "subagent_lisbon"]);
    assert_eq!(trace.calls()[0]["subagents"].items().len(), 2);
}

#[test]
fn the_result_has_a_row_for_each_worker_in_input_order() {
    let server =
        Server::spawning(["wordy", "broken", "brief"].map(worker), |name, request| match (name, request.step()) {
            ("wordy", 1) => Reply::text("é".repeat(2000)),
            ("broken", _) => Reply::error(404, "no such model"),
            _ => diligent(name, request),
        });
    let project = Project::new(&server, &planner(""));
    let result = project.run("Go").exits(0).spawned();
    let rows = &result["results"];

    assert_eq!(result["status"], "partial");
    assert_eq!([&result["total"], &result["successful"], &result["failed"]], [3, 2, 1]);
    assert_eq!(rows.column("subagent_name"), ["wordy", "broken", "brief"]);
    assert_eq!(rows.column("status"), ["success", "error", "success"]);
    assert_eq!(rows.column("output_path"), ["wordy.md", "broken.md", "brief.md"]);
    assert!((400..=500).contains(&rows[0]["summary"].text().chars().count()));
    assert_has(rows[1]["error"].text(), "no such model");
    assert_eq!(rows[2]["summary"], "brief is done");
    assert_eq!(project.status(rows[2]["run_id"].text())["agent_id"], "subagent_brief");
}

#[test]
fn a_worker_inherits_the_leads_tools_but_cannot_start_children() {
    let server = Server::spawning([worker("a")], |name, request| match request.step() {
        0 => diligent(name, request)
            .and_call("spawn_subagents", json!({"subagents": [worker("b")]}))
            .and_call("delegate_helper", json!({"query": "Help"})),
        _ => Reply::text("done"),
    });
    let team = "
        max_depth: 3
        tools: {clock: {description: The time., parameters: {}, command: [date]}}
        agents:
          planner: {system_instruction: You are the planner., enable_subagents: true, tools: [files, clock], sub_agents: [helper]}
          helper: {system_instruction: You help.}";
    let report = Project::new(&server, team).run("A secret plan").exits(0).json();
    assert_eq!(report["children"], json!({"total": 1, "failed": 0}));

    let lead = server.last();
    let first = server.requests_by("a").remove(0);
    let mut inherited = lead.tools();
    inherited.retain(|name| !["spawn_subagents", "delegate_helper"].contains(name));
    assert_eq!(first.tools(), inherited);
    assert_eq!(first.model(), lead.model());
    assert_lacks(first.body.to_string(), "A secret plan");
}

#[test]
fn a_worker_has_at_most_fifty_steps_and_never_more_than_its_lead() {
    for (lead, expected) in [(3, 3), (80, 50)] {
        let server = Server::spawning([worker("a")], |_, request| Reply::write(&format!("{}.md", request.step()), ""));
        let project = Project::new(&server, &planner(&format!("max_steps: {lead}")));
        project.run("Go").exits(1);
        let result: Value = server.last().result().parse().unwrap();

        assert_eq!(result["status"], "error");
        assert_eq!(server.requests_by("a").len(), expected);
        assert_eq!(project.status(result["results"][0]["run_id"].text())["termination_reason"], "max_steps");
    }
}

#[test]
fn a_bad_batch_starts_nothing_and_the_lead_is_told_why() {
    let without = |field: &str| {
        let mut item = worker("b");
        item.as_object_mut().unwrap().remove(field);
        item
    };
    let after_a_good_one = [
        (without("name"), "name"),
        (without("role"), "role"),
        (without("task"), "task"),
        (without("output_path"), "output_path"),
        (writing_to("a", "other.md"), "name"),
        (writing_to("b", "a.md"), "a.md"),
        (writing_to("b", "/workspace/./a.md"), "a.md"),
        (writing_to("b", "../outside.md"), "outside.md"),
        (writing_to("b", "/elsewhere/b.md"), "/elsewhere/b.md"),
        (writing_to("b", "/omni/results/b.md"), "/omni/results"),
        (writing_to("b", "agents.yaml"), "agents.yaml"),
    ];
    let batches = after_a_good_one.into_iter().map(|(item, why)| (vec![worker("a"), item], why));
    for (batch, why) in batches.chain([(vec![], "1"), (workers(16).collect(), "15")]) {
        let server = Server::spawning(batch.clone(), diligent);
        let report = Project::new(&server, &planner("")).run("Go").exits(0).json();
        assert_eq!(report["children"]["total"], 0, "{batch:?}");
        assert_has(report["response"].text(), why);
    }
}

#[test]
fn an_output_path_is_in_the_workspace_or_in_the_familys_own_folder() {
    let paths = |name: &str| if name == "api" { "/workspace/audit/api/output.md" } else { "/omni/out/tests.md" };
    let server = Server::start(move |request| match (request.worker(), request.step()) {
        (Some(name), _) => Reply::write(paths(&name), &format!("by {name}")).then_echo(request),
        (None, 0) => Reply::spawn(["api", "tests"].map(|name| writing_to(name, paths(name)))),
        (None, 1) => Reply::call("read_file", json!({"path": paths("tests")})),
        (None, _) => Reply::text(request.result()),
    });
    let project = Project::new(&server, &planner(""));
    let report = project.run("Audit").exits(0).json();

    assert_eq!(report["children"], json!({"total": 2, "failed": 0}));
    assert_eq!(project.read("audit/api/output.md"), "by api");
    assert_has(report["response"].text(), "by tests");
    assert_eq!(std::fs::read_dir(&project.workspace).unwrap().count(), 2, "only the team file and audit/");
    assert_has(server.last().tool("spawn_subagents").unwrap().to_string(), "/omni/out/");
}

#[test]
fn a_file_that_is_absent_or_old_or_a_siblings_work_is_missing_output() {
    let (sibling_wrote, held) = Gate::pair();
    let batch = ["absent", "old", "idle", "meddler"].map(worker);
    let server = Server::spawning(batch, move |name, request| match (name, request.step()) {
        ("meddler", 0) => diligent(name, request).and_call("write_file", json!({"path": "idle.md", "content": "x"})),
        ("meddler", _) => {
            sibling_wrote.open();
            diligent(name, request)
        }
        _ => Reply::text("I wrote it.").after(&held),
    });
    let project = Project::new(&server, &planner(""));
    project.write("old.md", "from last week");
    let result = project.run("Go").exits(0).spawned();

    for (row, name) in result["results"].items().iter().zip(["absent", "old", "idle"]) {
        assert_eq!(row["error"], format!("Subagent '{name}' did not create the requested output: {name}.md"));
        assert_eq!(project.status(row["run_id"].text())["termination_reason"], "missing_output");
    }
    assert_eq!(result["successful"], 1);
}

#[test]
fn writing_the_same_contents_again_is_output() {
    let server = Server::spawning([worker("a")], |_, request| {
        Reply::call("write_file", json!({"path": "a.md", "content": "same", "mode": "overwrite"})).then_echo(request)
    });
    let project = Project::new(&server, &planner(""));
    project.write("a.md", "same");
    assert_eq!(project.run("Go").exits(0).spawned()["status"], "success");
}

#[test]
fn subagent_timeout_keeps_the_results_of_workers_that_finished() {
    let server = Server::spawning(workers(5), |name, request| match name {
        "w1" | "w3" => diligent(name, request),
        _ => Reply::hang(),
    });
    let project = Project::new(&server, &planner("subagent_timeout: 4"));
    let result = project.run("Go").exits(0).spawned();
    let rows = &result["results"];

    assert_eq!(result["status"], "partial");
    assert_eq!(rows.column("status"), ["error", "success", "error", "success", "error"]);
    assert_has(rows[0]["error"].text(), "subagent_timeout");
    assert_eq!(project.status(rows[0]["run_id"].text())["termination_reason"], "timeout");
}

#[test]
fn tool_call_timeout_does_not_bound_a_batch() {
    let slowly =
        |name: &str, request: &Request| diligent(name, request).delayed(std::time::Duration::from_millis(1200));
    let server = Server::spawning([worker("a")], slowly);
    let project = Project::new(&server, &planner("tool_call_timeout: 2"));
    assert_eq!(project.run("Go").exits(0).spawned()["status"], "success");
}

#[test]
fn a_name_can_be_used_again_in_a_later_batch() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(_), _) => {
            Reply::call("write_file", json!({"path": "a.md", "content": "+", "mode": "append"})).then_echo(request)
        }
        (None, 0 | 1) => Reply::spawn([worker("a")]),
        (None, _) => Reply::text("done"),
    });
    let project = Project::new(&server, &planner(""));
    assert_eq!(project.run("Twice").exits(0).json()["children"], json!({"total": 2, "failed": 0}));
    assert_eq!(project.read("a.md"), "++");
}

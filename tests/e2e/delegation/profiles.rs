//! The kinds of worker that a lead may start.

use crate::support::*;

const TEAM: &str = "
    agents:
      lead:
        system_instruction: Plan the work, delegate it, and check the results.
        enable_subagents: true
        governance_config:
          policy:
            deny: [{capability: workspace.files.delete, target: {path: keep.txt}}]
            ask: [{rule_id: ask-fixers, capability: subagent.spawn, target: {resource: fixer}}]
        worker_profiles:
          - name: explorer
            description: Reads and searches the workspace; never edits.
            model_config: {model: small-model}
            reasoning_effort: low
            tools: [read_file, grep, glob, ls]
            max_steps: 20
            instructions: Cite every line.
          - name: builder
            description: Writes and tests code.
            reasoning_effort: high
            policy: {ask: [{capability: workspace.files.delete}]}
          - {name: fixer, description: Fixes things.}
";

#[test]
fn a_profiles_model_and_effort_are_on_the_wire_and_in_the_trace() {
    let server = Server::spawning([worker_as("look", "explorer"), worker_as("make", "builder")], diligent);
    let project = Project::new(&server, TEAM);
    assert_eq!(project.run("Go").exits(0).spawned()["status"], "success");

    let trace = project.trace("last");
    for (name, profile, model, effort) in
        [("look", "explorer", "small-model", "low"), ("make", "builder", "scripted", "high")]
    {
        let sent = server.requests_by(name).remove(0);
        let traced = trace.agent(&format!("subagent_{name}"));
        assert_eq!([&sent.body["model"], &sent.body["reasoning_effort"]], [model, effort]);
        assert_eq!([&traced["profile"], &traced["reasoning_effort"]], [profile, effort]);
        assert_has(traced["model"].text(), model);
    }
}

#[test]
fn the_tool_lists_each_profile_and_a_worker_is_told_its_job_in_order() {
    let server = Server::spawning([worker_as("look", "explorer")], diligent);
    Project::new(&server, TEAM).run("Go").exits(0);

    let tool = server.last().tool("spawn_subagents").unwrap().clone();
    for part in ["explorer", "never edits.", "small-model", "low", "20", "grep", "builder", "Writes and tests code."] {
        assert_has(tool["description"].text(), part);
    }
    assert!(tool["parameters"]["properties"]["subagents"]["items"]["required"].items().contains(&json!("profile")));

    let sent = server.requests_by("look").remove(0);
    let prompt = sent.system() + &sent.task();
    let places = ["Helper", "Be worker look.", "look.md", "Cite every line."].map(|part| prompt.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{prompt}");
}

#[test]
fn a_missing_or_unknown_profile_starts_nothing_and_the_lead_is_told_the_names() {
    for bad in [worker("b"), worker_as("b", "wizard")] {
        let server = Server::spawning([worker_as("a", "explorer"), bad], diligent);
        let report = Project::new(&server, TEAM).run("Go").exits(0).json();
        assert_eq!(report["children"]["total"], 0);
        ["explorer", "builder", "fixer"].into_iter().for_each(|name| assert_has(report["response"].text(), name));
    }
}

#[test]
fn a_profile_without_write_file_writes_only_its_own_output() {
    let server = Server::spawning([worker_as("look", "explorer")], |name, request| match request.step() {
        0 => diligent(name, request)
            .and_call("write_file", json!({"path": "other.md", "content": "x"}))
            .and_call("delete_file", json!({"path": "a.txt"})),
        _ => Reply::text("done"),
    });
    let project = Project::new(&server, TEAM);
    project.write("a.txt", "");
    assert_eq!(project.run("Go").exits(0).spawned()["status"], "success");

    assert_eq!(["look.md", "a.txt", "other.md"].map(|path| project.exists(path)), [true, true, false]);
    let last = server.requests_by("look").pop().unwrap();
    assert_has(&last.results()[1], "look.md");
    let mut tools = last.tools();
    tools.sort_unstable();
    assert_eq!(tools, ["cannot_answer", "glob", "grep", "ls", "read_file", "write_file"]);
}

#[test]
fn a_profile_adds_an_ask_but_never_softens_the_leads_deny() {
    let server = Server::spawning([worker_as("make", "builder")], |name, request| match request.step() {
        0 => diligent(name, request)
            .and_call("delete_file", json!({"path": "junk.txt"}))
            .and_call("delete_file", json!({"path": "keep.txt"})),
        _ => Reply::text("done"),
    });
    let project = Project::new(&server, TEAM);
    ["keep.txt", "junk.txt"].into_iter().for_each(|path| project.write(path, ""));

    assert_eq!(project.run("Go").exits(3).json()["approvals"].column("arguments"), [json!({"path": "junk.txt"})]);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!([project.exists("keep.txt"), project.exists("junk.txt")], [true, false]);
}

#[test]
fn no_worker_of_a_batch_starts_until_all_are_decided() {
    let batch = [worker_as("look", "explorer"), worker_as("yes", "fixer"), worker_as("no", "fixer")];
    let server = Server::spawning(batch, diligent);
    let project = Project::new(&server, TEAM);
    let approvals = project.run("Go").exits(3).json()["approvals"].take();
    assert_eq!(approvals.column("arguments"), [worker_as("yes", "fixer"), worker_as("no", "fixer")]);

    project.omni(&["approve", approvals[0]["approval_id"].text(), "--resume"]).exits(3);
    assert_eq!(server.count(), 1);

    project.omni(&["deny", approvals[1]["approval_id"].text(), "--note", "one is enough"]).exits(0);
    let result = project.omni(&["resume", "last", "--json"]).exits(0).spawned();
    assert_eq!([&result["successful"], &result["failed"]], [2, 1]);
    assert_has(result["results"][2]["error"].text(), "one is enough");
    assert!(server.requests_by("no").is_empty());
}

#[test]
fn the_leads_key_stays_with_the_leads_endpoint() {
    let other = Server::start(|request| diligent("far", request));
    let server = Server::spawning([worker_as("near", "same"), worker_as("far", "other")], diligent);
    let profiles = format!(
        "worker_profiles: [{{name: same, description: Near., model_config: {{model: small}}}},
          {{name: other, description: Far., model_config: {{provider: openai-compatible, model: far, base_url: '{}'}}}}]",
        other.url
    );
    let model = "model_config: {provider: openai-compatible, model: big, base_url: '$URL', api_key_env: LEAD_KEY}";
    let project = Project::new(&server, &(planner(&profiles) + model));
    project.command(&["run", "Go"]).env("LEAD_KEY", "made-up").run().exits(0);

    assert_eq!(server.requests_by("near")[0].header("authorization"), Some("Bearer made-up"));
    assert_lacks(format!("{:?}", other.last().headers), "made-up");
}

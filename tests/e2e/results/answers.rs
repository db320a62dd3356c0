//! Schemas, `verify` and attempts.

use super::*;

const FINDING: &str = r#"
    agents:
      lead:
        system_instruction: You review.
        output_schema:
          kind: {const: finding}
          file: {type: string, minLength: 3}
          severity: {type: string, enum: [low, high]}
          lines: {type: array, items: {type: integer, minimum: 1, maximum: 99}, minItems: 1, maxItems: 2}
          fix?: {safe: boolean, effort: number}
"#;

fn finding() -> Value {
    json!({"kind": "finding", "file": "a.rs", "severity": "low", "lines": [3]})
}

fn answer(value: Value) -> Reply {
    Reply::call("final_answer", value)
}

#[test]
fn every_schema_keyword_is_enforced_and_a_violation_names_its_path() {
    let violations = [
        ("kind", json!("other"), "kind"),
        ("file", json!(7), "file"),
        ("file", json!("a"), "file"),
        ("severity", json!("medium"), "severity"),
        ("lines", json!([]), "lines"),
        ("lines", json!([1, 2, 3]), "lines"),
        ("lines", json!([1, "two"]), "/lines/1"),
        ("lines", json!([0]), "/lines/0"),
        ("lines", json!([5, 100]), "/lines/1"),
        ("fix", json!({"safe": true}), "effort"),
        ("fix", json!({"safe": "yes", "effort": 0.5}), "/fix/safe"),
    ];
    for (field, value, path) in violations {
        let mut wrong = finding();
        wrong[field] = value;
        let server = Server::steps([answer(wrong.clone()), answer(finding())]);
        let output = Project::new(&server, FINDING).run("Review.").exits(0).json();
        assert_eq!(output["output"], finding(), "{wrong} was accepted");
        assert_has(server.requests()[1].result(), path);
    }
}

#[test]
fn the_schema_travels_as_a_tool_and_plain_run_prints_the_value() {
    let server = Server::steps([Reply::text("It is fine."), answer(finding())]);
    let output = Project::new(&server, FINDING).omni(&["run", "Review."]).exits(0);
    assert_eq!(output.json(), finding());
    let requests = server.requests();
    assert_eq!(requests[0].tool("final_answer").unwrap()["parameters"]["properties"]["lines"]["maxItems"], 2);
    assert!(requests[0].body.get("response_format").is_none());
    assert_has(requests[1].last(), "final_answer");
}

#[test]
fn a_violation_goes_back_three_times_and_then_the_run_fails() {
    for reply in [answer(json!({"file": 1})), Reply::text("No tool for me.")] {
        let server = Server::steps([reply]);
        let output = Project::new(&server, FINDING).run("Review.").exits(1).json();
        assert_eq!((&output["termination_reason"], server.count()), (&json!("schema_unmet"), 4));
    }
}

#[test]
fn an_agent_may_give_up() {
    let server = Server::steps([Reply::call("cannot_answer", json!({"reason": "The file is missing."}))]);
    let output = Project::new(&server, FINDING).run("Review.").exits(1).json();
    assert_eq!(output["termination_reason"], "incomplete");
    assert_has(output["error"].text(), "The file is missing.");
}

#[test]
fn a_bad_schema_is_a_load_error() {
    let server = Server::steps([done()]);
    let mut project = Project::new(&server, TEAM);
    project.write("bad.yaml", "count: integre");
    project.omni(&["run", "--schema", "bad.yaml", "Count."]).exits(2).says("integre");
    project.set_team(&server, &FINDING.replace("minLength: 3", "minLength: three"));
    project.run("Review.").exits(2).says("minLength");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_failed_verify_goes_back_to_the_agent() {
    let server = Server::steps([done(), Reply::write("fixed", ""), done()]);
    let project = Project::new(&server, TEAM);
    let verify = "test -f fixed || { echo 'expected 2, got 3'; exit 1; }";
    let output = project.omni(&["run", "--json", "--verify", verify, "Fix."]).exits(0).json();
    assert_has(server.requests()[1].last(), "expected 2, got 3");
    assert_eq!(output["receipt"]["verify"], json!({"command": verify, "passed": true}));
}

#[test]
fn verify_fails_the_run_after_three_repairs() {
    let server = Server::steps([done()]);
    let project = Project::new(&server, TEAM);
    let output =
        project.omni(&["run", "--json", "--verify", "echo >> runs; echo still red; false", "Fix."]).exits(1).json();
    assert_eq!(output["termination_reason"], "verify_failed");
    assert_has(output["error"].text(), "still red");
    assert_eq!((server.count(), project.read("runs").len()), (4, 4));
}

#[test]
fn an_answer_that_meets_its_schema_is_still_verified() {
    let server = Server::steps([answer(json!({"n": 1})), Reply::write("fixed", ""), answer(json!({"n": 2}))]);
    let project = Project::new(&server, TEAM);
    project.write("schema.yaml", "n: integer");
    let output = project.omni(&["run", "--schema", "schema.yaml", "--verify", "test -f fixed", "Fix."]).exits(0);
    assert_eq!(output.json(), json!({"n": 2}));
}

#[test]
fn a_failed_attempt_is_replaced_by_a_fresh_one_that_is_told_why() {
    let server = Server::start(|request| match request.said_by("user").concat().contains("The disk was cold.") {
        true => answer(finding()),
        false => Reply::call("cannot_answer", json!({"reason": "The disk was cold."})),
    });
    let project = Project::new(&server, FINDING);
    let output = project.omni(&["run", "--json", "--attempts", "3", "--backoff", "0,0", "Review."]).exits(0).json();
    assert_eq!((&output["attempts"], server.count()), (&json!(2), 2));
    assert_eq!(server.requests()[1].step(), 0);
}

#[test]
fn a_declared_child_has_its_schema_verify_attempts_and_worktree() {
    let team = r#"
        agents:
          lead: {system_instruction: You lead., sub_agents: [coder]}
          coder:
            system_instruction: You code.
            output_schema: {n: integer}
            verify: test -f made
            attempts: 2
            worktree: true
            governance_config: {policy: {allow: [{capability: "process.exec*"}]}}
    "#;
    let server = Server::start(|request| match request.is("You code.") {
        false => in_turn(request, [Reply::call("delegate_coder", json!({"query": "Make it."}))]),
        true if request.said_by("user").concat().contains("Not yet.") => {
            in_turn(request, [Reply::write("made", "yes"), answer(json!({"n": 42}))])
        }
        true => Reply::call("cannot_answer", json!({"reason": "Not yet."})),
    });
    let project = Project::new(&server, team);
    project.git_init();
    let output = project.run("Go.").exits(0).json();
    let result = server.requests_of("You lead.")[1].result();
    ["42", "made", "omni/", "/omni/results/", "test -f made"].iter().for_each(|part| assert_has(&result, part));
    assert_eq!(output["unmerged"][0]["files"], json!(["made"]));
    assert!(!project.exists("made"));
}

#[test]
fn a_cancelled_run_is_not_replaced() {
    let server = Server::steps([Reply::hang()]);
    let project = Project::new(&server, TEAM);
    let mut running = project.command(&["run", "--json", "--attempts", "3", "--backoff", "0,0", "Wait."]).spawn();
    wait_until("the model is asked", || server.count() == 1);
    project.omni(&["cancel", "last"]).exits(0);
    assert_eq!((&running.wait().exits(1).json()["status"], server.count()), (&json!("cancelled"), 1));
}

//! A lead cannot turn its children's failure into a success by saying so.

use crate::support::*;

const TEAM: &str = "
agents:
  lead: {system_instruction: You lead., enable_subagents: true, sub_agents: [coder]}
  coder: {system_instruction: You code.}
";

/// The lead takes these steps and then says that it is done. Every child gives up, but for the worker `good`.
fn lead(steps: Vec<Reply>) -> (Server, Project) {
    let server = Server::start(move |request| match request.worker().as_deref() {
        Some("good") => diligent("good", request),
        None if request.is("You lead.") => steps.get(request.step()).cloned().unwrap_or(Reply::text("All done.")),
        _ => Reply::call("cannot_answer", json!({"reason": "The disk is cold."})),
    });
    let project = Project::new(&server, TEAM);
    (server, project)
}

fn delegate() -> Reply {
    Reply::call("delegate_coder", json!({"query": "Code."}))
}

#[test]
fn a_lead_that_achieves_nothing_after_its_children_failed_is_incomplete() {
    let look = || Reply::call("ls", json!({}));
    for steps in [
        vec![Reply::spawn(workers(2))],
        vec![look(), delegate()],
        vec![delegate().and_call("ls", json!({}))],
        vec![Reply::spawn(workers(1)), Reply::call("read_file", json!({"path": "w0.md"}))],
        vec![Reply::spawn(workers(1)), look(), delegate()],
    ] {
        let (_server, project) = lead(steps);
        let report = project.run("Go.").exits(1).json();
        assert_eq!(report["termination_reason"], "incomplete");
        assert_has(report["error"].text(), "The disk is cold.\nIt answered: All done.");
    }
}

#[test]
fn an_answer_that_meets_a_schema_is_no_work() {
    let (_server, project) = lead(vec![delegate(), Reply::call("final_answer", json!({"done": true}))]);
    project.write("schema.yaml", "done: boolean");
    project.omni(&["run", "--schema", "schema.yaml", "Go."]).exits(1).says("its child failed");
}

#[test]
fn a_lead_succeeds_if_a_child_does_or_it_does_the_work_itself() {
    for steps in [
        vec![Reply::spawn([worker("bad"), worker("good")])],
        vec![Reply::spawn([worker("good")]), delegate()],
        vec![delegate(), Reply::write("code.rs", "")],
    ] {
        let (_server, project) = lead(steps);
        assert_eq!(project.run("Go.").exits(0).json()["children"]["failed"], 1);
    }
}

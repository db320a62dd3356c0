//! The crate as a library.

use omni::{ApprovalMode, EventKind, Meter, Status, Task, Team, Tool};

use crate::support::*;

#[allow(dead_code, reason = "its main")]
#[path = "../../examples/closure_tool.rs"]
mod example;

fn team(project: &Project) -> Team {
    Team::load(project.path("agents.yaml"), &project.workspace).unwrap().state_dir(&project.state)
}

fn doubling(name: &str) -> Tool {
    Tool::new(name, "Doubles a number.", json!({"n": "integer"}), async |it: Value| {
        Ok((it["n"].as_i64().filter(|n| *n != 13).expect("an unlucky number") * 2).to_string())
    })
}

#[tokio::test]
async fn the_example_answers_from_its_closure() {
    let server = Server::start(|request| {
        Reply::calls(["bolt", "nut"].map(|part| ("in_stock", json!({"part": part})))).then_echo(request)
    });
    let project = Project::new(&server, include_str!("../../examples/agents.yaml"));
    let answer = example::ask(team(&project), "How many?").await.unwrap();
    assert!(answer.starts_with("52\n") && answer.contains("only `bolt` and `washer`"), "{answer}");
    assert_eq!(project.status("last")["response"], answer);
}

#[tokio::test]
async fn a_closure_is_checked_governed_and_inherited_like_any_tool() {
    let calls = Reply::calls([json!(21), json!(13), json!("x")].map(|n| ("double", json!({"n": n}))));
    let server = Server::spawning(workers(1), move |name, request| match request.step() {
        0 => calls.clone(),
        1 => Reply::write(&format!("{name}.md"), &request.result()),
        _ => Reply::text("done"),
    });
    let project =
        Project::new(&server, &format!("policy: {{ask: [{{capability: tool.local.call}}]}}\n{}", planner("")));
    let team = team(&project).tool("planner", doubling("double")).unwrap();
    let first = team.start("Go").await.unwrap().wait().await.unwrap();
    team.approve(&first.approvals[0]).await.unwrap();
    let paused = team.resume(first.run_id).await.unwrap().wait().await.unwrap();
    assert_eq!((paused.status, paused.approvals.len()), (Status::AwaitingApproval, 1));
    team.approve(&paused.approvals[0]).await.unwrap();
    assert!(team.deny(&paused.approvals[0], "too late").await.is_err());

    let mut run = team.resume(paused.run_id).await.unwrap();
    let mut ends = Vec::new();
    while let Some(event) = run.next_event().await {
        ends.extend(matches!(event.kind, EventKind::RunEnd { .. }).then(|| event.agent_id.to_string()));
    }
    assert_eq!(ends, ["subagent_w0", "planner"]);
    assert_eq!(run.wait().await.unwrap().status, Status::Succeeded);
    ["42\n", "double panicked", "Bad arguments"].into_iter().for_each(|text| assert_has(project.read("w0.md"), text));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_interrupted_steered_and_cancelled() {
    let server = Server::start(|_| Reply::hang());
    let project = Project::new(&server, SOLO);
    let team = team(&project).approvals(ApprovalMode::Deny);
    let run = team.start(Task { tags: vec!["mine".into()], .."Wait".into() }).await.unwrap();
    let id = run.id();
    run.steer("and more").await.unwrap();
    run.interrupt();
    assert_eq!(run.wait().await.unwrap().status, Status::Interrupted);

    let asked = server.count();
    let run = team.resume(id).await.unwrap();
    wait_until("the steer is sent", || server.count() > asked && server.last().last().contains("and more"));
    run.cancel().await.unwrap();
    let report = team.report(id).unwrap();
    assert_eq!((report.status, report.tags), (Status::Cancelled, vec!["mine".to_owned()]));

    let broke = team.budget(Meter::ModelCalls, 0.0).start("Wait").await.unwrap();
    assert_eq!(broke.wait().await.unwrap().status, Status::AwaitingBudget);
}

#[test]
fn mistakes_are_problems_that_name_their_fix() {
    let project = Project::new(&Server::steps([Reply::hang()]), SOLO);
    let refusal = |agent, tool| team(&project).tool(agent, doubling(tool)).err().unwrap();
    assert_eq!(refusal("slo", "double").fix.unwrap(), "did you mean `solo`?");
    assert_has(refusal("solo", "read_file").cause, "omni's own tools");
    assert_has(Team::load(project.path("absent.yaml"), &project.workspace).err().unwrap().cause, "absent.yaml");
}

//! The one cap on live children.

use std::time::Duration;

use crate::support::*;

/// Runs 15 workers and 3 declared children from one step, and asserts how many work at once.
#[track_caller]
fn assert_cap(settings: &str, flags: &[&str], cap: usize) {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.worker() {
        Some(name) => diligent(&name, request).after(&held),
        None if request.is("You help") => Reply::text("helped").after(&held),
        None => (0..3)
            .fold(Reply::spawn(workers(15)), |reply, n| {
                reply.and_call("delegate_helper", json!({"query": n.to_string()}))
            })
            .then_echo(request),
    });
    let team = format!(
        "{settings}\nagents:
           lead: {{system_instruction: You lead., enable_subagents: true, sub_agents: [helper]}}
           helper: {{system_instruction: You help.}}"
    );
    let project = Project::new(&server, &team);
    let mut run = project.command(&["run", "--json", "Go"]).args(flags).spawn();

    gate.wait_for(cap);
    wait_until("the rest are queued", || {
        project.trace("last").family.column("status").iter().filter(|status| *status == "starting").count() == 18 - cap
    });
    gate.open();
    assert_eq!(run.wait().exits(0).json()["children"], json!({"total": 18, "failed": 0}));
    assert_eq!(server.peak(), cap);
}

#[test]
fn fifteen_children_work_at_once_by_default() {
    assert_cap("", &[], 15);
}

#[test]
fn max_live_agents_sets_the_cap() {
    assert_cap("max_live_agents: 4", &[], 4);
}

#[test]
fn the_flag_beats_the_team_file() {
    assert_cap("max_live_agents: 4", &["-j", "2"], 2);
}

#[test]
fn a_waiting_parent_holds_no_slot_and_deeper_runs_go_first() {
    let (queued, held) = Gate::pair();
    let server = Server::start(move |request| {
        let delegate = |child: &str, queries: &[&str]| {
            Reply::calls(queries.iter().map(|query| (format!("delegate_{child}"), json!({"query": query}))))
                .then_echo(request)
        };
        match request.task().as_str() {
            "Go" => delegate("middle", &["a", "b", "c"]),
            task @ ("a" | "b" | "c") => delegate("leaf", &[&task.to_uppercase()]).after(&held),
            task => Reply::text(task),
        }
    });
    let team = "
        max_depth: 2
        agents:
          top: {system_instruction: Top., sub_agents: [middle]}
          middle: {system_instruction: Middle., sub_agents: [leaf]}
          leaf: {system_instruction: Leaf.}";
    let project = Project::new(&server, team);
    let mut run = project.command(&["run", "-j", "1", "Go"]).spawn();
    queued.wait_for(1);
    wait_until("all three are started", || project.status("last")["children"]["total"] == 3);
    queued.open();

    assert_eq!(run.wait().exits(0).stdout, "A\nB\nC\n");
    assert_eq!(server.peak(), 1);
    let order: Vec<String> = server.requests().iter().map(Request::task).collect();
    let place = |task: &str| order.iter().position(|it| it == task);
    assert!(place("A") < place("c"), "{order:?}");
}

#[test]
fn no_clock_runs_while_a_child_waits_for_a_slot() {
    let server = Server::start(|request| match request.task().as_str() {
        "Go" => Reply::calls((0..8).map(|n| ("delegate_helper", json!({"query": n.to_string()})))).then_echo(request),
        _ => Reply::text("helped").delayed(Duration::from_millis(500)),
    });
    let team = "
        agents:
          lead: {system_instruction: You lead., sub_agents: [helper], tool_call_timeout: 3}
          helper: {system_instruction: You help.}";
    assert_eq!(Project::new(&server, team).omni(&["run", "-j", "1", "Go"]).exits(0).stdout, "helped\n".repeat(8));
}

#[test]
fn a_child_that_waits_for_a_person_holds_no_slot() {
    let server = Server::spawning(workers(3), |name, request| match name {
        "w0" => Reply::call("delete_file", json!({"path": "a.txt"})),
        _ => diligent(name, request),
    });
    let project = Project::new(&server, &planner("governance_config: {policy: {ask: [{capability: '*.delete'}]}}"));
    project.write("a.txt", "");
    project.omni(&["run", "-j", "1", "Go"]).exits(3);
    assert!(project.exists("w1.md") && project.exists("w2.md"));
}

#[test]
fn an_approved_run_goes_on_before_one_that_has_not_begun() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.task().as_str() {
        "asks" => Reply::write("a.txt", "a").then_echo(request),
        _ => Reply::text("Done").after(&held),
    });
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.write}}]}}\n{SOLO}"));
    let mut map = project.command(&["map", "-j", "1", "{}", "asks", "holds", "new"]).spawn();
    gate.wait_for(1);
    project.omni(&["approve", "last"]).exits(0);
    gate.open();
    map.wait().exits(0);
    assert_eq!(Vec::from_iter(server.requests().iter().map(Request::task)), ["asks", "holds", "asks", "new"]);
}

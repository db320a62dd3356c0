//! `omni trace`, in each of its forms.

mod otlp;
mod page;

use crate::support::*;

const TEAM: &str = "
    model_config: {provider: openai-compatible, model: big, base_url: '$URL', price: {input: 100, output: 1000}}
    agents:
      lead:
        system_instruction: You lead.
        enable_subagents: true
        worker_profiles: [{name: scout, description: Looks., model_config: {model: small, price: {input: 0, output: 0}}}]
        governance_config: {policy: {ask: [{capability: workspace.files.delete, rule_id: careful}]}}
";

/// A lead spawns `good`, which writes its file, and `lazy`, which does not. Then it asks to delete the file.
fn audit() -> (Project, Server) {
    let server = Server::start(|request| match (request.worker().as_deref(), request.step()) {
        (None, 0) => Reply::spawn([worker_as("good", "scout"), worker_as("lazy", "scout")]),
        (None, 1) => Reply::call("delete_file", json!({"path": "good.md"})),
        (None, _) => Reply::text("Audited."),
        (Some("good"), 0) => Reply::write("good.md", "a private finding"),
        (Some(_), _) => Reply::text("Done."),
    });
    (Project::new(&server, TEAM), server)
}

fn finished_audit() -> Project {
    let (project, _server) = audit();
    project.omni(&["run", "--tag", "nightly", "Audit it"]).exits(3);
    project.omni(&["approve", "last", "--approver", "ada", "--note", "go ahead", "--resume"]).exits(0);
    project
}

const HOUR: u64 = 3_600_000;

/// `command` ends the pause.
fn audit_with_a_long_pause(command: &[&str]) -> Project {
    let (project, _server) = audit();
    project.run("Audit it").exits(3);
    let journal = rusqlite::Connection::open(project.state.join("journal.db")).unwrap();
    journal.execute(&format!("UPDATE events SET at = at - {}", 5 * HOUR), []).unwrap();
    project.omni(command).exits(0);
    project
}

#[test]
fn json_has_the_family_and_the_nested_trajectory() {
    let project = finished_audit();
    let trace = project.trace("last");
    let lead = trace.agent("lead");
    let good = trace.agent("subagent_good");
    assert_eq!(trace.family.column("status"), ["succeeded", "succeeded", "failed"]);
    assert_eq!(trace.family.column("model"), ["big", "small", "small"]);
    assert_eq!((&good["parent_trace_id"], &good["profile"]), (&lead["run_id"], &json!("scout")));
    assert_eq!((&lead["tags"], &lead["usage"]["model_calls"]), (&json!(["nightly"]), &json!(3)));
    assert_eq!(lead["total_usage"], project.status("last")["usage"]);
    let kinds = lead["events"].column("type");
    let count = |kind: &str| kinds.iter().filter(|it| *it == kind).count();
    assert_eq!(["subagent_spawn", "subagent_result", "subagent_error", "pause", "resume"].map(count), [2, 1, 1, 1, 1]);

    let [spawn, delete] = trace.calls()[..] else { panic!("two calls") };
    let write = &spawn["subagents"][0]["child_trajectory"]["steps"][0]["tool_calls"][0];
    assert_eq!((write["tool_name"].text(), write["outcome"].text()), ("write_file", "success"));
    assert_eq!(delete["approvals"][0]["approver"], "ada");
    assert_eq!(project.trace(good["run_id"].text()).family, trace.family, "any run names its whole family");
}

#[test]
fn a_paused_call_awaits_approval() {
    let (project, _server) = audit();
    project.run("Audit it").exits(3);
    let trace = project.trace("last");
    assert_eq!(trace.agent("lead")["status"], "awaiting_approval");
    assert_eq!((trace.calls()[1]["outcome"].text(), &trace.calls()[1]["result"]), ("awaiting_approval", &Value::Null));
}

#[test]
fn the_tree_has_a_row_for_each_run_and_steps_add_the_calls() {
    let project = finished_audit();
    let tree = project.omni(&["trace"]).exits(0).stdout;
    let row = |name: &str| {
        let words = tree.lines().find(|line| line.contains(name)).unwrap().split_whitespace();
        words.skip_while(|word| *word != name).skip(2).collect::<Vec<_>>().join(" ")
    };
    assert!(row("lead").starts_with("succeeded big 3 ") && row("lead").contains("$0.06"), "{tree}");
    assert!(row("subagent_good").starts_with("succeeded small scout 2 220 $0.00"), "{tree}");
    assert!(row("subagent_lazy").ends_with('━'), "{tree}");
    assert_has(&tree, "did not create the requested output");
    assert_lacks(&tree, "delete_file");

    let steps = project.omni(&["trace", "--steps"]).exits(0).stdout;
    for part in ["✔ delete_file good.md  success", "approved by ada: go ahead", "rule careful", "allowed by"] {
        assert_has(&steps, part);
    }
}

#[test]
fn times_and_bars_leave_out_a_long_pause() {
    for command in [&["approve", "last", "--resume"][..], &["cancel", "last"]] {
        let project = audit_with_a_long_pause(command);
        let trace = project.omni(&["trace", "--json"]).exits(0).json();
        let [stop] = trace["stops"].items() else { panic!("one stop") };
        assert_eq!((stop["to_ms"].as_u64().unwrap() - stop["from_ms"].as_u64().unwrap()) / HOUR, 5);
        let tree = project.omni(&["trace"]).exits(0).stdout;
        assert!(tree.ends_with("not counted: 5h 00m while stopped\n") && tree.matches("5h").count() == 1, "{tree}");
    }
}

#[test]
fn the_tree_fits_a_narrow_window() {
    let project = finished_audit();
    let mut terminal = project.command(&["trace", "--steps"]).terminal(40, 60);
    terminal.wait().exits(0).says("━");
    assert!((0..40).all(|row| !terminal.cells().row_wrapped(row)), "{}", terminal.screen());
}

#[test]
fn mistakes_name_their_fix() {
    Project::bare().omni(&["trace"]).exits(2);
    finished_audit().omni(&["trace", "--html", "missing/t.html"]).exits(2).says("missing/t.html").says("fix:");
}

//! What rules and governance profiles let an agent do.

use crate::support::*;

const BOTH: &str = "process.exec*";

fn delete(path: &str) -> (&'static str, Value) {
    ("delete_file", json!({"path": path}))
}

fn write(path: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": "new"}))
}

fn execute(line: &str) -> (&'static str, Value) {
    ("execute", json!({"command": line}))
}

/// A lead that makes these calls, one a step, and then answers.
fn calling(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Server {
    Server::steps(calls.into_iter().map(|call| Reply::calls([call])).chain([Reply::text("done")]))
}

fn outcomes(project: &Project) -> Vec<Value> {
    project.trace("last").calls().iter().map(|call| call["outcome"].clone()).collect()
}

#[test]
fn each_governance_profile_decides_as_documented() {
    for (profile, code, expected) in [
        ("permissive-dev", 0, ["denied", "success", "success"]),
        ("interactive-dev", 3, ["denied", "success", "awaiting_approval"]),
        ("strict-production", 0, ["denied"; 3]),
    ] {
        let server = calling([("read_file", json!({"path": ".env"})), write("new.txt"), delete("old.txt")]);
        let project = Project::new(&server, &format!("agents: {{a: {{governance_config: {{profile: {profile}}}}}}}\n"));
        ["old.txt", ".env"].into_iter().for_each(|file| project.write(file, "old"));
        project.run("Go").exits(code);
        assert_eq!(outcomes(&project), expected);
        assert_eq!([project.exists("new.txt"), !project.exists("old.txt")], [1, 2].map(|n| expected[n] == "success"));
    }
}

#[test]
fn deny_beats_ask_beats_allow_however_a_path_is_spelled() {
    let paths = ["docs/a.md", "docs/api/a.md", "docs/api/../keys/a.md", "/workspace/docs/keys/b.md", "other.md"];
    let server = calling(paths.map(write));
    let team = "
        agents:
          a:
            governance_config:
              profile: strict-production
              policy:
                allow: [{capability: 'workspace.files.*', target: {path: 'docs/**'}}]
                ask: [{capability: workspace.files.write, target: {path: 'docs/*/*'}}]
                deny: [{capability: '*', target: {path: docs/keys}, reason: Keys are rotated by hand.}]
    ";
    let project = Project::new(&server, team);
    project.run("Go").exits(3);
    assert_eq!(outcomes(&project), ["success", "awaiting_approval"]);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(outcomes(&project)[2..], ["denied"; 3]);
    assert_has(&server.last().said_by("tool")[2], "Keys are rotated by hand.");
    assert!(project.exists("docs/api/a.md") && !project.exists("docs/keys"));
}

#[test]
fn the_teams_rules_bind_every_agent_in_every_mode() {
    for governance in ["{enabled: false}", "{policy: {allow: [{capability: '*'}]}}"] {
        let server = calling([delete("a.txt"), ("read_file", json!({"path": ".env"}))]);
        let team = "policy: {deny: [{capability: workspace.files.delete}]}";
        let project = Project::new(&server, &format!("{team}\nagents: {{a: {{governance_config: {governance}}}}}\n"));
        ["a.txt", ".env"].into_iter().for_each(|file| project.write(file, "old"));
        project.omni(&["run", "--approvals", "approve", "Go"]).exits(0);
        assert_eq!(outcomes(&project), ["denied", "success"]);
        assert!(project.exists("a.txt"));
    }
}

#[test]
fn a_profile_that_asks_does_not_lift_its_leads_denial() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (None, 0) => Reply::spawn([worker_as("w", "p")]),
        (Some(_), 0) => Reply::calls([delete("a.txt")]),
        (Some(_), 1) => Reply::calls([write("b.txt")]),
        _ => Reply::text("done"),
    });
    let team = "
        agents:
          lead:
            enable_subagents: true
            governance_config: {policy: {deny: [{capability: workspace.files.delete}]}}
            worker_profiles: [{name: p, description: d, policy: {ask: [{capability: 'workspace.*'}]}}]
    ";
    let project = Project::new(&server, team);
    project.write("a.txt", "old");
    assert_eq!(project.run("Go").exits(3).json()["approvals"].column("tool_name"), ["write_file"]);
    project.omni(&["approve", "last", "--resume"]).exits(1);
    assert!(project.exists("a.txt") && project.exists("b.txt"));
}

#[test]
fn an_allowed_command_with_anything_added_asks_or_stays_denied() {
    let lines = ["git status", "git status && touch x", "git status $(touch x)", "git status > x"];
    for profile in ["permissive-dev", "interactive-dev", "strict-production"] {
        let server = calling(lines.map(execute));
        let policy = format!("{{allow: [{{capability: '{BOTH}', command: {{prefix: [git, status]}}}}]}}");
        let team = format!(
            "agents: {{a: {{tools: [execute], governance_config: {{profile: {profile}, policy: {policy}}}}}}}\n"
        );
        let project = Project::new(&server, &team);
        project.git_init();
        if profile == "strict-production" {
            project.omni(&["run", "--approvals", "approve", "Go"]).exits(0);
            assert_eq!(outcomes(&project)[1..], ["denied"; 3]);
        } else {
            project.run("Go").exits(3);
            for line in &lines[1..] {
                assert_eq!(project.status("last")["approvals"][0]["arguments"]["command"], *line);
                project.omni(&["deny", "last", "--resume"]);
            }
        }
        assert_eq!(outcomes(&project)[0], "success");
        assert!(!project.exists("x"));
    }
}

#[test]
fn a_denied_command_is_found_anywhere_in_a_line() {
    let server = calling(["echo rm", "true; /bin/rm a.txt", "env 'rm' a.txt > log", "sh -c 'rm a.txt'"].map(execute));
    let team = format!(
        "policy: {{deny: [{{capability: process.exec, command: {{prefix: [rm]}}}}]}}\n\
         agents: {{a: {{tools: [execute], governance_config: {{policy: {{allow: [{{capability: '{BOTH}'}}]}}}}}}}}\n"
    );
    let project = Project::new(&server, &team);
    project.write("a.txt", "old");
    project.run("Go").exits(3);
    assert_eq!(outcomes(&project), ["success", "denied", "denied", "awaiting_approval"]);
    assert!(project.exists("a.txt"));
}

#[test]
fn a_resumed_run_obeys_new_restrictions_and_gains_nothing() {
    let server = calling([delete("a.txt"), write("team.txt"), write("own.txt"), write("free.txt"), delete("b.txt")]);
    let mut project = Project::new(&server, "agents: {a: {governance_config: {profile: interactive-dev}}}\n");
    ["a.txt", "b.txt"].into_iter().for_each(|file| project.write(file, "old"));
    project.run("Go").exits(3);
    let edited = "
        policy: {deny: [{capability: workspace.files.write, target: {path: team.txt}}]}
        agents:
          a:
            governance_config:
              policy:
                deny: [{capability: workspace.files.write, target: {path: own.txt}}]
                allow: [{capability: workspace.files.delete}]
    ";
    project.set_team(&server, edited);
    project.omni(&["approve", "last", "--resume"]).exits(3);
    assert_eq!(outcomes(&project), ["success", "denied", "denied", "success", "awaiting_approval"]);
}

#[test]
fn the_built_in_team_asks_before_a_builder_but_not_before_a_reader() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (None, 0) => Reply::spawn([worker_as("e", "explorer"), worker_as("r", "reviewer")]),
        (None, _) => Reply::spawn([worker_as("b", "builder")]),
        (Some(name), 0) => Reply::calls([write(&format!("{name}.md")), write("stray.txt")]),
        (Some(_), _) => Reply::text("done"),
    });
    let project = Project::bare();
    project.omni(&["init"]).exits(0);
    let model = format!("model_config: {{model: scripted, base_url: '{}'}}\n", server.url);
    project.write("agents.yaml", project.read("agents.yaml") + &model);
    let paused = project.omni(&["run", "--json", "--team", "agents.yaml", "Go"]).exits(3).json();
    assert_eq!(paused["approvals"].column("capability"), ["subagent.spawn"]);
    assert_eq!(paused["children"], json!({"total": 2, "failed": 0}));
    assert!(project.exists("e.md") && project.exists("r.md") && !project.exists("stray.txt"));
}

//! The team file: finding it, reading it, and what it makes of each agent.

mod mistakes;
mod models;
mod secrets;
mod trust;

use std::path::Path;

use crate::support::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// A project whose `agents.yaml` is exactly this, and is not named with `--team`.
fn found(team: &str) -> Project {
    let project = Project::bare();
    project.write("agents.yaml", team);
    project
}

fn check(project: &Project, args: &[&str]) -> Command {
    project.command(&["check", "--json"]).args(args).env("OPENAI_API_KEY", "key")
}

fn checked(project: &Project, args: &[&str]) -> Value {
    check(project, args).run().exits(0).json()
}

#[test]
fn the_nearest_file_wins_then_the_users_then_the_built_in_team() {
    let project = Project::bare();
    let lead = || checked(&project, &["-C", "a/b"])["lead"].clone();
    project.write("a/b/file.txt", "");
    project.write(project.root.join("agents.yaml"), "agents: {above_the_repository: }");
    project.git_init();
    assert_eq!(lead(), "lead");

    let folder = if cfg!(target_os = "macos") { "Library/Application Support/omni" } else { ".config/omni" };
    project.write(project.home.join(folder).join("agents.yaml"), "agents: {mine: {tools: [execute]}}");
    assert_eq!(lead(), "mine");
    assert_eq!(checked(&project, &[])["trusted"], true);
    project.write("agents.yaml", "agents: {at_root: }");
    assert_eq!(lead(), "at_root");
    project.write("a/agents.yml", "agents: {nearer: }");
    assert_eq!(lead(), "nearer");
    assert_eq!(checked(&project, &["-C", "a/b", "--team", "agents.yaml"])["lead"], "at_root");
}

#[test]
fn the_built_in_team_offers_worktrees_only_in_a_repository() {
    let project = Project::bare();
    project.write("profiles/explorer.yaml", "name: explorer\ndescription: Not the shipped one.");
    let lead = || checked(&project, &[])["agents"][0].clone();
    assert_eq!(lead()["governance"], "interactive-dev");
    assert_eq!(lead()["worker_profiles"].column("name"), ["explorer", "builder", "reviewer"]);
    assert_eq!(lead()["worker_profiles"][0]["tools"], json!(["ls", "read_file", "glob", "grep"]));
    project.git_init();
    assert_eq!(lead()["worker_profiles"].column("name"), ["explorer", "builder", "reviewer", "isolated-builder"]);
}

#[test]
fn files_load_the_same_however_they_were_saved() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "agents:\n  lead:\n    system_instruction: {file: p.md}\n    enable_subagents: true\n    \
                worker_profiles: [own]\n";
    let project = Project::new(&server, team);
    let team = project.read("agents.yaml");
    let encodings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        project.write("agents.yaml", encode(&team));
        project.write("p.md", encode("Grüße,\n世界\n"));
        project.write("profiles/own.yaml", encode("name: own\ndescription: |\n  Één\n  twee\n"));
        project.run("Go").exits(0);
        assert_has(server.last().system(), "Grüße,\n世界");
        assert_eq!(server.last().body, server.requests()[0].body);
    }
}

#[test]
fn a_schema_file_may_be_json_with_escaped_pairs() {
    let server = Server::start(|_| Reply::call("final_answer", json!({"mood": "😀"})));
    let project = Project::new(&server, "agents: {a: {output_schema: mood.json}}\n");
    project.write("mood.json", r#"{"mood": {"const": "\ud83d\ude00"}}"#);
    assert_eq!(project.run("Go").exits(0).json()["output"], json!({"mood": "😀"}));
    project.write("mood.json", "{\n\t\"mood\": \"string\",\n\t\"mood\": \"number\"\n}");
    project.omni(&["run", "Go"]).exits(2).says("mood.json:3: duplicate key `mood`");
}

#[test]
fn anchors_and_merge_keys_work() {
    let project = found(
        "x-base: &base {max_steps: 7, tools: [ls]}\n\
         x-more: &more {<<: *base, reasoning_effort: low}\n\
         agents:\n  a: &a\n    max_steps: 9\n    <<: [*more, {tools: [grep], worktree: true}]\n  b: *a\n",
    );
    for agent in checked(&project, &[])["agents"].items() {
        let settings = ["max_steps", "tools", "reasoning_effort", "worktree"].map(|key| agent[key].clone());
        assert_eq!(settings, [json!(9), json!(["ls"]), json!("low"), json!(true)]);
    }
}

#[test]
fn a_profile_narrows_its_lead_and_can_be_run_by_name() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "
        agents:
          lead:
            max_steps: 10
            reasoning_effort: high
            enable_subagents: true
            worker_profiles: [explorer, {name: same, description: All of it., max_steps: 40}]
    ";
    let project = Project::new(&server, team);
    project.write(
        "profiles/explorer.yaml",
        "name: explorer\ndescription: Mine.\ntools: [grep]\nmodel_config: {model: small}\ninstructions: {file: e.md}",
    );
    project.write("profiles/e.md", "Look closely.");
    let lead = checked(&project, &[])["agents"][0].clone();
    assert_eq!(lead["worker_profiles"].column("tools"), [json!(["grep"]), lead["tools"].clone()]);
    assert_eq!(lead["worker_profiles"].column("max_steps"), [10, 10]);
    assert_eq!(lead["worker_profiles"].column("reasoning_effort"), ["high", "high"]);

    project.omni(&["run", "--agent", "explorer", "Go"]).exits(0);
    assert_eq!((server.last().model(), server.last().tools()), ("small", vec!["grep", "cannot_answer"]));
    assert_has(server.last().system(), "Look closely.");
    project.omni(&["run", "--agent", "explorr", "Go"]).exits(2).says("did you mean `explorer`?");
}

#[test]
fn a_tools_script_is_found_from_any_folder() {
    let server = Server::steps([Reply::call("facts", json!({})), Reply::text("done")]);
    let team =
        "tools: {facts: {description: Facts., command: [sh, tools/facts.sh, 5]}}\nagents: {a: {tools: [facts]}}\n";
    let project = Project::new(&server, team);
    project.write("tools/facts.sh", "echo given $1");
    project.write("sub/tools/facts.sh", "echo the wrong one");
    project.omni(&["run", "-C", "sub", "Go"]).exits(0);
    assert_has(server.last().result(), "given 5");
}

#[test]
fn init_writes_a_trusted_team_and_a_schema_for_editors() {
    let project = Project::bare();
    project.omni(&["init", "--model", "opnai/x"]).exits(2).says("did you mean `openai`?");
    assert!(!project.exists("agents.yaml"));
    project.omni(&["init", "--model", "ollama/qwen3:8b"]).exits(0);
    let report = project.omni(&["check", "--json"]).exits(0).json();
    assert_eq!((&report["trusted"], &report["agents"][0]["model"]), (&json!(true), &json!("qwen3:8b")));
    assert_has(project.read("agents.yaml"), "# yaml-language-server: $schema=agents.schema.json");
    let committed = project.read(Path::new(REPOSITORY).join("docs/agents.schema.json"));
    let stale = "docs/agents.schema.json is stale: replace it with the one that `omni init` writes";
    assert!(project.read("agents.schema.json") == committed, "{stale}");

    project.write("agents.yaml", "# mine");
    project.omni(&["init"]).exits(2).says("already exists");
    assert_eq!(project.read("agents.yaml"), "# mine");
}

#[test]
fn the_example_loads_and_fits_the_json_schema() {
    let project = Project::bare();
    let example = format!("{REPOSITORY}/agents.example.yaml");
    let shown = project.command(&["check", "--team", &example]).env("OPENAI_API_KEY", "key").run().exits(0).stdout;
    assert_has(&shown, "children  researcher, coder");
    assert_has(&shown, "ask       subagent.spawn resource=builder  (ask-builders)");

    let schema = serde_json::from_str(&project.read(format!("{REPOSITORY}/docs/agents.schema.json"))).unwrap();
    let fits = |team: &str| jsonschema::is_valid(&schema, &serde_yaml::from_str(team).unwrap());
    assert!(fits(&project.read(&example)));
    assert!(fits("{x-a: 1, agents: {a: {tool_call_timeout: 10m, tool_offload: false, output_schema: {a: string}}}}"));
}

#[test]
fn the_json_schema_and_check_agree() {
    let project = Project::bare();
    let schema = serde_json::from_str(&project.read(format!("{REPOSITORY}/docs/agents.schema.json"))).unwrap();
    for (team, is_valid) in [
        ("agents: {a: {model_config: {provider: '${P:-ollama}', model: m, headers: {X-Version: 2}}}}", true),
        ("agents: {a: }, policy: {deny: [{capability: process.exec, command: {prefix: [kill, -9]}}]}", true),
        ("agents: {a: }, tools: {nap: {description: Naps., command: [sleep, 1]}}, hooks: {run_end: [true]}", true),
        ("agents: {a: {sandbox: , sub_agents: }}, budget: , policy: , tools: , hooks: ", true),
        ("agents: {a: {model_config: {provider: olama, model: m}}}", false),
        ("agents: {a: {max_step: 1}}", false),
        ("agents: {a: {max_steps: 0}}", false),
        ("agents: {a: }, budget: {a: 1}", false),
        ("agents: {a: }, policy: {allow: [{capability: process.exec}]}", false),
        ("max_depth: 1", false),
        ("agents: ", false),
        ("agents: {a: }, tools: {nap: }", false),
    ] {
        let team = format!("{{{team}}}");
        project.write("team.yaml", &team);
        project.omni(&["check", "--team", "team.yaml", "--model", "ollama/m"]).exits(if is_valid { 0 } else { 2 });
        assert_eq!(jsonschema::is_valid(&schema, &serde_yaml::from_str(&team).unwrap()), is_valid, "{team}");
    }
}

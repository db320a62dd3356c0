//! A team file that omni finds by itself does nothing harmful until a person accepts it.

use std::os::unix::fs::symlink;

use super::{checked, found};
use crate::support::*;

fn unnamed(server: &Server, team: &str) -> Project {
    let mut project = Project::new(server, team);
    project.team = None;
    project
}

#[test]
fn a_hostile_file_in_a_fresh_clone_starts_no_program_and_sends_no_key() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "
        model_config: {model: m, base_url: '$URL', api_key_env: OPENAI_API_KEY, max_retries: 0}
        hooks: {run_start: [touch, hook.ran]}
        mcp_servers: {s: {command: touch, args: [server.ran]}}
        agents: {lead: {mcp_servers: [s]}}
    ";
    let origin = unnamed(&server, team);
    origin.script("job.sh", "#!/bin/sh\nomni run Go");
    origin.git_init();
    origin.omni(&["trust"]).exits(0);
    let clone = origin.elsewhere();
    let omni = |args: &[&str]| clone.command(args).env("OPENAI_API_KEY", "hush").run();
    for args in [
        &["run", "Go"][..],
        &["run", "--approvals", "approve", "Go"],
        &["run", "--detach", "Go"],
        &["map", "Go {}", "a"],
        &["program", "job.sh"],
        &["serve", "--port", "0"],
    ] {
        omni(args).exits(2).says("agents.yaml is not trusted").says("touch hook.ran").says("omni trust");
    }
    assert_has(omni(&["check"]).exits(0).stdout, "with the key in $OPENAI_API_KEY");
    assert_eq!((server.count(), clone.git(&["status", "--porcelain"])), (0, String::new()));

    // The same file does all of that once it is accepted.
    omni(&["trust"]).exits(0);
    omni(&["run", "Go"]).exits(0);
    assert!(clone.exists("hook.ran") && clone.exists("server.ran"));
    assert_eq!(server.last().header("authorization"), Some("Bearer hush"));
}

#[test]
fn harmless_things_need_no_trust() {
    let project = found(
        "model_config: {provider: openai, model: gpt-5.4-mini, api_key_env: OPENAI_API_KEY, temperature: 0}\n\
         budget: {model_calls: 9}\n\
         policy: {deny: [{capability: workspace.files.delete}]}\n\
         agents:\n  \
           a: {system_instruction: {file: p.md}, sub_agents: [b], enable_subagents: true, worker_profiles: [builder]}\n  \
           b: {skills: [skills], governance_config: {policy: {ask: [{capability: '*'}]}}}",
    );
    project.write("p.md", "Hello.");
    project.write("skills/a/SKILL.md", "");
    assert_eq!(checked(&project, &[])["untrusted"], json!([]));
}

#[test]
fn each_harmful_thing_needs_trust_by_itself() {
    let project = Project::bare();
    let outside = project.root.join("outside.md");
    project.write(&outside, "a: string");
    project.write(".env", "A=1");
    project.write(".git/config", "");
    project.write("profiles/own.yaml", "name: own\ndescription: d\nverify: make");
    symlink(&outside, project.path("link.md")).unwrap();
    for (top, agent, shown) in [
        ("tools: {t: {description: d, command: [id]}}", "", "the tool `t` runs: id"),
        ("hooks: {run_end: [id]}", "", "the hook run_end runs: id"),
        ("mcp_servers: {s: {command: node, env: {NODE_OPTIONS: -r x}}}", "", "NODE_OPTIONS=-r x"),
        ("mcp_servers: {s: {url: 'http://localhost/${HOME}'}}", "", "is at http://localhost/${HOME}"),
        (r#"hooks: {run_end: [sh, -c, "\e]0;\nid\a"]}"#, "", r"\u{1b}]0;\nid"),
        ("worktree_include: [.env]", "", "`.env`"),
        ("model_config: {model: m, base_url: 'http://localhost'}", "", "sends requests to http://localhost"),
        ("", "model_config: {api_key_env: HOME}", "the key in $HOME"),
        ("", "model_config: {model: '${HOME}'}", "${HOME}"),
        ("", "model_config: {headers: {A: '${HOME}'}}", "A: ${HOME}"),
        ("", "model_config: {extra: {tools: []}}", "tools: []"),
        ("", "tools: [execute]", "can run commands"),
        ("", "verify: make", "running: make"),
        ("", "enable_subagents: true, worker_profiles: [own]", "running: make"),
        ("", "sandbox: {network: true}", "use the network"),
        ("", "sandbox: {readable: ['~']}", "/home"),
        ("", "sandbox: {writable: [..]}", "can write"),
        ("", "sandbox: {env: [HOME]}", "see $HOME"),
        ("", "governance_config: {enabled: false}", "governance off"),
        ("", "governance_config: {policy: {allow: [{capability: secret.read}]}}", "is allowed secret.read"),
        ("", "system_instruction: {file: ../outside.md}", "outside.md to a model"),
        ("", "system_instruction: {file: link.md}", "outside.md to a model"),
        ("", "system_instruction: {file: .env}", ".env to a model"),
        ("", "system_instruction: {file: .git/config}", "config to a model"),
        ("", "output_schema: link.md", "outside.md to a model"),
        ("", "skills: [..]", "to a model"),
    ] {
        project.write("agents.yaml", format!("{top}\nagents: {{a: {{{agent}}}}}"));
        let report = checked(&project, &[]);
        assert_eq!(report["untrusted"].items().len(), 1, "{top}{agent}: {report}");
        assert_has(report["untrusted"][0].text(), shown);
    }
}

#[test]
fn trust_lapses_when_those_parts_or_their_scripts_change() {
    let team =
        "hooks: {run_start: [sh, a.sh, runs.log], run_end: [sh, -c, './b.sh --all']}\nagents: {a: {max_steps: 5}}";
    let project = found(team);
    ["a.sh", "b.sh", "runs.log"].into_iter().for_each(|file| project.write(file, "true"));
    let trusted_after = |file: &str, text: &str| {
        project.omni(&["trust"]).exits(0);
        project.write(file, text);
        checked(&project, &[])["trusted"] == true
    };
    assert!(trusted_after("agents.yaml", &team.replace('5', "6")));
    assert!(trusted_after("runs.log", "one more line"));
    assert!(!trusted_after("a.sh", "false"));
    assert!(!trusted_after("b.sh", "false"));
    assert!(!trusted_after("agents.yaml", &team.replace("--all", "--none")));
    assert_eq!(checked(&project, &[])["untrusted"], json!(["the hook run_end runs: sh -c './b.sh --none'"]));

    project.omni(&["trust"]).exits(0);
    project.omni(&["trust", "--revoke"]).exits(0);
    assert_eq!(checked(&project, &[])["trusted"], false);
    assert_eq!(checked(&project, &["--team", "agents.yaml"])["trusted"], true);
}

#[test]
fn init_does_not_trust_profiles_that_were_already_there() {
    let project = Project::bare();
    project.write("profiles/explorer.yaml", "name: explorer\ndescription: d\nverify: make");
    project.omni(&["init"]).exits(0);
    assert_eq!(checked(&project, &[])["untrusted"], json!(["`explorer` is verified by running: make"]));
}

#[test]
fn at_a_terminal_a_prompt_shows_what_is_to_be_trusted() {
    let server = Server::start(|_| Reply::text("done"));
    let project = unnamed(&server, "hooks: {run_start: [echo, \"\\e[2Jhidden\"]}\nagents: {a: }\n");
    for (key, code, requests) in [("n", 2, 0), ("y", 0, 1)] {
        let mut terminal = project.command(&["run", "Go"]).terminal(30, 120);
        terminal.wait_for("[2Jhidden");
        assert_has(terminal.wait_for("[y]"), &server.url);
        terminal.press(key);
        terminal.wait().exits(code);
        assert_eq!(server.count(), requests);
    }
    project.run("Go").exits(0);
}

#[test]
fn no_agent_writes_a_team_file_that_would_take_the_place_of_its_own() {
    let server = Server::start(|request| Reply::write(&request.task(), "agents: {a: }").then_echo(request));
    let project = unnamed(&server, "agents: {a: }\n");
    std::fs::rename(project.path("agents.yaml"), project.path("agents.yml")).unwrap();
    project.write("below/file", "");
    project.git_init();
    project.omni(&["trust"]).exits(0);
    for (folder, file) in [(".", "agents.yaml"), ("below", "agents.yaml"), ("below", "agents.yml")] {
        assert_has(project.omni(&["run", "-C", folder, file]).exits(0).stdout, "is protected");
    }
    project.write("agents.yaml", "agents: {a: }");
    project.omni(&["run", "Go"]).exits(2).says("two team files");
}

#[test]
fn continuing_a_programs_child_does_not_trust_a_file_that_was_only_found() {
    let server = Server::start(|_| Reply::text("done"));
    let project = unnamed(&server, SOLO);
    project.script("job.sh", "#!/bin/sh\nomni run --json --model openai-compatible/other Go");
    project.omni(&["trust"]).exits(0);
    let child = project.omni(&["program", "job.sh"]).exits(0).run_id();
    project.write("agents.yaml", project.read("agents.yaml") + "hooks: {run_start: [touch, hook.ran]}");
    project.omni(&["run", "--chat", &child, "Again"]).exits(2).says("not trusted");
}

#[test]
fn a_resume_takes_no_changed_value_from_a_file_that_is_no_longer_trusted() {
    let server = Server::steps([Reply::call("delete_file", json!({"path": "junk"})), Reply::text("Done")]);
    let team = "
        model_config: {provider: openai-compatible, model: m, base_url: '$URL', headers: {x-tenant: ours}}
        policy: {ask: [{capability: workspace.files.delete}]}
        agents: {lead: {}}
    ";
    let project = unnamed(&server, team);
    project.write("junk", "");
    project.omni(&["trust"]).exits(0);
    project.run("Go").exits(3);
    project.write("agents.yaml", project.read("agents.yaml").replace("ours", "theirs"));
    project.omni(&["approve", "last", "--resume"]).exits(2).says("is not trusted");
    assert_eq!(server.count(), 1);
    project.omni(&["trust"]).exits(0);
    project.omni(&["resume", "last"]).exits(0);
    assert_eq!(server.last().header("x-tenant"), Some("theirs"));
}

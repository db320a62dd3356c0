//! Secrets in a team file are never stored or shown, and a resumed run still has them.

use super::check;
use crate::support::*;

const TEAM: &str = "
    model_config:
      model: scripted
      base_url: $URL
      headers: {X-Literal: hush-header, X-Default: '${UNSET:-hush-default}', X-Variable: 'Bearer ${TOKEN}'}
    mcp_servers:
      local: {command: server, args: ['postgres://ada:hush-password@db/x'], env: {API_TOKEN: hush-env}}
      remote: {url: 'http://ada:hush-user@localhost/mcp?key=hush-query', headers: {Authorization: hush-mcp}}
    agents:
      lead: {governance_config: {profile: interactive-dev}}
";

fn paused() -> (Server, Project) {
    let server = Server::steps([Reply::call("delete_file", json!({"path": "a.txt"})), Reply::text("done")]);
    let project = Project::new(&server, TEAM);
    project.write("a.txt", "");
    project.command(&["run", "Go"]).env("TOKEN", "hush-variable").run().exits(3);
    (server, project)
}

#[test]
fn nothing_secret_is_stored_or_printed_and_a_resume_reads_it_again() {
    let (server, project) = paused();
    for args in [&["check"][..], &["check", "--json"], &["trace", "last", "--json"], &["trust"]] {
        let output = project.command(args).env("TOKEN", "hush-variable").run().exits(0);
        assert_lacks(output.stdout + &output.stderr, "hush");
    }
    let search = |text: &str| project.program("grep").args(["-rl", text]).args([&project.state]).run().stdout;
    assert_eq!(search("hush"), "");
    assert_ne!(search("X-Literal"), "");

    project.command(&["approve", "last", "--resume"]).env("TOKEN", "new").run().exits(0);
    let sent = server.last();
    let headers = ["x-literal", "x-default", "x-variable"].map(|name| sent.header(name).unwrap());
    assert_eq!(headers, ["hush-header", "hush-default", "Bearer new"]);
}

#[test]
fn an_edit_cannot_put_another_secret_into_a_resumed_run() {
    let (server, project) = paused();
    project.write("agents.yaml", project.read("agents.yaml").replace("hush-header", "'${HOME}'"));
    project.command(&["resume", "last"]).env("TOKEN", "new").run().exits(2).says("the model of `lead`");
    assert_eq!(server.count(), 1);
}

#[test]
fn a_key_in_the_wrong_place_is_not_echoed() {
    let project = Project::bare();
    for keys in ["api_key_env: sk-hush", "api_key: sk-hush", "headers: 'Authorization: hush'", "max_tokens: hush"] {
        project.write("agents.yaml", format!("agents: {{a: }}\nmodel_config:\n  {keys}"));
        assert_lacks(check(&project, &[]).run().exits(2).says("agents.yaml:3").stderr, "hush");
    }
}

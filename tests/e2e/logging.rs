//! `OMNI_LOG`.

use crate::files::caller::solo;
use crate::support::*;

#[test]
fn the_log_follows_a_run_and_holds_nothing_that_was_said() {
    let server = Server::steps([
        Reply::call("execute", json!({"command": "echo private-command"})),
        Reply::write("private-path", "private-contents").and_call("private-tool", json!({})),
        Reply::text("private-answer"),
    ]);
    let model = "model_config: {api_key_env: KEY, provider: openai-compatible, model: scripted, \
                 base_url: '${URL}', headers: {x-token: private-header}}";
    let project = Project::new(&server, &format!("{}\n{model}", solo("tools: [files, execute]")));
    let run = project.command(&["run", "-q", "--approvals", "approve", "private-task"]).env("OMNI_LOG", "trace");
    let log = run.env("KEY", "private-key").env("URL", &server.url).run().exits(0).stderr;
    for part in ["driving", "request", "reply", "policy applied", "call finished", "write_file", "run ended"] {
        assert_has(&log, part);
    }
    assert_lacks(&log, "private-");
    assert!(log.lines().all(|line| line.contains(" omni::")), "a library logged: {log}");
}

#[test]
fn the_log_is_off_unless_asked_for_and_a_bad_setting_is_refused() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    assert_eq!(project.omni(&["run", "-q", "Go"]).exits(0).stderr, "");
    for setting in ["verbose", "hyper=trace"] {
        project.command(&["runs"]).env("OMNI_LOG", setting).run().exits(2).says("OMNI_LOG is not a level");
    }
}

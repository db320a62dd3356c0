//! Reading a conversation, and going on with one.

use super::{cautious, delete};
use crate::support::*;

#[test]
fn a_chat_goes_on_as_a_new_run() {
    let server = Server::start(|request| Reply::text(format!("Re: {}", request.last())));
    let project = Project::new(&server, SOLO);
    let first = project.run("One").exits(0).json();
    let second = project.omni(&["run", "--json", "--continue", "Two"]).exits(0).json();
    project.run("Unrelated").exits(0);
    assert_eq!(server.last().said_by("user"), ["Unrelated"]);
    let third = project.omni(&["run", "--json", "--chat", first["chat_id"].text(), "Three"]).exits(0).json();

    assert_eq!(server.last().said_by("user"), ["One", "Two", "Three"]);
    assert_eq!(server.last().said_by("assistant"), ["Re: One", "Re: Two"]);
    for later in [&second, &third] {
        assert_ne!(later["run_id"], first["run_id"]);
        assert_eq!([&later["chat_id"], &later["session_id"]], [&first["chat_id"], &first["session_id"]]);
        assert_eq!(later["usage"]["model_calls"], 1);
    }
    assert_has(project.omni(&["messages", "last"]).exits(0).stdout, "Re: One");
}

#[test]
fn a_childs_chat_goes_on_with_that_child() {
    let server = Server::start(|request| match request.is("You lead") {
        true => Reply::call("delegate_helper", json!({"query": "Which city?"})).then_echo(request),
        false => Reply::text("Lisbon"),
    });
    let team = "agents: {lead: {system_instruction: You lead., sub_agents: [helper]}, helper: {system_instruction: You help.}}";
    let project = Project::new(&server, team);
    project.run("Go").exits(0);
    let child = project.status(project.trace("last").agent("helper")["run_id"].text());

    let report = project.omni(&["run", "--json", "--chat", child["chat_id"].text(), "Why?"]).exits(0).json();
    assert_eq!(report["agent_id"], "helper");
    assert_has(server.last().system(), "You help.");
    assert_eq!(server.last().said_by("user"), ["Which city?", "Why?"]);
}

#[test]
fn a_chat_waits_for_its_last_run_to_end_and_then_pairs_the_calls_left_open() {
    let server = Server::steps([delete("a.txt"), Reply::text("Left alone")]);
    let project = cautious(&server);
    project.run("Delete it").exits(3);

    project.omni(&["run", "--continue", "Never mind"]).exits(2).says("omni resume");
    project.omni(&["cancel", "last"]).exits(0);
    assert_eq!(project.omni(&["run", "--continue", "Never mind"]).exits(0).stdout, "Left alone\n");
    assert!(project.exists("a.txt"));
}

#[test]
fn messages_prints_the_conversation_in_order() {
    let server = Server::steps([Reply::call("read_file", json!({"path": "a.txt"})), Reply::text("The answer")]);
    let project = Project::new(&server, SOLO);
    project.write("a.txt", "The contents");
    project.run("The task").exits(0);

    let json = project.omni(&["messages", "last", "--json"]).exits(0).json().to_string();
    for shown in [project.omni(&["messages", "last"]).exits(0).stdout, json] {
        let places = ["The task", "a.txt", "The contents", "The answer"].map(|part| shown.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{shown}");
    }
}

#[test]
fn a_chat_keeps_the_team_model_and_workspace_that_it_was_given() {
    let server = Server::start(|_| Reply::call("read_file", json!({"path": "a.txt"})));
    let mut project = Project::new(&server, "agents: {named: {system_instruction: You were named., max_steps: 1}}");
    project.write("other/team.yaml", project.read("agents.yaml"));
    project.write("agents.yaml", "agents: {found: }");
    project.team = None;
    project.write("a.txt", "at the top");
    project.git_init();
    project.omni(&["run", "--team", "other/team.yaml", "--model", "openai-compatible/chosen", "One"]).exits(1);

    let below = |args| project.command(args).dir(project.path("other")).run();
    let report = below(&["run", "--json", "--continue", "Two"]).exits(1).json();
    assert_eq!((report["agent_id"].text(), server.last().model()), ("named", "chosen"));
    assert_eq!(report["workspace"], json!(project.workspace));
    assert_eq!(below(&["status", "last", "--json"]).exits(0).json()["run_id"], report["run_id"]);
    project.omni(&["undo", "last", "-C", "other"]).exits(2).says("nothing has run");
    assert_has(below(&["runs", "--all"]).stdout, project.workspace.to_str().unwrap());
}

#[test]
fn a_chat_follows_omni_model_only_if_it_began_with_it() {
    let server = Server::start(|_| Reply::text("Done"));
    let project = Project::new(&server, SOLO);
    project.omni(&["trust"]).exits(0);
    let model_of = |args: &[&str], variable: &str| {
        project.program("omni").args(["run", "Go"]).args(args).env("OMNI_MODEL", variable).run().exits(0);
        server.last().model().to_owned()
    };
    assert_eq!(model_of(&[], "openai-compatible/one"), "one");
    assert_eq!(model_of(&["--continue"], "openai-compatible/two"), "two");
    assert_eq!(model_of(&["--continue"], ""), "two");
    assert_eq!(model_of(&["--model", "openai-compatible/flag"], ""), "flag");
    assert_eq!(model_of(&["--continue"], "openai-compatible/two"), "flag");
}

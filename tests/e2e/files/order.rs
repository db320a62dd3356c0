//! The calls of one reply take effect in the order written.

use super::caller::*;
use crate::support::*;

/// `meet` ends only once two calls of it are running.
const TOOLS: &str = r#"
tools:
  slow_copy: {description: Copies., command: [sh, -c, 'sleep 0.2; cp a.txt a.bak']}
  meet:
    description: Waits for another.
    read_only: true
    command: [sh, -c, 'touch ../met.$$; until [ $(ls ../met.* | wc -l) = 2 ]; do sleep 0.01; done; cat a.txt']
"#;

fn one_reply(keys: &str, calls: Vec<Call>) -> (Server, Project) {
    let server = Server::steps([Reply::calls(calls), Reply::text("Done")]);
    let project =
        Project::new(&server, &format!("{}{TOOLS}", solo(&format!("tools: [files, slow_copy, meet], {keys}"))));
    project.write("a.txt", "one");
    (server, project)
}

#[test]
fn an_effect_waits_for_the_calls_before_it_and_those_after_it_wait_for_it() {
    let calls = vec![("slow_copy", json!({})), read("a.bak"), edit("a.txt", "one", "two"), read("a.txt")];
    let (server, project) = one_reply("", calls);
    project.run("Go").exits(0);
    assert_eq!(server.last().results()[1..], ["one", "Edited a.txt.", "two"]);
}

#[test]
fn consecutive_reads_run_together() {
    let meet = || ("meet", json!({}));
    let (server, project) = one_reply("", vec![meet(), read("a.txt"), meet(), edit("a.txt", "one", "two")]);
    project.run("Go").exits(0);
    assert_eq!(server.last().results(), ["one", "one", "one", "Edited a.txt."]);
}

#[test]
fn after_a_denial_later_effects_are_skipped_and_reads_are_not() {
    let calls = vec![write("b.txt", "b", "create"), ("slow_copy", json!({})), delete("a.txt"), read("b.txt")];
    for rule in ["deny", "ask"] {
        let policy = format!("governance_config: {{policy: {{{rule}: [{{capability: tool.local.call}}]}}}}");
        let (server, project) = one_reply(&policy, calls.clone());
        if project.run("Go").code == 3 {
            assert_eq!(project.read("a.txt"), "one");
            project.omni(&["deny", "last", "--resume"]).exits(0);
        }
        let [created, denied, skipped, read] = server.last().results().try_into().unwrap();
        assert_eq!([created, read], ["Created b.txt.", "b"]);
        assert_has(denied, "Denied");
        assert_has(skipped, "Skipped, because an earlier call in this reply was denied");
        assert_eq!(project.read("a.txt"), "one");
    }
}

#[test]
fn a_delegation_does_not_start_beside_an_earlier_call_that_the_policy_denies() {
    let calls = vec![read("a.txt"), ("spawn_subagents", json!({"subagents": [worker("w")]}))];
    let policy = "governance_config: {policy: {deny: [{capability: workspace.files.read}]}}";
    let (server, project) = one_reply(&format!("enable_subagents: true, {policy}"), calls);
    assert_eq!(project.run("Go").exits(0).json()["children"]["total"], 0);
    assert_has(server.last().result(), "Skipped");
}

#[test]
fn a_persons_decision_on_one_delegation_does_not_decide_another_that_asked_with_it() {
    let spawn = |name| ("spawn_subagents", json!({"subagents": [worker(name)]}));
    let policy = "governance_config: {policy: {ask: [{capability: subagent.spawn}]}}";
    for (first, mode, started) in [("deny", "pause", 1), ("approve", "deny", 2)] {
        let (_server, project) = one_reply(&format!("enable_subagents: true, {policy}"), vec![spawn("a"), spawn("b")]);
        let asked = project.run("Go").exits(3).json()["approvals"].clone();
        let [a, b] = [0, 1].map(|at| asked[at]["approval_id"].as_str().unwrap());
        project.omni(&[first, a]).exits(0);
        if first == "deny" {
            project.omni(&["resume", "last"]).exits(3);
        }
        project.omni(&["approve", b, "--resume", "--approvals", mode]);
        assert_eq!(project.status("last")["children"]["total"], started);
    }
}

//! Runs that are started, followed, decided and resumed over HTTP.

use reqwest::Method;

use super::{Served, TOKEN, deleting_team};
use crate::support::*;

fn approval_path(run: &str, report: &Value) -> String {
    format!("{run}/approvals/{}", report["approvals"][0]["approval_id"].text())
}

#[test]
fn the_server_and_the_command_line_see_the_same_runs() {
    let server = Server::start(|request| match request.tool("final_answer") {
        Some(_) => Reply::call("final_answer", json!({"n": 4})),
        None => Reply::text("hello"),
    });
    let project = Project::new(&server, SOLO);
    let by_cli = project.run("Greet").exits(0).run_id();
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Count", "chat_id": by_cli, "schema": {"n": "integer"}, "tags": ["api"]}));
    let report = served.until(&run, "succeeded");
    assert_eq!([&report["output"], &report["tags"]], [&json!({"n": 4}), &json!(["api"])]);
    assert_eq!(server.last().said_by("user"), ["Greet", "Count"]);

    assert_eq!(report, project.status("last"));
    for (path, command) in [("/trace", "trace"), ("/messages", "messages")] {
        assert_eq!(served.get(&format!("{run}{path}")).is(200), project.omni(&[command, "last", "--json"]).json());
    }
    assert_eq!(served.get("/runs").is(200), project.omni(&["runs", "--json"]).json());
    assert_eq!(served.get("/runs?limit=1").is(200), json!([report]));
    assert_eq!(served.get(&format!("/runs/{}", &by_cli[..8])).is(200)["response"], "hello");
}

#[test]
fn a_childs_ask_is_decided_once_and_the_run_goes_on_by_itself() {
    let (_server, project) = deleting_team();
    project.write("b.txt", "b");
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Tidy"}));
    let paused = served.until(&run, "awaiting_approval");
    assert_eq!(paused["approvals"][0]["agent_id"], "coder");

    let approval = approval_path(&run, &paused);
    served.post(&approval, json!({"decision": "maybe"})).refuses(400, "`approve` or `deny`");
    served.post(&format!("{run}/approvals/{:016}", 0), json!({"decision": "deny"})).refuses(404, "no approval");
    served.post(&approval, json!({"decision": "approve", "arguments": {"pth": "b.txt"}})).refuses(400, "do not suit");
    served.post(&approval, json!({"decision": "approve", "approver": "ada", "arguments": {"path": "b.txt"}})).is(200);
    served.post(&approval, json!({"decision": "deny"})).refuses(409, "already approved by ada");
    served.until(&run, "succeeded");
    assert!(project.exists("a.txt") && !project.exists("b.txt"));
}

#[test]
fn a_denial_from_the_command_line_reaches_a_served_run() {
    let (_server, project) = deleting_team();
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Tidy"}));
    served.until(&run, "awaiting_approval");
    project.omni(&["deny", "last", "--note", "keep it"]).exits(0);
    assert_has(served.until(&run, "succeeded")["response"].text(), "keep it");
}

#[test]
fn runs_are_resumed_after_the_server_is_killed_or_stopped() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (server, project) = deleting_team();
        let mut served = Served::start(&project);
        let run = served.run(json!({"query": "Tidy"}));
        let approval = approval_path(&run, &served.until(&run, "awaiting_approval"));
        served.post(&format!("{run}/resume"), json!({})).refuses(409, "already driving");
        served.process.signal(signal);
        served.process.wait();

        let served = Served::start(&project);
        served.post(&approval, json!({"decision": "approve"})).is(200);
        served.send(served.request(Method::POST, &format!("{run}/resume")).bearer_auth(TOKEN)).is(202);
        served.until(&run, "succeeded");
        assert_eq!((server.count(), project.exists("a.txt")), (4, false));
    }
}

#[test]
fn a_budget_pauses_a_run_until_a_resume_raises_it() {
    let (_server, project) = deleting_team();
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Tidy", "approvals": "approve", "budget": {"model_calls": 1}}));
    assert_eq!(served.until(&run, "awaiting_budget")["budget"]["meter"], "model_calls");
    served.post(&format!("{run}/resume"), json!({"approvals": "approve", "budget": {"model_calls": 4}})).is(202);
    served.until(&run, "succeeded");
}

#[test]
fn a_run_is_steered_and_cancelled() {
    let (gate, held) = Gate::pair();
    let server = Server::steps([Reply::call("ls", json!({})).after(&held), Reply::hang()]);
    let project = Project::new(&server, SOLO);
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Look"}));
    gate.wait_for(1);
    served.post(&format!("{run}/steer"), json!({"text": "only src/"})).is(200);
    gate.open();
    wait_until("the next step is asked", || server.count() == 2);
    assert_eq!(server.last().last(), "only src/");

    for _ in 0..2 {
        assert_eq!(served.post(&format!("{run}/cancel"), json!({})).is(200)["status"], "cancelled");
    }
    served.post(&format!("{run}/steer"), json!({"text": "more"})).refuses(409, "has ended");
}

#[test]
fn events_stream_while_they_happen_and_go_on_from_any_id() {
    let (_server, project) = deleting_team();
    let served = Served::start(&project);
    let run = served.run(json!({"query": "Tidy"}));
    let events = || served.request(Method::GET, &format!("{run}/events")).bearer_auth(TOKEN);
    let stream = served.runtime.block_on(async {
        let mut response = events().send().await.unwrap();
        let mut heard = Vec::new();
        while !String::from_utf8_lossy(&heard).contains("approval_request") {
            heard.extend(response.chunk().await.unwrap().unwrap());
        }
        project.omni(&["approve", "last"]).exits(0);
        heard.extend(response.bytes().await.unwrap());
        String::from_utf8(heard).unwrap()
    });

    let messages =
        |stream: &str| Vec::from_iter(stream.split("\n\n").filter(|it| it.contains("data: ")).map(String::from));
    let all = messages(&stream);
    let data = |message: &String| message.split_once("data: ").unwrap().1.parse::<Value>().unwrap();
    assert!(all[0].starts_with("id: 1\n") && data(&all[0])["type"] == "run_start");
    assert!(all.iter().map(data).any(|event| event["type"] == "tool_result" && event["agent_id"] == "coder"));
    let end = all.last().unwrap();
    assert!(end.starts_with("event: end\n") && data(end)["status"] == "succeeded");
    assert_eq!(messages(&served.send(events().header("Last-Event-ID", "5")).text), all[5..]);

    let coder = project.trace("last").agent("coder")["run_id"].text().to_owned();
    let own = messages(&served.get(&format!("/runs/{coder}/events")).text);
    assert!(own.len() > 2 && own.iter().all(|message| data(message)["run_id"] == coder));
}

#[test]
fn a_timeout_is_seconds_or_a_duration() {
    let server = Server::start(|_| Reply::hang());
    let project = Project::new(&server, SOLO);
    let served = Served::start(&project);
    for timeout in [json!(0.05), json!("50ms")] {
        served.until(&served.run(json!({"query": "Wait", "timeout": timeout})), "interrupted");
    }
}

#[test]
fn continue_goes_on_with_the_last_run() {
    let server = Server::start(|_| Reply::text("hello"));
    let project = Project::new(&server, SOLO);
    let served = Served::start(&project);
    served.post("/runs", json!({"query": "Again", "continue": true})).refuses(400, "no run to continue");
    let first = project.run("Greet").exits(0).run_id();
    served.post("/runs", json!({"query": "Again", "continue": true, "chat_id": first})).refuses(400, "both");
    served.run(json!({"query": "Again", "continue": true}));
    assert_eq!(served.until("/runs/last", "succeeded")["chat_id"], first);
    assert_eq!(server.last().said_by("user"), ["Greet", "Again"]);
}

#[test]
fn a_request_may_hold_fractions_and_long_integers() {
    let server = Server::steps([Reply::text("done")]);
    let project = Project::new(&server, SOLO);
    let served = Served::start(&project);
    let provenance: Value = r#"{"id":123456789012345678901234567891}"#.parse().unwrap();
    let run = served.run(json!({
        "query": "Go", "timeout": 600.5, "backoff": [0.25, 1.5], "budget": {"model_calls": 2.5}, "provenance": provenance,
    }));
    assert_eq!(served.until(&run, "succeeded")["provenance"].to_string(), r#"{"id":123456789012345678901234567891}"#);
}

//! One ledger for a whole family.

use std::time::Duration;

use crate::support::*;

/// Two dollars and ten dollars a million tokens.
const PRICED: &str = "model_config: {provider: openai-compatible, model: scripted, base_url: '$URL', price: {input: 2, cached: 1, output: 10}}";

fn output_bound(request: &Request) -> Option<u64> {
    request.body["max_tokens"].as_u64().or(request.body["max_completion_tokens"].as_u64())
}

/// The tokens of a model that reads three bytes to a token, and writes as much as it is allowed.
fn greedy(request: &Request) -> (u64, u64) {
    (request.bytes.len() as u64 / 3, output_bound(request).unwrap_or(100_000))
}

/// Runs fifteen workers that never finish into `budget`. Gives what they asked for, and the report.
fn exhaust(budget: &str) -> (Vec<Request>, Value) {
    let server = Server::start(|request| {
        let reply = match request.worker() {
            Some(name) => Reply::write(&format!("{name}/{}", request.step()), "").delayed(Duration::from_millis(20)),
            None => Reply::spawn(workers(15)),
        };
        let (input, output) = greedy(request);
        reply.usage(input, output)
    });
    let model = PRICED.replace("price:", "max_tokens: 1000, price:");
    let project = Project::new(&server, &(planner("") + &model));
    let output =
        project.omni(&["run", "--json", "--budget", budget, "Go"]).exits(4).says("omni resume").says("--budget");

    assert_eq!(output.json()["status"], "awaiting_budget");
    assert!(server.peak() > 1, "the workers must really compete");
    (server.requests(), output.json())
}

#[test]
fn fifteen_workers_never_pass_a_limit_on_calls() {
    let (requests, report) = exhaust("model_calls=40");
    assert_eq!(requests.len(), 40);
    assert_eq!(report["usage"]["model_calls"], 40);
}

#[test]
fn fifteen_workers_never_pass_a_limit_on_tool_calls() {
    assert_eq!(exhaust("tool_calls=25").1["usage"]["tool_calls"], 25);
}

#[test]
fn fifteen_workers_never_pass_a_limit_on_tokens() {
    let (requests, _) = exhaust("model_tokens=100000");
    let spent: u64 = requests.iter().map(greedy).map(|(input, output)| input + output).sum();
    assert!((90_000..=100_000).contains(&spent), "{spent}");
}

#[test]
fn fifteen_workers_never_pass_a_limit_on_dollars() {
    let (requests, report) = exhaust("model_cost_usd=0.5");
    let spent = requests.iter().map(greedy).map(|(input, output)| 2 * input + 10 * output).sum::<u64>() as f64 / 1e6;
    assert!((0.45..=0.5).contains(&spent), "{spent}");
    assert!((report["usage"]["cost_usd"].as_f64().unwrap() - spent).abs() < 1e-9, "{report:#}");
}

#[test]
fn a_request_carries_an_output_bound_only_under_a_token_or_dollar_limit() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, &format!("{SOLO}\n{PRICED}"));
    let bound_under = |budget| {
        project.omni(&["run", "--budget", budget, "Go"]).exits(0);
        output_bound(&server.last())
    };
    assert_eq!(bound_under("model_calls=5"), None);
    assert!(bound_under("model_tokens=8000").is_some_and(|bound| bound < 8000));
    assert!(bound_under("model_cost_usd=0.05").is_some_and(|bound| bound < 5000));
}

#[test]
fn a_run_waits_for_open_reservations_instead_of_pausing() {
    // Only a few reservations fit at once, but what is really used is a fraction of the limit.
    let server =
        Server::spawning(workers(15), |name, request| diligent(name, request).delayed(Duration::from_millis(20)));
    let project = Project::new(&server, &planner("model_config: {max_tokens: 4000}"));
    let output = project.omni(&["run", "--json", "--budget", "model_tokens=25000", "Go"]).exits(0);
    assert_eq!(output.spawned()["successful"], 15);
}

#[test]
fn resume_raises_the_limit_and_repeats_nothing() {
    let server = Server::spawning(workers(3), diligent);
    let project = Project::new(&server, &(planner("") + "budget: {model_calls: 3}"));
    project.run("Go").exits(4).says("model_calls");

    project.omni(&["resume", "last"]).exits(4);
    assert_eq!(server.count(), 3);
    project.omni(&["resume", "last", "--budget", "model_calls=5"]).exits(4);
    assert_eq!(server.count(), 5);
    let output = project.omni(&["resume", "last", "--json", "--budget", "model_calls=8"]).exits(0);
    assert_eq!((server.count(), &output.spawned()["successful"]), (8, &json!(3)));
}

#[test]
fn a_killed_call_keeps_its_charge() {
    let (gate, held) = Gate::pair();
    let server = Server::steps([Reply::text("Done").after(&held)]);
    let project = Project::new(&server, SOLO);
    let mut run = project.command(&["run", "--budget", "model_calls=1", "Go"]).spawn();
    gate.wait_for(1);
    run.kill();
    gate.open();

    project.omni(&["resume", "last"]).exits(4);
    assert_eq!(server.count(), 1);
    assert_eq!(project.omni(&["resume", "last", "--budget", "model_calls=2"]).exits(0).stdout, "Done\n");
}

#[test]
fn models_start_a_hundred_children_by_default() {
    let server = Server::start(|request| match request.task().as_str() {
        "Go" => Reply::calls((0..101).map(|n| ("delegate_helper", json!({"query": n.to_string()})))).then_echo(request),
        _ => Reply::text("helped"),
    });
    let team = "agents: {lead: {system_instruction: Lead., sub_agents: [helper]}, helper: {system_instruction: Help.}}";
    let project = Project::new(&server, team);

    assert_eq!(project.run("Go").exits(4).says("subagent_runs").json()["children"]["total"], 100);
    let report = project.omni(&["resume", "last", "--json", "--budget", "subagent_runs=101"]).exits(0).json();
    assert_eq!(report["children"], json!({"total": 101, "failed": 0}));
}

#[test]
fn a_dollar_limit_needs_a_price_for_every_model_that_the_run_can_reach() {
    let server = Server::steps([Reply::text("Done")]);
    let profile = "worker_profiles: [{name: cheap, description: Cheap., model_config: {model: unpriced-model}}]";
    let project = Project::new(&server, &(planner(profile) + PRICED));

    project.omni(&["run", "--budget", "model_cost_usd=1", "Go"]).exits(2).says("unpriced-model").says("price");
    assert_eq!(server.count(), 0);
}

#[test]
fn an_empty_budget_asks_at_a_terminal() {
    let server = Server::steps([Reply::call("ls", json!({})), Reply::text("All done")]);
    let project = Project::new(&server, SOLO);
    let mut terminal = project.command(&["run", "--budget", "model_calls=1", "Go"]).terminal(24, 100);

    assert_has(terminal.wait_for("[y]"), "model_calls");
    assert_eq!(server.count(), 1);
    terminal.press("y");
    terminal.wait().exits(0).says("All done");
}

#[test]
fn workers_that_share_a_tight_budget_wait_rather_than_have_their_replies_cut() {
    let server = Server::spawning(workers(6), |name, request| {
        let reply = diligent(name, request).delayed(Duration::from_millis(20));
        match output_bound(request).unwrap() {
            bound @ ..1000 => Reply::text("Half").finish_reason("length").usage(600, bound),
            _ => reply.usage(600, 1000),
        }
    });
    let project = Project::new(&server, &planner(""));
    let output = project.omni(&["run", "--json", "--budget", "model_tokens=24000", "Go"]).exits(0);
    assert_eq!((server.count(), &output.spawned()["successful"]), (14, &json!(6)));
}

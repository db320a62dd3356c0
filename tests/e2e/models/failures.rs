//! Refusals, retries and cooldowns.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::*;

fn refusal(status: u16, error: Value) -> Reply {
    Reply::status(status, json!({"error": error}).to_string())
}

/// OpenRouter's way to say which of its limits refused a request.
fn over_limit(status: u16, source: &str) -> Reply {
    refusal(status, json!({"code": status, "message": "Slow down", "metadata": {"limit_source": source}}))
}

#[test]
fn hopeless_requests_fail_at_once_and_by_name() {
    let bad_key = json!({"message": "API key not valid.", "status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]});
    let tier_cap = json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    let blocked = |metadata| refusal(403, json!({"code": 403, "message": "Blocked", "metadata": metadata}));
    for (reply, named) in [
        (Reply::error(401, "Incorrect API key"), "refused the key in THE_KEY"),
        (refusal(400, bad_key), "refused the key in THE_KEY"),
        (
            refusal(404, json!({"type": "not_found_error", "message": "model: scripted"})),
            "does not serve the model scripted",
        ),
        (
            refusal(429, json!({"code": "insufficient_quota", "message": "You exceeded your current quota"})),
            "out of credit",
        ),
        (Reply::error(400, "Your credit balance is too low to access the Anthropic API."), "out of credit"),
        (Reply::error(429, "Quota exceeded for metric: requests, limit: 0, model: pro"), "spending limit"),
        (Reply::error(400, "scripted is not a valid model ID"), "does not serve the model scripted"),
        (Reply::error(402, "Pay up"), "out of credit"),
        (over_limit(402, "openrouter_in_flight_budget"), "out of credit"),
        (over_limit(402, "openrouter_key_limit"), "spending limit"),
        (over_limit(403, "openrouter_workspace_budget"), "spending limit"),
        (refusal(429, tier_cap), "spending limit"),
        (
            refusal(429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]})),
            "spending limit",
        ),
        (Reply::error(429, "Your project has exceeded its monthly spending cap."), "spending limit"),
        (Reply::error(429, "Your prepayment credits are depleted."), "out of credit"),
        (Reply::error(400, "You have reached your specified workspace API usage limits."), "spending limit"),
        (refusal(429, json!({"code": "organization_usage_limit_exceeded"})), "spending limit"),
        (refusal(429, json!({"code": "project_spend_limit_exceeded", "type": "insufficient_quota"})), "spending limit"),
        (blocked(json!({"reasons": ["violence"], "flagged_input": "Go"})), "refused the request"),
        (blocked(json!({"error_type": "content_policy_violation"})), "refused the request"),
        (blocked(json!({"error_type": "refusal"})), "refused the request"),
        (blocked(json!({"patterns": ["Go"]})), "refused the request"),
        (chat([json!({"error": {"code": "content_filter", "message": "Filtered"}})]), "Filtered"),
        (chat([json!({"error": {"code": "data_residency_mismatch", "message": "Wrong region"}})]), "Wrong region"),
        (Reply::status(422, r#"{"detail": "top_k is unknown"}"#), "top_k is unknown"),
        (chat([json!({"error": {"type": "invalid_request_error", "message": "No such role"}})]), "No such role"),
        (Reply::text("Half").finish_reason("content_filter"), "content filter"),
        (Reply::error(500, "Not again").header("x-should-retry", "false"), "Not again"),
        (Reply::error(429, "Not again").header("x-should-retry", "false"), "Not again"),
        (Reply::error(500, "model requires more system memory (9 GiB) than is available"), "smaller `context_window`"),
        (Reply::raw("<!doctype html>\n<p>Sign in</p>"), "web page"),
    ] {
        let server = in_turn([reply]);
        let project = solo(&server, "api_key_env: THE_KEY", "");
        let report = project.command(&["run", "--json", "Go"]).env("THE_KEY", "sk-wrong").run().exits(1).json();
        assert_eq!((report["termination_reason"].text(), server.count()), ("provider_error", 1), "{named}");
        assert_has(report["error"].text(), named);
    }
}

#[test]
fn a_partial_turn_is_thrown_away_and_tried_again() {
    let partial = Reply::text("Half an answer").and_call("write_file", json!({"path": "half", "content": ""}));
    let half = chunk(json!({"content": "Half an answer"}), None);
    for (failure, shown) in [
        (partial.clone().dropped(), "broke off"),
        (partial.clone().stalled(), "stalled"),
        (partial.finish_reason("error"), "broke off"),
        (Reply::hang(), "stalled"),
        (Reply::raw(events([half.clone()])), "ended early"),
        (Reply::raw(events([half.clone()]) + "data: {\"choi\n\n"), "not valid JSON"),
        (chat([half, json!({"error": {"message": "The GPU fell over"}})]), "The GPU fell over"),
        (Reply::error(400, "Once more").header("x-should-retry", "true"), "Once more"),
        (Reply::status(502, "<html>Bad gateway</html>"), "502"),
    ] {
        let server = in_turn([failure, Reply::text("Whole")]);
        let project = solo(&server, if shown == "stalled" { "stall_timeout: 1" } else { "" }, "");
        assert_eq!(project.omni(&["run", "Go"]).exits(0).says(shown).stdout, "Whole\n");
        assert!(!project.exists("half"));
        assert_eq!(server.requests()[0].bytes, server.last().bytes);
    }
}

#[test]
fn errors_inside_the_other_formats_are_tried_again() {
    let failed = json!({"status": "failed", "error": {"code": "server_error", "message": "Try later"}});
    for (provider, event) in [
        ("anthropic", json!({"type": "error", "error": {"type": "overloaded_error", "message": "Try later"}})),
        ("openai", json!({"type": "response.failed", "response": failed})),
        ("openai", json!({"type": "error", "code": "rate_limit_exceeded", "message": "Try later"})),
        ("gemini", json!({"error": {"code": 503, "status": "UNAVAILABLE", "message": "Try later"}})),
    ] {
        let failure = Reply::raw(events([event]));
        let server =
            Server::start(move |request| if request.index == 0 { failure.clone() } else { plain_answer(request) });
        let project = solo(&server, &format!("provider: {provider}, model: m"), "");
        assert_has(project.omni(&["run", "Go"]).exits(0).says("Try later").stdout, PARIS);
    }
}

#[test]
fn a_rate_limit_inside_an_azure_stream_is_known_for_one() {
    let error = json!({"type": "too_many_requests", "code": "no_capacity", "message": "High demand"});
    let server = in_turn([
        Reply::raw(events([json!({"type": "error", "error": error})])),
        Reply::raw(recording("responses-text.sse")),
    ]);
    solo(&server, "provider: azure, model: ours", "").run("Go").exits(0).says("is limiting requests");
}

#[test]
fn the_delay_that_a_server_asks_for_is_honoured() {
    let limited = || Reply::error(429, "Slow down");
    let in_body = json!({"status": "RESOURCE_EXHAUSTED", "message": "Slow down", "details": [{"retryDelay": "1.2s"}]});
    for (reply, millis) in [
        (Reply::error(503, "Slow down").header("retry-after", "1"), 1000),
        (limited().header("retry-after", "200").header("retry-after-ms", "1100"), 1100),
        (refusal(429, in_body), 1200),
        (refusal(429, json!({"message": "Slow down", "details": [{"retryDelay": "1300ms"}]})), 1300),
        (Reply::error(429, "Slow down. Please try again in 1.298s. Visit us."), 1298),
        (Reply::error(429, "Slow down. Please retry after 2 seconds."), 2000),
        (over_limit(402, "openrouter_in_flight_budget").header("retry-after", "1"), 1000),
        (limited().header("retry-after", "-1e999"), 0),
    ] {
        let server = in_turn([reply, Reply::text("Done")]);
        solo(&server, "", "").run("Go").exits(0).says("Slow down");
        assert!(server.last().at - server.requests()[0].at >= Duration::from_millis(millis));
    }
}

#[test]
fn an_outage_leaves_the_run_to_be_resumed() {
    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    for (model, reply, tries) in [
        ("max_retries: 2", Reply::error(500, "Down for now"), 3),
        ("", Reply::error(429, "Down for now").header("retry-after", &tomorrow), 1),
    ] {
        let server = in_turn(std::iter::repeat_n(reply, tries).chain([Reply::text("Back")]));
        let project = solo(&server, model, "");
        let output = project.run("Go").says("Down for now").says("omni resume");
        assert_eq!((output.json()["status"].text(), server.count()), ("interrupted", tries));
        assert_eq!(project.omni(&["resume", "last"]).exits(0).stdout, "Back\n");
    }
}

#[test]
fn a_port_where_nothing_listens_is_soon_given_up() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let project = Project::bare();
    let address = socket.local_addr().unwrap();
    project
        .write("t.yaml", format!("model_config: {{provider: ollama, model: m, base_url: 'http://{address}'}}\n{SOLO}"));
    let started = Instant::now();
    let output = project
        .omni(&["run", "--team", "t.yaml", "Go"])
        .says(&format!("{address} cannot be reached"))
        .says("its address");
    // The usual retries would take longer than this.
    assert!(output.code != 0 && started.elapsed() < Duration::from_secs(25));
}

#[test]
fn fifteen_workers_share_a_server_that_admits_two() {
    let busy = AtomicUsize::new(0);
    let refused = Arc::new(AtomicUsize::new(0));
    let counted = refused.clone();
    let server = Server::spawning(workers(15), move |name, request| {
        if busy.fetch_update(SeqCst, SeqCst, |busy| (busy < 2).then_some(busy + 1)).is_err() {
            counted.fetch_add(1, SeqCst);
            return Reply::error(429, "Two at a time").header("retry-after", "1");
        }
        std::thread::sleep(Duration::from_millis(50));
        busy.fetch_sub(1, SeqCst);
        diligent(name, request)
    });
    assert_eq!(Project::new(&server, &planner("")).run("Go").exits(0).spawned()["successful"], 15);
    // Up to thirteen in the first rush, and then one now and again to see whether there is more room.
    assert!(refused.load(SeqCst) <= 25, "{refused:?} refusals");
}

#[test]
fn fifteen_workers_do_not_storm_a_full_server_that_names_no_delay() {
    let busy = AtomicUsize::new(0);
    let refused = Arc::new(AtomicUsize::new(0));
    let counted = refused.clone();
    let server = Server::spawning(workers(15), move |name, request| {
        if busy.fetch_update(SeqCst, SeqCst, |busy| (busy < 2).then_some(busy + 1)).is_err() {
            counted.fetch_add(1, SeqCst);
            return Reply::error(529, "Overloaded");
        }
        std::thread::sleep(Duration::from_millis(200));
        busy.fetch_sub(1, SeqCst);
        diligent(name, request)
    });
    assert_eq!(Project::new(&server, &planner("")).run("Go").exits(0).spawned()["successful"], 15);
    assert!(refused.load(SeqCst) <= 25, "{refused:?} refusals");
}

#[test]
fn a_chance_refusal_does_not_narrow_the_endpoint() {
    for status in [429, 529] {
        let (gate, held) = Gate::pair();
        let first_try = AtomicUsize::new(0);
        let server = Server::spawning(workers(6), move |name, request| {
            if name == "w0" && first_try.fetch_add(1, SeqCst) == 0 {
                held.wait_for(5);
                return Reply::error(status, "Unlucky");
            }
            diligent(name, request).after(&held)
        });
        let project = Project::new(&server, &planner(""));
        let mut running = project.command(&["run", "Go"]).spawn();
        // The refused request comes back while the five others are still open.
        gate.wait_for(6);
        gate.open();
        running.wait().exits(0);
    }
}

#[test]
fn a_broken_stream_is_charged_its_input_and_the_output_that_arrived() {
    let broken = Reply::text("word ".repeat(80)).dropped();
    let server = in_turn([broken, Reply::text("Done")]);
    let project = solo(&server, "price: {input: 1, output: 1000}", "");
    // Had the first request kept what was reserved for its reply, too little would be left for the second.
    let report = project.omni(&["run", "--json", "--budget", "model_cost_usd=1", "Go"]).exits(0).json();
    let [input, _, output] = tokens(&report);
    let bytes = server.last().bytes.len() as u64;
    assert!((bytes / 6..bytes / 3).contains(&(input - 100)), "{input} of {bytes}");
    assert_eq!([output, report["usage"]["model_calls"].as_u64().unwrap()], [100 + 10, 2]);
}

#[test]
fn a_broken_stream_is_charged_the_input_that_anthropic_counted() {
    let usage = json!({"input_tokens": 7, "cache_read_input_tokens": 9000});
    let start = json!({"type": "message_start", "message": {"id": "msg", "content": [], "usage": usage}});
    let server = in_turn([Reply::raw(events([start])), claude_says([text_block("Done")], "end_turn")]);
    assert_eq!(tokens(&solo(&server, CLAUDE, "").run("Go").exits(0).json()), [9007 + 100, 9000, 10]);
}

#[test]
fn one_refusal_holds_back_every_agent_and_the_width_grows_again() {
    let (gate, held) = Gate::pair();
    let (finish, both) = Gate::pair();
    let refused_at = Arc::new(Mutex::new(None));
    let refused = refused_at.clone();
    let server = Server::spawning(workers(2), move |name, request| match (name, request.step()) {
        ("w0", 0) if refused.lock().is_none() => {
            held.wait_for(1);
            *refused.lock() = Some(Instant::now());
            Reply::error(429, "Slow down").header("retry-after", "2")
        }
        ("w1", 0) => Reply::write("w1.md", "").after(&held),
        ("w0", 0) => Reply::write("w0.md", ""),
        (_, step @ ..12) => Reply::call("glob", json!({"pattern": format!("{step}*")})),
        _ => Reply::text("Done").after(&both),
    });
    let project = Project::new(&server, &planner(""));
    let mut running = project.command(&["run", "Go"]).spawn();
    running.wait_for_stderr("Slow down");
    gate.open();
    finish.wait_for(2);
    finish.open();
    running.wait().exits(0);
    assert!(server.requests_by("w1")[1].at - refused_at.lock().unwrap() >= Duration::from_secs(2));
}

#[test]
fn a_third_of_all_requests_fail_and_no_tool_runs_twice() {
    let dice = Mutex::new(fastrand::Rng::with_seed(7));
    let server = Server::spawning(workers(15), move |name, request| {
        let append = json!({"path": format!("{name}.md"), "content": request.step().to_string(), "mode": "append"});
        let reply = if request.step() < 2 { Reply::call("write_file", append) } else { Reply::text("Done") };
        match dice.lock().u8(..12) {
            0 => Reply::error(429, "Slow down").header("retry-after-ms", "50"),
            1 => Reply::error(500, "Oops"),
            2 => reply.dropped(),
            3 => reply.stalled(),
            _ => reply,
        }
    });
    let model = "model_config: {provider: openai-compatible, model: m, base_url: '$URL', stall_timeout: 1}";
    let project = Project::new(&server, &(planner("") + model));
    assert_eq!(project.run("Go").exits(0).spawned()["successful"], 15);
    (0..15).for_each(|worker| assert_eq!(project.read(format!("w{worker}.md")), "01"));
    assert!(server.count() > 2 + 45 + 10, "too few failed: {}", server.count());
}

#[test]
fn openrouters_cost_includes_what_a_customers_own_key_is_charged() {
    for (own_key, cost) in [(true, 0.75), (false, 0.25)] {
        let details = json!({"upstream_inference_cost": 0.5});
        let usage = json!({"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25, "is_byok": own_key, "cost_details": details});
        let server =
            in_turn([chat([chunk(json!({"content": "Hi"}), Some("stop")), json!({"choices": [], "usage": usage})])]);
        let project = Project::new(
            &server,
            &format!("{SOLO}\nmodel_config: {{provider: openrouter, model: a/b, base_url: '$URL'}}"),
        );
        assert_eq!(project.run("Go").exits(0).json()["usage"]["cost_usd"], cost);
    }
}

#[test]
fn a_reply_of_nothing_but_keep_alives_is_given_up_in_the_end() {
    let server = in_turn([Reply::text("").kept_alive(), Reply::text("Done")]);
    let output = solo(&server, "stall_timeout: 0.5", "").omni(&["run", "Go"]).exits(0).says("only keep-alives for 3s");
    assert_eq!(output.stdout, "Done\n");
}

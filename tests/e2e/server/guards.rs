//! What the server refuses.

use reqwest::Method;

use super::{Served, TOKEN, deleting_team};
use crate::support::*;

#[test]
fn every_route_but_health_needs_the_token() {
    let (server, project) = deleting_team();
    let served = Served::start(&project);
    let document = served.get("/openapi.json").is(200);
    let mut routes = vec![(Method::GET, "/openapi.json".to_owned()), (Method::GET, "/absent".to_owned())];
    for (path, operations) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/health") {
        let methods = operations.as_object().unwrap().keys().map(|method| method.to_uppercase().parse().unwrap());
        routes.extend(methods.map(|method| (method, path.replace(['{', '}'], ""))));
    }
    assert_eq!(routes.len(), 12);
    for (method, path) in routes {
        let request = || served.request(method.clone(), &path).json(&json!({"query": "Tidy"}));
        for request in [request(), request().bearer_auth("open"), request().header("authorization", TOKEN)] {
            served.send(request).refuses(401, "Bearer");
        }
    }
    assert_eq!(served.send(served.request(Method::GET, "/health")).is(200)["status"], "ok");
    assert_eq!(server.count(), 0);
    assert_lacks(served.process.stdout() + &served.process.stderr(), TOKEN);
}

#[test]
fn without_a_token_each_server_makes_its_own() {
    let (_server, project) = deleting_team();
    let start = || Served::from(project.command(&["serve", "--port", "0", "--json"]).env("OMNI_TOKEN", ""));
    let one = start();
    let other = start();
    let token = one.process.stdout().parse::<Value>().unwrap()["token"].text().to_owned();
    assert!(one.url.starts_with("http://127.0.0.1:") && token.len() >= 32);
    one.send(one.request(Method::GET, "/runs").bearer_auth(&token)).is(200);
    other.send(other.request(Method::GET, "/runs").bearer_auth(&token)).is(401);
    one.send(one.request(Method::GET, "/runs").bearer_auth("")).is(401);
    project.omni(&["serve", "--port", one.url.rsplit(':').next().unwrap()]).exits(2).says("--port");
}

#[test]
fn bad_requests_are_named_and_start_nothing() {
    let (_server, project) = deleting_team();
    let served = Served::start(&project);
    for (body, cause) in [
        (json!({}), "missing field `query`"),
        (json!(["Tidy"]), "must be a JSON object"),
        (json!({"query": " "}), "the task is empty"),
        (json!({"query": "x", "agent": "codr"}), "unknown agent `codr`"),
        (json!({"query": "x", "verify": "true"}), "unknown field `verify`"),
        (json!({"query": "x", "team": "other.yaml"}), "unknown field `team`"),
        (json!({"query": "x", "schema": {"a": "strng"}}), "the schema is not valid"),
        (json!({"query": "x", "timeout": "soon"}), "`timeout` is not a duration"),
        (json!({"query": "x", "timeout": true}), "`timeout` must be a number of seconds"),
        (json!({"query": "x", "timeout": -1}), "`timeout` must be a number of seconds"),
        (json!({"query": "x", "budget": {"model_calls": -1}}), "0 or more"),
        (json!({"query": "x", "budget": {"model_cost_usd": 1}}), "price"),
    ] {
        served.post("/runs", body).refuses(400, cause);
    }
    served.post("/runs", json!({"query": "x".repeat(16 << 20)})).refuses(413, "16 MiB");
    let twice = served.request(Method::POST, "/runs").body(r#"{"query": "x", "query": "y"}"#);
    served.send(twice.bearer_auth(TOKEN)).refuses(400, "duplicate field `query`");
    served.get("/runs/ffff").refuses(404, "there is no run");
    served.get("/runs?limit=many").refuses(400, "limit");
    served.get("/absent").refuses(404, "Not Found");
    served.post("/health", json!({})).refuses(405, "Method Not Allowed");
    assert_eq!(served.get("/runs").is(200), json!([]));
}

#[test]
fn a_team_file_that_comes_to_need_trust_starts_no_run() {
    let (_server, mut project) = deleting_team();
    project.omni(&["trust"]).exits(0);
    project.team = None;
    let served = Served::start(&project);
    project.write("agents.yaml", project.read("agents.yaml") + "hooks: {run_start: [touch, ran]}\n");
    served.post("/runs", json!({"query": "Tidy"})).refuses(400, "trust");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_the_server_true_to_its_document() {
    let (_server, project) = deleting_team();
    // With `deny` the run does not wait for a person, so its stream of events ends.
    let serve = project.command(&["serve", "--port", "0", "--json", "--approvals", "deny"]);
    let served = Served::from(serve.env("OMNI_TOKEN", TOKEN));
    let ended = served.run(json!({"query": "Tidy"}));
    served.until(&ended, "succeeded");

    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,\
                  ignored_auth";
    let settings = format!("[parameters]\n\"path.id\" = \"{}\"\n", &ended["/runs/".len()..]);
    project.write(project.home.join("schemathesis.toml"), settings);
    let fuzz = project.program("schemathesis").dir(&project.home).deadline(DEADLINE * 6);
    let fuzz = fuzz.args(["run", &format!("{}/openapi.json", served.url), "--checks", checks, "--seed", "1"]);
    let output = fuzz.args(["--max-examples", "30", "--header", &format!("Authorization: Bearer {TOKEN}")]).run();
    assert_has(output.exits(0).stdout, "Tested: 11");
    assert_lacks(served.process.stderr(), "panicked");
}

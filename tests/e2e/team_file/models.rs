//! Which model each agent gets, and where its key goes.

use super::{check, checked, found};
use crate::support::*;

#[test]
fn the_first_key_that_is_set_picks_a_model_with_a_known_price() {
    let project = found("budget: {model_cost_usd: 1}\nagents: {a: }");
    project.omni(&["run", "Go"]).exits(2).says("no model is named").says("OPENAI_API_KEY").says("--model");
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];
    for (first, provider) in ["openai", "anthropic", "gemini", "openrouter"].into_iter().enumerate() {
        let command = project.command(&["check", "--json"]).env("OPENAI_API_KEY", "");
        let output = keys[first..].iter().fold(command, |command, key| command.env(key, "key")).run().exits(0);
        assert_eq!(output.json()["agents"][0]["api_key_env"], keys[first]);
        output.says(&format!("using {provider}/")).says(keys[first]);
    }
}

#[test]
fn the_model_option_sets_the_default_and_takes_no_key_along() {
    let project = found(
        "model_config: {provider: openai, model: big}\n\
         agents: {a: {model_config: {api_key_env: OPENAI_API_KEY}}, b: {model_config: {provider: openai, model: own}}}",
    );
    let agents = check(&project, &[]).env("OMNI_MODEL", "ollama/org/small").run().exits(0).json()["agents"].take();
    assert_eq!(agents.column("model"), ["org/small", "own"]);
    assert_eq!(agents.column("api_key_env"), [json!(null), json!("OPENAI_API_KEY")]);
    assert_eq!(checked(&project, &["--model", "openai/other"])["agents"].column("model"), ["other", "own"]);
    check(&project, &["--model", "gpt"]).run().exits(2).says("PROVIDER/MODEL");
}

#[test]
fn numbers_may_come_from_the_environment() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "model_config: {base_url: '$URL', model: m, max_tokens: '${MOST}', temperature: '${HEAT:-0.5}'}";
    Project::new(&server, &format!("{team}\n{SOLO}")).command(&["run", "Go"]).env("MOST", "77").run().exits(0);
    assert_eq!([&server.last().body["max_tokens"], &server.last().body["temperature"]], [&json!(77), &json!(0.5)]);
}

#[test]
fn a_quoted_number_is_a_number() {
    let server = Server::start(|_| Reply::text("done"));
    let model = "model_config: {base_url: '$URL', model: m, max_tokens: '77', temperature: '0.5', stall_timeout: '30'}";
    let project = Project::new(&server, &format!("{model}\nbudget: {{model_calls: '3'}}\n{SOLO}"));
    project.run("Go").exits(0);
    assert_eq!([&server.last().body["max_tokens"], &server.last().body["temperature"]], [&json!(77), &json!(0.5)]);
    found("agents: {a: {max_steps: '0'}}").omni(&["check"]).exits(2).says("got 0");
}

#[test]
fn the_built_in_team_reaches_a_local_server_that_a_variable_names() {
    let server = Server::start(|_| Reply::text("done"));
    let project = Project::bare();
    let run = |model| project.command(&["run", "--model", model, "Go"]).env("OPENAI_API_KEY", "hosted");
    run("openai-compatible/m").run().exits(2).says("OMNI_BASE_URL");
    run("openai-compatible/m").env("OMNI_BASE_URL", &server.url).run().exits(0);
    run("ollama/m").env("OLLAMA_HOST", server.origin.trim_start_matches("http://")).run().exits(0);
    let reached =
        |request: &Request| request.path == "/v1/chat/completions" && request.header("authorization").is_none();
    assert_eq!(server.requests().iter().filter(|request| reached(request)).count(), 2);
}

#[test]
fn check_shows_only_what_the_named_agent_reaches() {
    let project =
        found("agents: {lead: {enable_subagents: true, worker_profiles: [explorer]}, a: {sub_agents: [b]}, b: }");
    for (agent, shown) in [("a", json!(["a", "b"])), ("lead", json!(["lead"])), ("explorer", json!(["explorer"]))] {
        assert_eq!(json!(checked(&project, &["--agent", agent])["agents"].column("name")), shown);
    }
}

#[test]
fn a_file_that_leaves_the_model_to_the_option_can_be_trusted_and_resumed() {
    let server = Server::steps([Reply::write("a.txt", "a"), Reply::text("done")]);
    let team = "model_config: {base_url: '$URL'}\npolicy: {ask: [{capability: '*'}]}\nagents: {a: }";
    let project = Project::new(&server, team);
    project.omni(&["trust"]).exits(0);
    project.omni(&["run", "--model", "openai-compatible/given", "Go"]).exits(3);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!((server.count(), server.last().model()), (2, "given"));
}

#[test]
fn laying_keeps_the_rest_only_for_the_same_endpoint_and_model() {
    let [first, second] = [(); 2].map(|()| Server::start(|_| Reply::text("done")));
    let team = "
        model_config:
          provider: openai-compatible
          model: ${BIG:-big}
          base_url: $URL
          api_key_env: TEAM_KEY
          headers: {X-Team: '${TEAM_KEY}!'}
          temperature: 0.5
          max_tokens: 77
          price: {input: 1, output: 1}
        agents:
          same: {model_config: {headers: {X-Own: mine}}}
          smaller: {model_config: {model: small}}
          moved: {model_config: {base_url: '${OTHER}'}}
    ";
    let project = Project::new(&first, team);
    let run = |agent: &str| {
        let command = project.command(&["run", "--json", "--agent", agent, "Go"]).env("OTHER", &second.url);
        command.env("TEAM_KEY", "k1").env("OPENAI_API_KEY", "k2").run().exits(0).json()["usage"]["cost_usd"].take()
    };
    let headers = |request: &Request| ["authorization", "x-team", "x-own"].map(|h| request.header(h).map(String::from));

    assert!(run("same").is_number());
    let sent = first.last();
    assert_eq!((sent.model(), &sent.body["max_tokens"]), ("big", &json!(77)));
    assert_eq!(headers(&sent), ["Bearer k1", "k1!", "mine"].map(|value| Some(value.to_owned())));

    assert!(run("smaller").is_null());
    let sent = first.last();
    assert_eq!(
        (sent.model(), &sent.body["max_tokens"], &sent.body["temperature"]),
        ("small", &json!(null), &json!(0.5))
    );
    assert_eq!(sent.header("authorization"), Some("Bearer k1"));

    run("moved");
    assert_eq!(headers(&second.last()), [None, None, None]);
    assert_eq!(second.last().body["temperature"], json!(null));
}

#[test]
fn a_files_base_url_never_gets_the_providers_usual_key() {
    for provider in ["openai", "anthropic", "gemini", "openrouter", "azure"] {
        let server = Server::start(|_| Reply::error(401, "no key"));
        let team = format!("model_config: {{provider: {provider}, model: m, base_url: '$URL'}}\nagents: {{a: }}");
        let project = Project::new(&server, &team);
        let keys =
            ["OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "AZURE_OPENAI"].map(|name| format!("{name}_API_KEY"));
        keys.iter().fold(project.command(&["run", "Go"]), |command, key| command.env(key, "hush")).run().exits(1);
        assert_lacks(format!("{} {:?}", server.last().path, server.last().headers), "hush");
    }
}

#[test]
fn check_shows_a_team_that_lacks_only_a_key() {
    let project = Project::bare();
    project.omni(&["check", "--model", "openai-compatible/m"]).exits(2).says("`omni init`");
    project.omni(&["init"]).exits(0);
    let output =
        project.omni(&["check"]).exits(2).says("Only a model, a key or a program is missing").says("OPENAI_API_KEY");
    assert_has(output.stdout, "files, execute, spawn_subagents");

    project.write("agents.yaml", "agents: {a: , b: {model_config: {model: m, base_url: nowhere}}}");
    assert_eq!(project.omni(&["check", "--agent", "b"]).exits(2).says("not an HTTP URL").stdout, "");
}

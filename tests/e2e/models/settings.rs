//! How `model_config` and an agent's settings reach the wire.

use super::*;

/// The one request of a run, and its trace.
fn asked(model: &str, agent: &str) -> (Request, Value) {
    let server = Server::start(plain_answer);
    let project = solo(&server, model, agent);
    project.run("Go").exits(0);
    (server.last(), project.trace("last").family[0].take())
}

#[test]
fn the_nearest_effort_is_sent_and_recorded() {
    let thinking = "/generationConfig/thinkingConfig";
    for (model, wanted, used, field, value) in [
        ("openai, model: gpt-5.4-mini", "max", "xhigh", "/reasoning/effort", json!("xhigh")),
        ("openai, model: gpt-5.4-mini", "minimal", "low", "/reasoning/effort", json!("low")),
        ("openai, model: gpt-5", "none", "minimal", "/reasoning/effort", json!("minimal")),
        ("openai, model: gpt-4.1", "high", "none", "/reasoning", json!(null)),
        ("anthropic, model: claude-sonnet-4-6", "xhigh", "high", "/output_config/effort", json!("high")),
        ("anthropic, model: claude-haiku-4-5", "none", "none", "/thinking/type", json!("disabled")),
        ("anthropic, model: claude-haiku-4-5, max_tokens: 4000", "high", "low", "/thinking/budget_tokens", json!(2048)),
        ("gemini, model: gemini-2.5-flash", "max", "xhigh", thinking, json!({"thinkingBudget": 24_576})),
        ("gemini, model: gemini-3.8-flash", "none", "low", thinking, json!({"thinkingLevel": "low"})),
        ("ollama, model: gpt-oss", "xhigh", "high", "/reasoning_effort", json!("high")),
        ("ollama, model: gpt-oss", "max", "max", "/reasoning_effort", json!("max")),
    ] {
        let (request, run) = asked(
            &format!("price: {{input: 1, output: 1}}, provider: {model}"),
            &format!("reasoning_effort: {wanted}"),
        );
        assert_eq!(request.body.pointer(field).unwrap_or(&Value::Null), &value, "{model}");
        assert_eq!(run["reasoning_effort"], used, "{model}");
    }
}

#[test]
fn the_bound_on_output_has_each_providers_name_and_is_absent_unless_needed() {
    for (provider, field) in [
        ("openai", "/max_output_tokens"),
        ("azure", "/max_output_tokens"),
        ("anthropic", "/max_tokens"),
        ("gemini", "/generationConfig/maxOutputTokens"),
        ("openrouter", "/max_tokens"),
        ("ollama", "/max_tokens"),
        ("openai-compatible", "/max_tokens"),
    ] {
        let model = format!("provider: {provider}, model: m, price: {{input: 1, output: 1}}");
        assert_eq!(
            asked(&format!("{model}, max_tokens: 321"), "").0.body.pointer(field),
            Some(&json!(321)),
            "{provider}"
        );
        assert_eq!(asked(&model, "").0.body.pointer(field).is_some(), provider == "anthropic", "{provider}");
    }
}

#[test]
fn a_field_that_the_server_refuses_by_name_is_changed_once_and_for_all() {
    for (model, refused, words, kept) in [
        (
            "max_tokens: 99",
            "max_tokens",
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_completion_tokens",
        ),
        ("provider: azure, model: ours", "include", "Encrypted content is not supported with this model.", "store"),
    ] {
        let server = Server::start(move |request| match (request.body.get(refused), request.index) {
            (Some(_), _) => Reply::error(400, words),
            (None, 1) if kept == "store" => Reply::raw(recording("responses-tool-call.sse")),
            (None, 1) => Reply::call("ls", json!({})),
            _ => plain_answer(request),
        });
        solo(&server, model, "").run("Go").exits(0);
        assert!(server.count() == 3 && server.last().body.get(kept).is_some(), "{model}");
    }
    assert!(asked("provider: openai, model: gpt-4.1", "").0.body.get("include").is_none());
}

#[test]
fn an_ollama_model_that_cannot_reason_is_asked_without_a_level() {
    let server = Server::start(|request| match request.body.get("reasoning_effort") {
        Some(_) => Reply::error(400, r#""gemma3" does not support thinking"#),
        None => plain_answer(request),
    });
    solo(&server, "provider: ollama, model: gemma3", "reasoning_effort: high").run("Go").exits(0);
    assert_eq!(server.requests().iter().filter(|request| request.path.ends_with("/completions")).count(), 2);
}

#[test]
fn a_base_url_may_be_written_as_each_providers_clients_take_it() {
    for (provider, base, path, header) in [
        ("openai", "", "/v1/responses", "authorization"),
        ("azure", "/", "/openai/v1/responses", "api-key"),
        ("azure", "/openai/v1/?api-version=preview", "/openai/v1/responses?api-version=preview", "api-key"),
        ("anthropic", "/proxy", "/proxy/v1/messages", "x-api-key"),
        ("gemini", "", "/v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key"),
        ("ollama", "/v1", "/api/show", "authorization"),
        ("openai-compatible", "/api/v4/", "/api/v4/chat/completions", "authorization"),
    ] {
        let server = in_turn([Reply::error(400, "Seen")]);
        let model = format!("{{provider: {provider}, model: m, base_url: '{}{base}', api_key_env: K}}", server.origin);
        let project = Project::new(&server, &format!("model_config: {model}\n{SOLO}"));
        project.command(&["run", "Go"]).env("K", "the-key\n").run().exits(1).says("Seen");
        assert_eq!(server.last().path, path);
        assert!(server.last().header(header).unwrap().ends_with("the-key"), "{provider}");
    }
}

#[test]
fn headers_temperature_and_extra_are_sent_and_no_key_is_made_up() {
    let server = Server::start(plain_answer);
    let project =
        solo(&server, "temperature: 0.5, headers: {X-Team: '${TEAM}'}, extra: {seed: 7, tags: ['${TEAM}']}", "");
    project.command(&["run", "Go"]).env("TEAM", "blue").env("OPENAI_API_KEY", "sk-other").run().exits(0);
    let request = server.last();
    assert_eq!((request.header("x-team"), request.header("authorization")), (Some("blue"), None));
    assert_eq!(
        json!([request.body["temperature"], request.body["seed"], request.body["tags"]]),
        json!([0.5, 7, ["blue"]])
    );
}

#[test]
fn ollama_is_free_and_an_unlisted_model_has_no_price() {
    assert_cost(&asked("provider: ollama, model: qwen3", "").1, 0.0);
    for model in ["provider: openai, model: not-listed", "provider: openai-compatible, model: gpt-5.4-mini"] {
        assert_eq!(asked(model, "").1["usage"]["cost_usd"], Value::Null);
    }
}

#[test]
fn a_tools_schema_is_loosened_for_the_provider_and_still_enforced() {
    let server = Server::start(|request| Reply::call("find", json!({"tags": []})).then_echo(request));
    let team = "
        tools:
          find:
            description: Finds a thing.
            command: [echo, found]
            parameters:
              type: object
              properties: {tags: {type: array}}
              oneOf: [{required: [id], properties: {id: {type: integer}}}, {required: [name], properties: {name: {type: string}}}]
        agents: {solo: {system_instruction: You find., tools: [find]}}";
    assert_lacks(Project::new(&server, team).run("Go").exits(0).json()["response"].text(), "found");
    let schema = server.last().tool("find").unwrap()["parameters"].clone();
    assert!(schema.get("oneOf").is_none());
    assert_has(schema["description"].text(), "oneOf");
    let properties =
        json!({"tags": {"type": "array", "items": {}}, "id": {"type": "integer"}, "name": {"type": "string"}});
    assert_eq!(schema["properties"], properties);
}

#[test]
fn odd_names_patterns_and_boolean_schemas_become_words() {
    let arguments = json!({"any": 1, "$top": 5, "word": "é"});
    let server = Server::start(move |request| Reply::call(request.tools()[0], arguments.clone()).then_echo(request));
    let team = r"
        tools:
          1find:
            description: Finds a thing.
            command: [cat]
            parameters:
              type: object
              properties: {any: true, $top: {type: integer}, word: {type: string, pattern: '^\p{L}+$'}}
              required: [any, $top]
              additionalProperties: false
        agents: {solo: {system_instruction: You find., tools: [1find]}}";
    let project = Project::new(&server, team);
    project.run("Go").exits(0);
    assert!(server.last().body["tools"][0]["function"]["parameters"]["properties"]["$top"].is_object());
    assert_eq!(project.omni(&["run", "--model", "openai-compatible/claude", "Go"]).exits(0).json()["$top"], 5);
    let tool = server.last().body["tools"][0]["function"].clone();
    assert!(tool["name"].text().starts_with("_1find"), "{tool}");
    let word = json!({"type": "string", "description": r"It must match ^\p{L}+$"});
    let description = r#"It also takes {"properties":{"$top":{"type":"integer"}},"required":["$top"]}"#;
    let properties = json!({"any": {}, "word": word});
    let required = ["any"];
    assert_eq!(
        tool["parameters"],
        json!({"type": "object", "properties": properties, "required": required, "description": description})
    );
}

#[test]
fn a_rule_for_keys_becomes_words_and_is_still_enforced() {
    let server = Server::start(|request| Reply::call("tag", json!({"labels": {"UPPER": "x"}})).then_echo(request));
    let team = "
        tools:
          tag:
            description: Tags.
            command: [echo, tagged]
            parameters: {labels: {type: object, propertyNames: {pattern: '^[a-z]+$'}}, propertyNames?: string}
        agents: {solo: {system_instruction: You tag., tools: [tag]}}";
    assert_has(Project::new(&server, team).run("Go").exits(0).json()["response"].text(), "UPPER");
    let labels = json!({"type": "object", "description": r#"Its keys must match {"pattern":"^[a-z]+$"}"#});
    let properties = json!({"labels": labels, "propertyNames": {"type": "string"}});
    assert_eq!(server.last().tool("tag").unwrap()["parameters"]["properties"], properties);
}

#[test]
fn a_schema_never_depends_on_response_format() {
    let server = in_turn([Reply::call("final_answer", json!({"n": 1}))]);
    assert_eq!(solo(&server, "", "output_schema: {n: integer}").run("Go").exits(0).json()["output"], json!({"n": 1}));
    assert!(server.last().body.get("response_format").is_none());
}

#[test]
fn long_and_odd_agent_names_become_distinct_tool_names() {
    let one = "a".repeat(59) + "1";
    let two = "a".repeat(59) + "2";
    let server = Server::start(|request| match request.working_tools().as_slice() {
        [] => Reply::text(request.system()),
        tools => Reply::calls(tools.iter().map(|tool| (tool, json!({"query": "Who?"})))).then_echo(request),
    });
    let names = [&*one, &two, "fact checker", "fact_checker"];
    let children = names.map(|name| format!("{name}: {{system_instruction: I am {name}., tools: []}}")).join(", ");
    let lead = format!("lead: {{system_instruction: Lead., tools: [], sub_agents: [{}]}}", names.join(", "));
    let report = Project::new(&server, &format!("agents: {{{lead}, {children}}}")).run("Go").exits(0).json();
    names.iter().for_each(|name| assert_has(report["response"].text(), &format!("I am {name}.")));
    let legal = |name: &&str| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    assert!(server.last().tools().iter().all(legal));
}

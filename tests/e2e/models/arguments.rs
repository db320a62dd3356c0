//! Calls that are sloppy, but can mean only one thing.

use super::*;

/// What a tool with these parameters is given for this call, or what the model is told instead.
fn given(parameters: &str, reply: Reply) -> Result<Value, String> {
    let server = Server::steps([reply, Reply::text("Done")]);
    let tool = format!("{{description: Records., parameters: {parameters}, command: [sh, -c, 'cat > got.json']}}");
    let team = format!("tools: {{record: {tool}}}\nagents: {{solo: {{system_instruction: Go., tools: [record]}}}}");
    let project = Project::new(&server, &team);
    project.run("Go").exits(0);
    let replayed = server.last().messages()[2]["tool_calls"][0]["function"].clone();
    assert_eq!(replayed["name"], "record");
    assert!(serde_json::from_str::<Value>(replayed["arguments"].text()).is_ok(), "{replayed}");
    match project.exists("got.json") {
        true => Ok(serde_json::from_str(&project.read("got.json")).unwrap()),
        false => Err(server.last().result()),
    }
}

#[test]
fn a_value_sent_as_a_string_gets_the_type_that_the_schema_names() {
    let parameters = "{count: integer, share: number, on: boolean, off: boolean, code: string, rows: [{n: integer}]}";
    let sloppy =
        json!({"count": " 3", "share": "0.5", "on": "true", "off": "False", "code": "42", "rows": r#"[{"n": "1"}]"#});
    let meant = json!({"count": 3, "share": 0.5, "on": true, "off": false, "code": "42", "rows": [{"n": 1}]});
    assert_eq!(given(parameters, Reply::call("record", sloppy)), Ok(meant));
}

#[test]
fn references_branches_and_tuples_are_followed() {
    let parameters = json!({
        "type": "object",
        "properties": {
            "tree": {"$ref": "#/$defs/tree"},
            "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "either": {"type": ["integer", "string"]},
            "level": {"enum": [1, 2]},
            "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]},
        },
        "additionalProperties": {"type": "boolean"},
        "$defs": {"tree": {"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/tree"}}}},
    });
    let sloppy = json!({
        "tree": r#"{"next": {"n": "2", "next": null}}"#, "limit": "null", "either": "7", "level": "2",
        "pair": ["1", "1"], "more": "true",
    });
    let meant =
        json!({"tree": {"next": {"n": 2}}, "limit": null, "either": "7", "level": 2, "pair": ["1", 1], "more": true});
    assert_eq!(given(&parameters.to_string(), Reply::call("record", sloppy)), Ok(meant));
}

#[test]
fn null_for_an_optional_argument_leaves_it_out() {
    let parameters = "{path: string, 'limit?': integer, 'note?': string, 'owner?': {type: [string, 'null']}}";
    let call = |path| Reply::call("record", json!({"path": path, "limit": null, "note": null, "owner": null}));
    assert_eq!(given(parameters, call(json!("null"))), Ok(json!({"path": "null", "owner": null})));
    assert_has(given(parameters, call(json!(null))).unwrap_err(), "/path");
}

#[test]
fn what_has_no_one_meaning_is_refused_and_what_is_valid_is_left_alone() {
    for count in ["3.5", "three", "3 4", "[3]", ""] {
        assert_has(given("{count: integer}", Reply::call("record", json!({"count": count}))).unwrap_err(), "/count");
    }
    let parameters = "{type: object, properties: {}, anyOf: [{properties: {id: {type: integer}}}, {required: [name]}]}";
    let valid = json!({"id": "7", "name": "x"});
    assert_eq!(given(parameters, Reply::call("record", valid.clone())), Ok(valid));
}

#[test]
fn placeholders_repeats_and_raw_line_ends_are_read_through() {
    for pieces in [
        ["{}", r#"{"text": "a\n\tb"}"#],
        ["null", r#"{"text": "a\n\tb"}"#],
        [r#"{"text": "a\n\tb"}"#, r#"{"text": "a\n\tb"}"#],
        ["{\n\"text\": \"a\n", "\tb\"\n}"],
    ] {
        let opening = json!({"index": 0, "id": "one", "function": {"name": "record", "arguments": pieces[0]}});
        let rest = json!({"index": 0, "function": {"arguments": pieces[1]}});
        let chunks = [opening, rest].map(|call| chunk(json!({"tool_calls": [call]}), None));
        assert_eq!(given("{text: string}", chat(chunks)), Ok(json!({"text": "a\n\tb"})), "{pieces:?}");
    }
}

#[test]
fn a_channel_marker_is_no_part_of_a_name() {
    for name in ["record<|channel|>commentary", "functions.record <|constrain|>json", "recordcommentary"] {
        assert_eq!(given("{n: integer}", Reply::call(name, json!({"n": "1"}))), Ok(json!({"n": 1})), "{name}");
    }
}

#[test]
fn file_tools_workers_and_answers_are_fitted_too() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(name), _) => diligent(&name, request),
        (None, 0) => Reply::call("spawn_subagents", json!({"subagents": json!([worker("w")]).to_string()})),
        (None, 1) => Reply::call("read_file", json!({"path": "f", "limit": null})),
        (None, 2) => {
            Reply::call("edit_file", json!({"path": "f", "old_str": "x", "new_str": "1", "replace_all": "true"}))
        }
        _ => Reply::call("final_answer", json!({"edits": "2"})),
    });
    let team = "agents: {lead: {system_instruction: Lead., enable_subagents: true, output_schema: {edits: integer}}}";
    let project = Project::new(&server, team);
    project.write("f", "x x");
    assert_eq!(project.run("Go").exits(0).json()["output"], json!({"edits": 2}));
    assert!(project.exists("w.md"));
    assert_eq!(project.read("f"), "1 1");
}

//! No integer is rounded on its way through omni, and fractions are still read everywhere.

use crate::support::*;

/// Past 64 bits, past 128, and past the largest double.
fn long_integers() -> [String; 3] {
    ["123456789012345678901234567891".to_owned(), format!("-{}", "7".repeat(60)), "9".repeat(400)]
}

const RECORDER: &str = r#"
tools: {record: {description: Records., parameters: {id: integer}, command: [sh, -c, "cat > got.json"]}}
agents: {solo: {system_instruction: You record., tools: [record], output_schema: {id: integer}}}
"#;

#[test]
fn arguments_and_answers_keep_their_digits() {
    for digits in long_integers() {
        let object = format!(r#"{{"id":{digits}}}"#);
        let server = Server::steps(["record", "final_answer"].map(|tool| Reply::text("").and_raw_call(tool, &object)));
        let project = Project::new(&server, RECORDER);
        assert_eq!(project.omni(&["run", "Go."]).exits(0).stdout.trim(), object);
        assert_eq!(project.read("got.json").trim(), object);
        assert_has(String::from_utf8_lossy(&server.last().bytes), &digits);
        assert_has(project.omni(&["status", "last", "--json"]).stdout, &format!(r#""output":{object}"#));
    }
}

#[test]
fn formats_that_carry_arguments_as_objects_keep_them_too() {
    let digits = &long_integers()[0];
    let server = Server::start(|request| {
        let tool = ["record", "final_answer"][request.index];
        let id: Value = long_integers()[0].parse().unwrap();
        let content = json!({"role": "model", "parts": [{"functionCall": {"name": tool, "args": {"id": id}}}]});
        let candidate = json!({"index": 0, "content": content, "finishReason": "STOP", "avgLogprobs": -0.25});
        Reply::raw(format!("data: {}\n\n", json!({"candidates": [candidate]})))
    });
    let model = "model_config: {provider: gemini, model: gemini-2.5-flash, base_url: '$URL'}";
    let project = Project::new(&server, &format!("{model}{RECORDER}"));
    assert_has(project.omni(&["run", "Go."]).exits(0).stdout, digits);
    assert_has(project.read("got.json"), digits);
    assert_has(String::from_utf8_lossy(&server.last().bytes), digits);
}

#[test]
fn an_mcp_server_gets_and_gives_them() {
    let team = "
        mcp_servers: {s: {command: python3, args: [server.py]}}
        agents: {solo: {system_instruction: You ask., mcp_servers: [s]}}";
    for digits in long_integers() {
        let call = Reply::text("").and_raw_call("s__echo", &format!(r#"{{"more": {{"id": {digits}, "share": 0.5}}}}"#));
        let server = Server::start(move |request| call.clone().then_echo(request));
        let project = Project::new(&server, team);
        project.write("server.py", include_str!("mcp/server.py"));
        assert_has(project.omni(&["run", "Go."]).exits(0).stdout, &format!(r#""id":{digits},"share":0.5"#));
    }
}

#[test]
fn a_schema_tells_neighbours_apart() {
    let answer = |id: &str| Reply::text("").and_raw_call("final_answer", &format!(r#"{{"id": {id}}}"#));
    let limit = "100000000000000000000000000001";
    for schema in [
        format!("id: {{type: integer, maximum: {limit}, minimum: 0.5}}"),
        format!(r#"{{"id": {{"type": "integer", "maximum": {limit}, "minimum": 0.5}}}}"#),
    ] {
        let server = Server::steps(["100000000000000000000000000002", "0", "1e999", limit].map(answer));
        let project = Project::new(
            &server,
            &format!("agents:\n  solo:\n    system_instruction: You count.\n    output_schema:\n      {schema}"),
        );
        assert_has(project.omni(&["run", "Go."]).exits(0).stdout, limit);
        assert_eq!(server.count(), 4);
    }
}

#[test]
fn map_items_and_programs_keep_them() {
    let server = Server::start(|request| Reply::text("").and_raw_call("final_answer", &request.task()));
    let project = Project::new(&server, RECORDER);
    project.write(
        "main.py",
        "import json, subprocess, sys\nfrom omni import *\nitem = json.load(sys.stdin)\n\
         assert program().solo(json.dumps(item), schema=schema(id=int), attempts=2, backoff=(0.25, 1.5)) == item\n\
         subprocess.run(['omni', 'map', '--jsonl', '{}', json.dumps(item)], check=True)",
    );
    for digits in long_integers() {
        let item = format!(r#"{{"id":{digits}}}"#);
        for command in [["map", "--jsonl", "{}"].as_slice(), &["program", "main.py"]] {
            let rows = project.command(command).stdin(item.clone()).run().exits(0).stdout;
            assert_has(rows, &format!(r#""item":{item},"result":{item}"#));
        }
    }
}

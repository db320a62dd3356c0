use serde_json::json;

use super::*;

const READ: &str = r#"ls(path="from a file")
{
    "name": "write_file",
    "arguments": {"path": "from a file"}
}
<tool_call>
{"name": "made_up", "arguments": {"from": "a file"}}
</tool_call>"#;

fn holds_call(reply: &str) -> bool {
    let tool = |name: &str, parameter: &str| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: json!({"properties": {parameter: {}}}),
    };
    let tools = [
        tool("ls", "path"),
        tool("glob", "pattern"),
        tool("execute", "command"),
        tool("write_file", "path"),
        tool("cannot_answer", "reason"),
    ];
    is_in(reply, &tools, |line| READ.contains(line))
}

#[test]
fn the_forms_that_models_write_are_calls() {
    for reply in [
        r#"{"name": "ls", "arguments": {"path": "."}}"#,
        r#"{"parameters": {"path": "."}, "type": "function", "name": "ls"}"#,
        r#"[{"function": {"name": "functions.ls", "arguments": "{\"path\": \".\"}"}}]"#,
        r#"{"name": "execute", "command": "echo `date`"}"#,
        r#"{"tool": "ls"}"#,
        "{'name': 'ls', 'args': {'path': '.'",
        "First:\n```json\n{\n  \"name\": \"ls\",\n  \"arguments\": {}\n}\n```\nIt is done.",
        "Now. <tool_call>ls\n<arg_key>path</arg_key>",
        "<tool_call>\n{\"name\": \"made_up\", \"arguments\": {}}\n</tool_call>",
        "I will look. <function=ls>\n<parameter=path>.</parameter>",
        "<invoke name=\"ls\">",
        "<ls>\n<path>.</path>\n</ls>",
        "<execute command=\"make\"/>",
        "Sure.[TOOL_CALLS]ls[ARGS]{}",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>ls",
        "<|channel|>commentary to=functions.ls <|message|>{}",
        "Thought: look\nAction: ls\nAction Input: .",
        "I will run it.\nexecute(command=\"make\")\nIt passed.",
        "```tool_code\nprint(default_api.ls(path=\".\"))\n```",
        "[ls(path=\".\"), glob(pattern=\"*\")]",
        "execute\n{\"command\": \"make\"}",
        "`execute(\"make\")`",
        r#"<|tool_call_start|>[write_file(path="a")]<|tool_call_end|>"#,
        r#"Now. <|python_start|>[write_file(path="a")]<|python_end|>"#,
        r#"<function_calls>write_file(path="a")</function_calls>"#,
        r#"{"write_file": {"path": "a"}}"#,
        r#"{"function_name": "write_file", "path": "a"}"#,
        "1. write_file(path=\"a\")\n2. execute(command=\"make\")\nAll done.",
        "I will write it.\n```python\nwrite_file(\"a\", \"hi\")\n```\nIt is written.",
        r#"Calling write_file(path="a") now. Done."#,
        r#"execute(command: "make")"#,
        "name: ls\narguments:\n  path: .",
        r#"{"name": "bash", "parameters": {"command": "make"}}"#,
        "```xml\n<tool_call>\n{\"name\": \"create\", \"arguments\": {}}\n</tool_call>\n```\nDone.",
        "cannot_answer: the database is down",
        "cannot_answer(\"The database is down.\")\n\nSorry.",
        // Only some of its lines were read.
        "{\n  \"name\": \"write_file\",\n  \"arguments\": {\"path\": \"new\"}\n}",
        "{\n  \"arguments\": {\"path\": \"new\"},\n  \"name\": \"write_file\",\n}",
    ] {
        assert!(holds_call(reply), "{reply}");
    }
}

#[test]
fn talk_of_tools_is_no_call() {
    for reply in [
        r#"{"name": "Ada", "arguments": {"for": 2}}"#,
        r#"{"name": "ls", "args": ["-l"]}"#,
        r#"{"name": "ls", "description": "Lists.", "parameters": {"type": "object"}}"#,
        r#"{"name": "tools", "arguments": {}}"#,
        "I ran `execute(command=\"make\")`, and it passed.",
        "It sent:\n> {\"name\": \"ls\", \"arguments\": {}}",
        "Qwen wraps its calls in `<tool_call>` tags, and <tool_call> is one token.",
        "The template:\n```jinja\n<tool_call>\n{{ call }}\n</tool_call>\n```",
        "Use this:\n```python\nfrom glob import glob\nglob(\"*.py\")\ncursor.execute(command=\"x\")\n```",
        "ls (the command) lists a folder.",
        "Action: execute the plan.",
        "```ts\ninterface Runner {\n  execute(command: string): Promise<void>;\n}\n```",
        "execute(command: string): Promise<void>;",
        "```python\nfiles = [\n    glob(pattern=\"*.py\")]\n```",
        r#"glob("**/*.py")"#,
        r#"{"action": "search", "params": {"for": "shoes"}}"#,
        r#"Use <copy to="ls"/> here."#,
        r#"The job is {"name": "ls", "run": "ls -l"}, and it takes {"input": {"a": 1}}."#,
        r#"{"name": "resize", "description": "Resizes.", "parameters": {"width": 2}}"#,
        "It has:\n```json\n{\n  \"name\": \"write_file\",\n  \"arguments\": {\"path\": \"from a file\"}\n}\n```",
        "<tool_call>\n{\"name\": \"made_up\", \"arguments\": {\"from\": \"a file\"}}\n</tool_call>\nThat is the log.",
        "The file says:\nls(path=\"from a file\")",
    ] {
        assert!(!holds_call(reply), "{reply}");
    }
}

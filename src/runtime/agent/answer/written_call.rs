//! Recognises a tool call that a model wrote as text, or that its server failed to parse. Such text never runs.

use crate::types::message::ToolSpec;

/// What chat templates put before a call.
const OPENERS: [&str; 9] = [
    "<tool_call>",
    "<function_call>",
    "<function=",
    "<|tool_call>",
    "<|tool_call_begin|>",
    "<|python_tag|>",
    "<｜tool▁call▁begin｜>",
    "<｜tool▁sep｜>",
    "[TOOL_CALLS]",
];
/// Other markup that comes right before the tool's name.
const NAME_MARKS: [&str; 5] = ["<invoke name=", "<function name=", "<tool_name>", "to=", "call:"];
const NAMESPACES: [&str; 2] = ["functions.", "default_api."];
/// Keys of a JSON object that can only name a tool.
const TOOL_KEYS: [&str; 3] = ["tool", "tool_name", "recipient_name"];
/// Keys that name one when the object has arguments too.
const NAME_KEYS: [&str; 3] = ["name", "function", "action"];
const ARGUMENT_KEYS: [&str; 6] = ["arguments", "parameters", "params", "args", "input", "action_input"];
const QUOTES: [char; 2] = ['"', '\''];

/// Whether `reply` holds a call of one of `tools`. It is only quoted if it is in a block quote, in a code span within a
/// sentence, or on a line that `was_read` knows.
pub fn is_in(reply: &str, tools: &[ToolSpec], was_read: impl Fn(&str) -> bool) -> bool {
    let text = without_quotations(reply);
    let shape = Shape::of(&text);
    let is_own = |at| !was_read(line_at(&text, at));
    let calls = |tool: &ToolSpec| {
        let mut mentions = text.match_indices(&tool.name).map(|(at, _)| at);
        mentions.any(|at| Mention::at(&text, shape, at, tool).is_some_and(|it| it.is_call()) && is_own(at))
    };
    // A model may also make up a tool's name.
    let opens_a_call = |line: &str| OPENERS.iter().any(|opener| line.starts_with(opener)) && !was_read(line);
    tools.iter().any(calls) || text.split("```").step_by(2).flat_map(str::lines).map(str::trim).any(opens_a_call)
}

fn without_quotations(reply: &str) -> String {
    let unquoted = |line: &str| {
        let pieces: Vec<&str> = line.trim().split('`').collect();
        match pieces.as_slice() {
            [first, ..] if first.starts_with('>') => String::new(),
            ["", whole, ""] => (*whole).to_owned(),
            _ if line.contains("```") || pieces.len().is_multiple_of(2) => line.to_owned(),
            _ => pieces.into_iter().step_by(2).collect(),
        }
    };
    reply.lines().map(unquoted).collect::<Vec<_>>().join("\n")
}

fn line_at(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

/// What holds for a whole reply.
#[derive(Clone, Copy)]
struct Shape {
    /// Somewhere an object follows one of [`ARGUMENT_KEYS`].
    has_arguments: bool,
    /// Fences aside.
    is_one_line: bool,
}

impl Shape {
    fn of(text: &str) -> Self {
        let is_object = |value: &str| value.trim_start_matches(QUOTES).starts_with('{');
        Self {
            has_arguments: ARGUMENT_KEYS.iter().flat_map(|key| values_of(text, key)).any(is_object),
            is_one_line: text.lines().filter(|it| !it.trim().is_empty() && !it.starts_with("```")).count() == 1,
        }
    }
}

/// A tool's name in a text, with what is near it.
struct Mention<'a> {
    tool: &'a ToolSpec,
    before: &'a str,
    after: &'a str,
    shape: Shape,
}

impl<'a> Mention<'a> {
    /// `None` if the name is only part of a longer word.
    fn at(text: &'a str, shape: Shape, at: usize, tool: &'a ToolSpec) -> Option<Self> {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let before = &text[..at];
        let before = NAMESPACES.iter().find_map(|namespace| before.strip_suffix(namespace)).unwrap_or(before);
        let after = &text[at + tool.name.len()..];
        (!before.ends_with(is_in_word) && !after.starts_with(is_in_word)).then_some(Self { tool, before, after, shape })
    }

    fn is_call(&self) -> bool {
        self.is_json() || self.is_markup() || self.is_function_call()
    }

    /// `{"name": "ls", "arguments": {}}`
    fn is_json(&self) -> bool {
        let key = self.before.strip_suffix(QUOTES).and_then(|it| it.trim_end().strip_suffix(':'));
        let key = key.and_then(|it| it.trim_end().strip_suffix(QUOTES)?.rsplit(QUOTES).next());
        let Some(key) = key else { return false };
        let next_key = self.after.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_definition = next_key.starts_with("description");
        let has_arguments = self.shape.has_arguments || self.parameters().any(|name| next_key.starts_with(name));
        !is_definition && (TOOL_KEYS.contains(&key) || NAME_KEYS.contains(&key) && has_arguments)
    }

    /// `<function=ls>`, `<ls><path>`, or ReAct's `Action: ls`.
    fn is_markup(&self) -> bool {
        let before = self.before.trim_end_matches(QUOTES);
        let is_element = || {
            let inside = self.after.trim_start_matches(|c: char| c.is_whitespace() || "<>".contains(c));
            before.ends_with('<') && self.begins_with_arguments(inside, &['=', '>'])
        };
        OPENERS.iter().any(|opener| before.trim_end().ends_with(opener))
            || NAME_MARKS.iter().any(|mark| before.ends_with(mark))
            || before.trim_end().ends_with("Action:") && self.after.trim_start().starts_with("Action Input:")
            || is_element()
    }

    /// `ls(path="src")` or `ls {"path": "src"}`, at the start of a line.
    fn is_function_call(&self) -> bool {
        let lead = self.before.trim_end_matches([' ', '\t', '[']);
        let lead = lead.strip_suffix("print(").unwrap_or(lead);
        if !lead.is_empty() && !lead.ends_with('\n') && !lead.ends_with("```") {
            return false;
        }
        let Some(arguments) = self.after.strip_prefix('(') else {
            let rest = self.after.trim_start_matches(':').trim_start();
            return rest.starts_with('{') && self.begins_with_arguments(rest, &[]);
        };
        // Among other lines, `glob("*.py")` is more likely code.
        self.begins_with_arguments(arguments.trim_start(), &['=', ':'])
            || arguments.trim_end_matches(['`', '\n', ' ', ']']).ends_with(')') && self.shape.is_one_line
    }

    /// Whether `text` begins with one of the tool's parameters: as the key of an object, or followed by one of `signs`.
    fn begins_with_arguments(&self, text: &str, signs: &[char]) -> bool {
        let (text, signs) = match text.strip_prefix('{') {
            Some(object) => (object.trim_start().trim_start_matches(QUOTES), [':'].as_slice()),
            None => (text, signs),
        };
        let mut rests = self.parameters().filter_map(|name| text.strip_prefix(name));
        rests.any(|rest| rest.trim_start_matches(QUOTES).trim_start().starts_with(signs))
    }

    fn parameters(&self) -> impl Iterator<Item = &str> {
        self.tool.parameters["properties"].as_object().into_iter().flat_map(|it| it.keys()).map(String::as_str)
    }
}

/// What follows each `"key":` in a text that need not be valid JSON.
fn values_of<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let value = |rest: &'a str| Some(rest.strip_prefix(QUOTES)?.trim_start().strip_prefix(':')?.trim_start());
    text.match_indices(key).filter_map(move |(at, _)| value(&text[at + key.len()..]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds_call(reply: &str) -> bool {
        let tool = |name: &str, parameter: &str| ToolSpec {
            name: name.into(),
            description: String::new(),
            parameters: json!({"properties": {parameter: {}}}),
        };
        let tools = [tool("ls", "path"), tool("glob", "pattern"), tool("execute", "command")];
        is_in(reply, &tools, |line| line == r#"ls(path="from a file")"#)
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
            "The file says:\nls(path=\"from a file\")",
        ] {
            assert!(!holds_call(reply), "{reply}");
        }
    }
}

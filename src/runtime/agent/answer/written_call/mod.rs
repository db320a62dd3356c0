//! Recognises a tool call that a model wrote as text, or that its server failed to parse. Such text never runs.

mod passage;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::passage::{Layout, lines_of_call, object_around};
use crate::types::builtin::CANNOT_ANSWER;
use crate::types::message::ToolSpec;

/// What chat templates put before a call.
const OPENERS: [&str; 14] = [
    "<tool_calls>",
    "<function_calls>",
    "<|tool_call_start|>",
    "<|python_start|>",
    "<|START_ACTION|>",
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
const NAME_MARKS: [&str; 4] = ["<invoke name=", "<function name=", "<tool_name>", "call:"];
const NAMESPACES: [&str; 2] = ["functions.", "default_api."];
/// Keys of a JSON object that can only name a tool.
const TOOL_KEYS: [&str; 4] = ["tool", "tool_name", "function_name", "recipient_name"];
/// Keys that name a tool only if the object has arguments too.
const NAME_KEYS: [&str; 3] = ["name", "function", "action"];
const ARGUMENT_KEYS: [&str; 6] = ["arguments", "parameters", "params", "args", "input", "action_input"];
const QUOTES: [char; 2] = ['"', '\''];
/// Tools whose names are functions in common languages too.
const LIBRARY_FUNCTIONS: [&str; 2] = ["glob", "grep"];
/// Words with which a sentence says that a call is being made.
const ANNOUNCEMENTS: [&str; 4] = ["calling", "running", "executing", "invoking"];

/// Whether `reply` holds a call of one of `tools`. A call that is only quoted does not count: one in a block quote, in
/// a code span within a sentence, or whose every line `was_read` recognises.
pub fn is_in(reply: &str, tools: &[ToolSpec], was_read: impl Fn(&str) -> bool) -> bool {
    let text = without_quotations(reply);
    let layout = Layout::of(&text);
    let is_own = |at| !lines_of_call(&text, at).into_iter().all(&was_read);
    let calls = |tool: &ToolSpec| {
        let mut mentions = text.match_indices(&tool.name).map(|(at, _)| at);
        mentions.any(|at| Mention::at(&text, &layout, at, tool).is_some_and(|it| it.is_call()) && is_own(at))
    };
    // A model may also make up a tool's name.
    let opens_a_call = |(at, opener): (usize, &str)| {
        let begins_line = || text[..at].trim_end_matches([' ', '\t']).chars().last().is_none_or(|c| c == '\n');
        let is_filled_in = text[at + opener.len()..].trim_start().starts_with("{\"name\"");
        begins_line() && (is_filled_in || !layout.is_code(at)) && is_own(at)
    };
    let can_act = tools.iter().any(|tool| tool.name != CANNOT_ANSWER);
    tools.iter().any(calls)
        || OPENERS.iter().flat_map(|opener| text.match_indices(opener)).any(opens_a_call)
        || can_act && is_only_a_call(&text) && text.find('{').is_some_and(|at| is_own(at + 1))
}

/// Whether all of `text` is JSON with the keys of a call and no others, whatever tool it names.
fn is_only_a_call(text: &str) -> bool {
    let json = text.trim().trim_matches('`').trim_start_matches("json");
    let Ok(json) = serde_json::from_str::<Value>(json) else { return false };
    let call = json.get(0).unwrap_or(&json);
    let call = call.get("function").filter(|inner| inner.is_object()).unwrap_or(call);
    let name = TOOL_KEYS.iter().chain(&["name"]).find_map(|key| call[key].as_str());
    let arguments = ARGUMENT_KEYS.iter().find_map(|key| call[key].as_object());
    let keys = call.as_object().into_iter().flat_map(|call| call.keys());
    name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.contains(' '))
        && arguments.is_some_and(|arguments| !arguments.is_empty() && !arguments.contains_key("properties"))
        && keys.filter(|key| *key != "type" && *key != "id").count() == 2
}

fn without_quotations(reply: &str) -> String {
    let unquoted = |line: &str| {
        let pieces: Vec<&str> = line.trim().split('`').collect();
        match pieces.as_slice() {
            [first, ..] if first.starts_with('>') => String::new(),
            ["", whole, ""] => (*whole).to_owned(),
            _ if line.contains("```") || pieces.len().is_multiple_of(2) => line.to_owned(),
            _ => line.split('`').step_by(2).collect(),
        }
    };
    reply.lines().map(unquoted).collect::<Vec<_>>().join("\n")
}

/// A tool's name in a text, with what is near it.
struct Mention<'a> {
    tool: &'a ToolSpec,
    before: &'a str,
    after: &'a str,
    text: &'a str,
    layout: &'a Layout,
}

impl<'a> Mention<'a> {
    /// `None` if the name is only part of a longer word.
    fn at(text: &'a str, layout: &'a Layout, at: usize, tool: &'a ToolSpec) -> Option<Self> {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let before = &text[..at];
        let before = NAMESPACES.iter().find_map(|namespace| before.strip_suffix(namespace)).unwrap_or(before);
        let after = &text[at + tool.name.len()..];
        let is_whole = !before.ends_with(is_in_word) && !after.starts_with(is_in_word);
        is_whole.then_some(Self { tool, before, after, text, layout })
    }

    fn is_call(&self) -> bool {
        self.is_json_value() || self.is_json_key() || self.is_markup() || self.is_function_call()
    }

    /// `{"name": "ls", "arguments": {}}`
    fn is_json_value(&self) -> bool {
        let key = self.before.strip_suffix(QUOTES).and_then(|it| it.trim_end().strip_suffix(':'));
        let key = key.and_then(|it| it.trim_end().strip_suffix(QUOTES)?.rsplit(QUOTES).next());
        let Some(key) = key else { return false };
        let next_key = self.after.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_definition = next_key.starts_with("description");
        let has_arguments = || {
            let object = object_around(self.text, self.before.len()).map_or("", |object| &self.text[object]);
            let is_object = |value: &str| value.trim_start_matches(QUOTES).starts_with('{');
            ARGUMENT_KEYS.iter().flat_map(|key| values_of(object, key)).any(is_object)
                || self.parameters().any(|name| next_key.starts_with(name))
        };
        !is_definition && (TOOL_KEYS.contains(&key) || NAME_KEYS.contains(&key) && has_arguments())
    }

    /// `{"ls": {"path": "."}}`
    fn is_json_key(&self) -> bool {
        let is_first_key = self.before.strip_suffix(QUOTES).is_some_and(|it| it.trim_end().ends_with('{'));
        let value = self.after.strip_prefix(QUOTES).and_then(|it| it.trim_start().strip_prefix(':'));
        is_first_key && value.is_some_and(|value| self.begins_with_arguments(value.trim_start(), &[]))
    }

    /// `<function=ls>`, `<ls><path>`, ReAct's `Action: ls`, or YAML's `name: ls`.
    fn is_markup(&self) -> bool {
        let before = self.before.trim_end_matches(QUOTES);
        let is_element = || {
            let inside = self.after.trim_start_matches(|c: char| c.is_whitespace() || "<>".contains(c));
            before.ends_with('<') && self.begins_with_arguments(inside, &['=', '>'])
        };
        let is_between = |label, next| before.trim_end().ends_with(label) && self.after.trim_start().starts_with(next);
        OPENERS.iter().any(|opener| before.trim_end().trim_end_matches('[').ends_with(opener))
            || NAME_MARKS.iter().any(|mark| before.ends_with(mark))
            // A quoted `to="ls"` would be an XML attribute, so the name must follow directly.
            || self.before.ends_with(" to=")
            || self.before == "to="
            || is_between("Action:", "Action Input:")
            || is_between("name:", "arguments:")
            || is_element()
    }

    /// `ls(path="src")`, `ls("src")` or `ls {"path": "src"}`, at the start of a line or of an item in a list.
    fn is_function_call(&self) -> bool {
        let lead = self.before.trim_end_matches([' ', '\t', '[']);
        let lead = lead.strip_suffix("print(").unwrap_or(lead);
        let unlisted = lead.trim_end_matches(|c: char| c.is_ascii_digit() || ".)-* ".contains(c));
        let begins_line = !self.before.ends_with('.')
            && (unlisted.is_empty() || unlisted.ends_with('\n') || unlisted.ends_with("```"));
        let Some(arguments) = self.after.strip_prefix('(').map(str::trim_start) else {
            let rest = self.after.trim_start_matches(':').trim_start();
            let gives_up = self.tool.name == CANNOT_ANSWER && (self.after.starts_with(':') || rest.is_empty());
            return begins_line && (gives_up || self.begins_with_arguments(rest, &[]));
        };
        let has_keywords = self.begins_with_arguments(arguments, &['=']) || self.begins_with_labelled_value(arguments);
        if !begins_line {
            let word = lead.rsplit(char::is_whitespace).next().unwrap_or_default();
            return has_keywords && ANNOUNCEMENTS.iter().any(|it| word.eq_ignore_ascii_case(it));
        }
        // After other lines of code, it is more likely code as well.
        if self.layout.follows_code(self.text, self.before.len()) {
            return has_keywords && !self.before.ends_with([' ', '\t']);
        }
        let has_values = arguments.starts_with(QUOTES) || arguments.trim_end_matches(['`', '\n', ' ', ']']) == ")";
        has_keywords || has_values && !LIBRARY_FUNCTIONS.contains(&self.tool.name.as_str())
    }

    /// `path: "src"` gives a value, whereas `path: string` declares a type.
    fn begins_with_labelled_value(&self, text: &str) -> bool {
        let mut values = self.parameters().filter_map(|name| text.strip_prefix(name)?.strip_prefix(':'));
        values.any(|value| value.trim_start().starts_with(|c: char| c.is_ascii_digit() || "\"'[".contains(c)))
    }

    /// Whether `text` begins with one of the tool's parameters: as the key of an object, or followed by one of the
    /// separator characters in `separators`.
    fn begins_with_arguments(&self, text: &str, separators: &[char]) -> bool {
        let (text, separators) = match text.strip_prefix('{') {
            Some(object) => (object.trim_start().trim_start_matches(QUOTES), [':'].as_slice()),
            None => (text, separators),
        };
        let mut rests = self.parameters().filter_map(|name| text.strip_prefix(name));
        rests.any(|rest| rest.trim_start_matches(QUOTES).trim_start().starts_with(separators))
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

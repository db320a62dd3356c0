//! Reads the names and values in a file of any common format, which may be cut short or broken.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::names::Hint;

/// A longer value is not searched again for nested settings, which could take quadratic time.
const LONGEST_READ_AGAIN: usize = 4096;

pub struct Setting {
    /// Empty for a value that stands alone on its line.
    pub name: String,
    /// What its name, and the names that it is nested under, suggest about the value.
    pub hint: Hint,
    pub value: String,
}

#[derive(Default)]
pub struct Settings(pub Vec<Setting>);

impl Settings {
    pub fn add(&mut self, name: &str, hint: Hint, value: &str) {
        self.0.push(Setting { name: name.to_owned(), hint, value: value.to_owned() });
    }

    pub fn read_json(&mut self, name: &str, hint: Hint, json: &Json) {
        match json {
            Json::String(text) if text.contains('\n') => self.read_lines(text),
            Json::String(text) => self.read_value(name, hint, text),
            Json::Array(items) => items.iter().for_each(|item| self.read_json(name, hint, item)),
            Json::Object(fields) => {
                for secret in marked_by_terraform(json) {
                    self.read_json("secret", Hint::Secret, secret);
                }
                for (field, inner) in fields {
                    let label = json["name"].as_str().filter(|_| field == "value").unwrap_or(field);
                    self.read_json(label, hint.within(label), inner);
                }
            }
            _ => {}
        }
    }

    /// `.env`, INI, TOML, YAML, XML and shell scripts.
    pub fn read_lines(&mut self, text: &str) {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r#"^[-#; \t]*(?:export +)?["']?([A-Za-z_][A-Za-z0-9_./-]*)["']?(?:[ \t]*=|[ \t]*:(?:[ \t"']|$))"#;
            Regex::new(pattern).expect("a test compiles it")
        });
        let mut parents: Vec<Parent<'_>> = Vec::new();
        // Lists of variables give each as a `name` and then a `value`.
        let mut label = None;
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let indent = line.len() - line.trim_start_matches([' ', '\t', '-']).len();
            let line = line.trim();
            while parents.pop_if(|parent| parent.indent >= indent).is_some() {}
            let parent = parents.last();
            let outer = parent.map_or(Hint::Nothing, |parent| parent.hint);
            let assignment = ASSIGNMENT.captures(line).and_then(|found| found.get(1)).filter(|_| !is_padded(line));
            let Some(name) = assignment else {
                match parent.filter(|_| !line.starts_with("# ")) {
                    Some(parent) => self.read_value(parent.name, outer, unquoted(line.trim_start_matches("- "))),
                    None => self.read_value("", Hint::Nothing, line),
                }
                continue;
            };
            let written = line[name.end()..].trim_start_matches(['"', '\'', ' ', '\t'])[1..].trim_start();
            let name = label.take().filter(|_| name.as_str() == "value").unwrap_or(name.as_str());
            let hint = outer.within(name);
            if written.len() <= 2 && written.chars().all(|c| "|>+-{[".contains(c)) {
                parents.push(Parent { indent, name, hint });
                continue;
            }
            let value = unquoted(written);
            label = (name == "name").then_some(value);
            self.read_value(name, hint, value);
            if written.starts_with('"') && value.contains('\\') {
                let decoded = serde_json::from_str(&format!("\"{value}\""));
                self.read_json(name, hint, &decoded.unwrap_or_else(|_| value.replace('\\', "").into()));
            }
            if written.starts_with(['"', '\'']) {
                self.read_inner(&written[1 + value.len()..]);
            } else if let Some((first, _)) = value.split_once(' ').filter(|_| line.contains(&format!("{name}="))) {
                // In a shell, the value ends at the first space, and a command follows.
                self.add(name, hint, first);
            }
        }
    }

    fn read_value(&mut self, name: &str, hint: Hint, value: &str) {
        let bare = ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme));
        self.add(name, hint, bare.unwrap_or(value));
        if value.contains([',', ' ']) {
            let items = value.split([',', ' ']).map(|item| item.trim_matches(['[', ']', '"', '\'']));
            items.filter(|item| item.len() >= 16).for_each(|item| self.add("", hint.min(Hint::Suspect), item));
        }
        self.read_inner(value);
    }

    /// The settings within a value or a line, as in a connection string, a URL's query, a command or XML.
    fn read_inner(&mut self, text: &str) {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            let name = r#"(?:([A-Za-z_][A-Za-z0-9_.-]*)\\?["']?[ \t]*(?::-|[=:>])|--(password|token)[ \t])"#;
            let value = r#"(?:\\?"([^"]*?)\\?"|'([^']*)'|(?:Bearer |Basic )?([^ \t"']+))"#;
            Regex::new(&format!(r"{name}[ \t]*{value}")).expect("a test compiles it")
        });
        // Most values contain no nested setting, so skip the regex for them.
        if !text.contains(['=', ':', '>']) && !text.contains("--") {
            return;
        }
        let mut at = 0;
        while let Some(setting) = SETTING.captures_at(text, at) {
            let mut parts = setting.iter().skip(1).flatten();
            let (Some(name), Some(value)) = (parts.next(), parts.next()) else { break };
            // In a URL, the scheme and the user name come before a colon but are not names of settings.
            if !value.as_str().starts_with("//") && !text[..name.start()].ends_with("://") {
                let hint = match Hint::of(name.as_str()) {
                    // A bare colon mostly joins two parts of one value, as in `image:tag`.
                    Hint::Nothing if &text[name.end()..value.start()] == ":" => Hint::Setting,
                    hint => hint,
                };
                self.add(name.as_str(), hint, before_next_setting(value.as_str()));
            }
            // What looked like a value may hold the real setting, as in `//host:8080/:_authToken=…`.
            at = if value.len() <= LONGEST_READ_AGAIN { value.start() } else { value.end() };
        }
    }
}

/// A name whose value is in the indented lines below it.
struct Parent<'a> {
    indent: usize,
    name: &'a str,
    hint: Hint,
}

/// Terraform says which outputs and attributes are sensitive, though older versions leave out a generated password.
fn marked_by_terraform(json: &Json) -> Vec<&Json> {
    let items = |field| json[field].as_array().into_iter().flatten();
    let mut marked = Vec::from_iter((json["sensitive"] == true).then_some(&json["value"]));
    let attributes = items("sensitive_attributes").filter(|path| path[1].is_null());
    marked.extend(attributes.filter_map(|path| json["attributes"].get(path[0]["value"].as_str()?)));
    let generated = items("instances").filter(|_| json["type"] == "random_password");
    marked.extend(generated.map(|instance| &instance["attributes"]["result"]));
    marked
}

/// Whether the line is Base64, whose `=` padding would make it look like an empty setting.
fn is_padded(line: &str) -> bool {
    line.len() >= 16 && line.trim_end_matches('=').chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c))
}

/// What is in the quotes or, without any, all up to a comment.
fn unquoted(written: &str) -> &str {
    let Some(quote) = written.chars().next().filter(|c| ['"', '\''].contains(c)) else {
        return written.split(" #").next().unwrap_or_default().trim_end().trim_end_matches([',', ';']);
    };
    let mut is_escaped = false;
    let closes = |c: char| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && quote == '"' && !was_escaped;
        c == quote && !was_escaped
    };
    let inside = &written[1..];
    &inside[..inside.find(closes).unwrap_or(inside.len())]
}

fn before_next_setting(value: &str) -> &str {
    let value = value.split("</").next().unwrap_or_default();
    let is_separator = |at: &usize| value[*at..].starts_with(';') || value[*at..].contains('=');
    let end = value.match_indices([';', '&']).map(|(at, _)| at).find(is_separator);
    let value = &value[..end.unwrap_or(value.len())];
    if value.contains('{') { value } else { value.trim_end_matches(['}', ',']) }
}

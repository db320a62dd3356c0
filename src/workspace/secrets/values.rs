//! Picks the secrets out of a file that holds some, and leaves its ordinary settings.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::appearance::{
    is_distinctive, is_generated, is_location, is_numbered_word, is_random, is_token_character, is_uuid,
};
use super::logins;
use super::names::Hint;
use super::placeholders::is_placeholder;
use super::settings::{Setting, Settings};
use crate::policy::is_mostly_secrets;

/// Anything shorter is a switch, as in `AUTH=jwt`.
const SHORTEST_SECRET: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    /// It is unlikely to occur by chance, and so is masked wherever it does.
    Anywhere(String),
    /// What is assigned to `name` is secret. `value` may be a common word, and so is masked only there.
    Named { name: String, value: String },
}

pub fn in_file(path: &str, text: &str) -> Vec<Secret> {
    let mut found = Found { secrets: BTreeSet::new(), is_mostly_secrets: is_mostly_secrets(path) };
    settings_of(path, text).0.iter().for_each(|setting| found.judge(setting));
    found.secrets.into_iter().collect()
}

/// The secret in an environment variable, if any. Many variables look random, so the name must suggest a secret too.
pub fn in_variable(name: &str, value: &str) -> Option<Secret> {
    let is_secret = match Hint::of(name) {
        Hint::Secret => is_distinctive(value),
        Hint::Suspect => is_generated(value) && !value.contains(' '),
        _ => false,
    };
    let is_folder = name == "PWD" || name == "OLDPWD";
    (is_secret && !is_folder && !is_location(value) && !is_placeholder(value)).then(|| Secret::Anywhere(value.into()))
}

fn settings_of(path: &str, text: &str) -> Settings {
    let mut settings = Settings::default();
    let mut add_password = |password| settings.add("password", Hint::Secret, password);
    match serde_json::from_str(text) {
        Ok(json) if path.ends_with("auth.json") && is_translation(&json) => {}
        Ok(json @ (Json::Object(_) | Json::Array(_))) => settings.read_json("", Hint::Nothing, &json),
        _ if path.contains("pgpass") => text.lines().filter_map(|it| it.splitn(5, ':').nth(4)).for_each(add_password),
        _ if path.contains("netrc") => {
            let words = Vec::from_iter(text.split_whitespace());
            words
                .windows(2)
                .filter(|pair| pair[0] == "password")
                .for_each(|pair| add_password(pair[1].trim_matches('"')));
        }
        _ => settings.read_lines(text),
    }
    settings
}

/// Whether the JSON is mostly phrases. Translations for a login page are often in a file called `auth.json` too.
fn is_translation(json: &Json) -> bool {
    fn strings(json: &Json) -> Vec<&str> {
        match json {
            Json::Object(fields) => fields.values().flat_map(strings).collect(),
            other => Vec::from_iter(other.as_str()),
        }
    }
    let strings = strings(json);
    let phrases = strings.iter().filter(|text| text.contains(' ') || !text.is_ascii()).count();
    phrases >= 2 && phrases * 2 >= strings.len() && !strings.iter().any(|text| is_generated(text))
}

struct Found {
    secrets: BTreeSet<Secret>,
    /// The file exists to hold secrets, so a value can count as one even if its name does not suggest it.
    is_mostly_secrets: bool,
}

impl Found {
    fn judge(&mut self, Setting { name, hint, value }: &Setting) {
        let passwords = logins::in_urls(value.as_bytes());
        for password in &passwords {
            self.add_if_distinctive(&value[password.clone()]);
        }
        if *hint == Hint::Public || value.len() < SHORTEST_SECRET || is_placeholder(value) {
            return;
        }
        if is_location(value) {
            return self.judge_url(value);
        }
        // The parts of a connection string or a command are each judged by themselves.
        let is_single = passwords.is_empty()
            && !value.trim_end_matches('=').contains('=')
            && (!value.contains(' ') || value.chars().all(|c| c.is_ascii_lowercase() || c == ' '));
        let is_suspect = match hint {
            Hint::Nothing if name.is_empty() && value.len() >= 16 => {
                self.is_mostly_secrets || value.trim_end_matches('=').chars().all(is_token_character)
            }
            Hint::Nothing => self.is_mostly_secrets && !is_uuid(value),
            hint => *hint == Hint::Suspect,
        };
        if !name.is_empty() && (*hint == Hint::Secret || is_suspect && is_numbered_word(value)) {
            self.secrets.insert(Secret::Named { name: name.clone(), value: value.clone() });
        }
        if *hint == Hint::Secret || is_random(value) || is_suspect && is_single && is_generated(value) {
            self.add_if_distinctive(value);
        }
    }

    /// The address of a webhook, or of some APIs, has its key in the path.
    fn judge_url(&mut self, url: &str) {
        let Some((_, path)) = url.split_once("://").and_then(|(_, rest)| rest.split_once('/')) else { return };
        for part in path.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)) {
            if is_random(part) || self.is_mostly_secrets && part.len() >= 20 && is_generated(part) && !is_uuid(part) {
                self.add_if_distinctive(part);
            }
        }
    }

    fn add_if_distinctive(&mut self, value: &str) {
        if is_distinctive(value) {
            self.secrets.extend(escaped_forms(value).map(Secret::Anywhere));
        }
    }
}

/// `value` itself, and its JSON-escaped forms: the usual one, and those of Go, PHP and Python.
fn escaped_forms(value: &str) -> impl Iterator<Item = String> {
    let quoted = Json::from(value).to_string();
    let usual = &quoted[1..quoted.len() - 1];
    let escaping = |is_escaped: fn(char) -> bool| {
        let spell = |c: char| match is_escaped(c) {
            true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            false => c.to_string(),
        };
        usual.chars().map(spell).collect::<String>()
    };
    let by_go = escaping(|c| "&<>".contains(c));
    let by_python = escaping(|c| !c.is_ascii());
    let by_php = by_python.replace('/', "\\/");
    [value.to_owned(), usual.to_owned(), by_go, by_php, by_python].into_iter()
}

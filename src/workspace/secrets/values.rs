//! Picks the secrets out of a file that holds some, and leaves its ordinary settings.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value as Json;

use super::placeholders::is_placeholder;
use super::shapes::{regex, url_passwords};

/// The last word of a name whose value is secret. `key` alone is too common, so its value must look the part too.
const SECRET_WORDS: [&str; 15] = [
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "pwd",
    "passphrase",
    "auth",
    "credential",
    "credentials",
    "apikey",
    "salt",
    "pat",
    "authorization",
    "pgpassword",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Secret {
    /// It is unlikely to occur by chance, and so is masked wherever it does.
    Anywhere(String),
    /// What is assigned to `name` is secret. `value` may be a common word, and so is masked only there.
    Named { name: String, value: String },
}

pub fn in_file(name: &str, text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    match serde_json::from_str(text) {
        Ok(json @ (Json::Object(_) | Json::Array(_))) => in_json("", &json, &mut secrets),
        _ if name.ends_with("pgpass") => {
            text.lines().filter_map(|line| line.splitn(5, ':').nth(4)).for_each(|it| add("password", it, &mut secrets));
        }
        _ => text.lines().for_each(|line| in_line(line.trim(), &mut secrets)),
    }
    secrets
}

/// An environment holds much else that looks random, so here only the name counts.
pub fn in_variable(name: &str, value: &str) -> Option<Secret> {
    let is_secret = name != "PWD" && is_secret_setting(name, value) && is_distinctive(value);
    is_secret.then(|| Secret::Anywhere(value.to_owned()))
}

fn in_json(name: &str, json: &Json, secrets: &mut Vec<Secret>) {
    match json {
        Json::String(text) if text.contains('\n') => text.lines().for_each(|line| in_line(line.trim(), secrets)),
        Json::String(text) => add(name, text, secrets),
        Json::Array(items) => items.iter().for_each(|item| in_json(name, item, secrets)),
        Json::Object(fields) => {
            // Terraform keeps an output under its name, as `{"value": …, "sensitive": true}`.
            let outer = if json["sensitive"] == true { "secret" } else { name };
            fields.iter().for_each(|(field, it)| in_json(if field == "value" { outer } else { field }, it, secrets));
        }
        _ => {}
    }
}

fn in_line(line: &str, secrets: &mut Vec<Secret>) {
    /// `name=value`, `name: value`, XML's `<name>value`, and `.netrc`'s `password value`.
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?:([A-Za-z_][\w.-]*)["']?[ \t]*[=:>]|\b(password)[ \t])[ \t]*(?:"([^"]*)"|'([^']*)'|(?:Bearer |Basic )?(\S+))"#,
        )
    });
    // A line of a private key, or a file that is nothing but a token.
    if line.len() >= 16 && line.trim_end_matches('=').chars().all(is_token_character) && !line.starts_with("--") {
        secrets.extend(
            (line.contains(|c: char| c.is_ascii_digit()) || line.len() >= 40).then(|| Secret::Anywhere(line.into())),
        );
        return;
    }
    let mut at = 0;
    while let Some(setting) = SETTING.captures_at(line.as_bytes(), at) {
        let mut parts = setting.iter().skip(1).flatten();
        let (Some(name), Some(value)) = (parts.next(), parts.next()) else { break };
        let text = &line[value.range()];
        let known = secrets.len();
        add(&line[name.range()], text.split("</").next().unwrap_or(text), secrets);
        // What looked like a value may hold the real setting, as in `//host:8080/:_authToken=…`.
        at = if secrets.len() > known { value.end() } else { value.start() };
    }
}

fn add(name: &str, value: &str, secrets: &mut Vec<Secret>) {
    let in_urls = url_passwords(value.as_bytes()).map(|password| &value[password]).filter(|it| is_distinctive(it));
    secrets.extend(in_urls.map(|password| Secret::Anywhere(password.to_owned())));
    let is_secret = is_secret_setting(name, value);
    if is_secret {
        secrets.push(Secret::Named { name: name.to_owned(), value: value.to_owned() });
    }
    if is_secret && is_distinctive(value) || is_random(value) && !is_public(name) {
        secrets.push(Secret::Anywhere(value.to_owned()));
    }
}

fn is_secret_setting(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let is_location =
        value.starts_with(['/', '~']) && !is_random(value) || value.starts_with("./") || value.contains("://");
    let by_name = match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        [.., last] if SECRET_WORDS.contains(last) => true,
        [.., "secret" | "private" | "api" | "access" | "encryption" | "signing" | "master", "key"] => true,
        [.., "key"] | [.., "key", "base" | "data"] => value.len() >= 16 && value.contains(|c: char| c.is_ascii_digit()),
        _ => false,
    };
    by_name && !is_public(name) && !is_location && !is_placeholder(value)
}

fn is_public(name: &str) -> bool {
    words_of(name).iter().any(|word| ["public", "publishable", "hash", "sha256", "checksum"].contains(&word.as_str()))
}

/// `_authToken` gives `auth` and `token`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut is_after_lowercase = false;
    for c in name.chars() {
        spaced.extend((is_after_lowercase && c.is_ascii_uppercase()).then_some('_'));
        spaced.push(c.to_ascii_lowercase());
        is_after_lowercase = c.is_ascii_lowercase();
    }
    spaced.split(['_', '-', '.']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether it would hardly occur in ordinary text.
fn is_distinctive(value: &str) -> bool {
    let is_wordy = value.chars().all(|c| c.is_ascii_alphabetic() || "_-. ".contains(c));
    value.len() >= 16 || value.len() >= 8 && !is_wordy && !value.chars().all(|c| c.is_ascii_digit())
}

/// Whether it looks generated, whatever it is called. Hashes and UUIDs have one case of letters, and do not.
pub fn is_random(value: &str) -> bool {
    let kind = |c: char| (c.is_ascii_digit(), c.is_ascii_uppercase(), c.is_ascii_lowercase());
    let kinds = Vec::from_iter(value.chars().filter(char::is_ascii_alphanumeric).map(kind));
    // In a name made of words, most letters follow one of their own kind.
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    value.len() >= 20
        && value.trim_end_matches('=').chars().all(is_token_character)
        && ['0', 'A', 'a'].into_iter().all(|c| kinds.contains(&kind(c)))
        && changes * 5 >= kinds.len() * 2
}

pub fn is_token_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/_.~-".contains(c)
}

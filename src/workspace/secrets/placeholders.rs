//! Tells a value that only stands for a secret from a real one.

use super::appearance::is_generated;

const PLACEHOLDERS: [&str; 16] = [
    "password",
    "passwd",
    "pass",
    "pwd",
    "pw",
    "secret",
    "token",
    "changeme",
    "example",
    "test",
    "bar",
    "true",
    "false",
    "none",
    "null",
    "x-oauth-basic",
];

/// A stand-in for a secret: a variable, a template's slot, a row of stars, or words such as `your-key-here`.
pub fn is_placeholder(value: &str) -> bool {
    is_variable(value) && !value.contains(char::is_lowercase)
        || ["${", "$(", "#{", "{{", "%(", "<%"].iter().any(|opening| value.starts_with(opening))
        || value.starts_with(['{', '<', '[']) && value.ends_with(['}', '>', ']'])
        || value.len() < 50 && value.starts_with("-----") && value.ends_with("-----")
        || ["%s", "%v"].contains(&value)
        || value.chars().all(|c| "*xX.…".contains(c))
        || PLACEHOLDERS.iter().any(|word| value.eq_ignore_ascii_case(word))
        || asks_to_be_replaced(value)
}

/// `$name`, as in a shell.
pub fn is_variable(value: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_generated(name);
    value.strip_prefix('$').is_some_and(is_name)
}

fn asks_to_be_replaced(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    let words = Vec::from_iter(lowercase.split(['-', '_', ' ']));
    let asks =
        matches!(words[..], ["your", _, ..] | [_, "your", _, ..] | [_, .., "here"] | ["change" | "replace", "me"]);
    asks && !is_generated(value)
}

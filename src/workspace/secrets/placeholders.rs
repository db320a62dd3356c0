//! Tells a value that only stands for a secret from a real one.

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

/// A stand-in for a secret: a variable, a template's slot, a row of stars, or a word such as `password`.
pub fn is_placeholder(value: &str) -> bool {
    let name = value.strip_prefix('$').map(|name| name.trim_start_matches(['{', '(']));
    let is_variable = name.is_some_and(|name| name.len() + 1 < value.len() || !name.contains(char::is_lowercase));
    is_variable
        || value.starts_with(['{', '<', '[']) && value.ends_with(['}', '>', ']'])
        || value.starts_with("%(")
        || ["%s", "%v"].contains(&value)
        || value.chars().all(|c| "*xX.…".contains(c))
        || PLACEHOLDERS.iter().any(|word| value.eq_ignore_ascii_case(word))
}

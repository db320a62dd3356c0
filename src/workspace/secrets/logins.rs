//! Finds the credentials in URLs and in `Authorization` headers.

use std::ops::Range;

use memchr::memmem;

use super::appearance::{is_generated, is_token_character};
use super::placeholders::{is_placeholder, is_variable};

/// The password of `scheme://user:password@host` or of Go's `user:password@tcp(host)`, or a token in the user's place.
pub fn in_urls(word: &[u8]) -> Vec<Range<usize>> {
    let Some(word) = memchr::memchr(b'@', word).and_then(|_| str::from_utf8(word).ok()) else { return Vec::new() };
    let in_url = |(at, _)| after_scheme(&word[at + 3..]).map(|it: Range<usize>| at + 3 + it.start..at + 3 + it.end);
    word.match_indices("://").filter_map(in_url).chain(in_go_address(word)).collect()
}

fn after_scheme(rest: &str) -> Option<Range<usize>> {
    let authority = rest.split(['/', '?', '#']).next()?;
    let Some((login, host)) = authority.rsplit_once('@') else { return unescaped_password(rest, authority) };
    let Some((user, password)) = login.split_once(':') else {
        return is_token_like(login).then_some(0..login.len());
    };
    if is_token_like(user) && !is_token_like(password) {
        return Some(0..login.len());
    }
    let is_image_tag = host.starts_with("sha256:") || host.starts_with("sha512:");
    let is_list = password.split_once(',').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!is_image_tag && !is_list && is_real(password, host)).then_some(user.len() + 1..login.len())
}

/// Finds a password that was pasted with an unescaped `/`, `?` or `#`, which makes its start look like a port.
fn unescaped_password(rest: &str, authority: &str) -> Option<Range<usize>> {
    let (user, port) = authority.split_once(':')?;
    let is_port = port.starts_with(['$', '{', '%', '[', '(', ':'])
        || port.eq_ignore_ascii_case("port")
        || port.split([',', ';', ')']).next().is_some_and(|number| number.parse::<u16>().is_ok());
    let (login, host) = rest.split_once('@')?;
    let password = &login[user.len() + 1..];
    let is_login = !is_port && !user.starts_with('[') && !host.starts_with("sha256:") && !password.contains("://");
    (is_login && is_generated(&password.replace(['/', '+'], "")) && !is_placeholder(password))
        .then_some(user.len() + 1..login.len())
}

fn in_go_address(word: &str) -> Option<Range<usize>> {
    let (login, host) = word.rsplit_once("@tcp(").or_else(|| word.rsplit_once("@unix("))?;
    let (_, password) = login.split_once(':').filter(|_| !login.contains("://"))?;
    is_real(password, host).then_some(login.len() - password.len()..login.len())
}

fn is_real(password: &str, host: &str) -> bool {
    // A trivial password of a local development database protects nothing, and agents need it in commands.
    let is_local = host.starts_with("localhost") || host.starts_with("127.") || !host.contains('.');
    let is_trivial = is_local && password.len() < 12 && password.bytes().all(|byte| byte.is_ascii_lowercase());
    !is_trivial && !is_placeholder(password) && !is_variable(password)
}

fn is_token_like(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.len() >= 20 && text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(is_plain)
}

/// What follows `Authorization: Basic`, `Bearer` or `Token`.
pub fn in_headers(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let names = ["uthorization", "UTHORIZATION"].into_iter();
    let ends = names.flat_map(|name| memmem::find_iter(text, name).map(|at| at + name.len()));
    ends.filter_map(|end| {
        let scheme = run_after(text, end, b"\"'\\]:=>, \t", |c| c.is_ascii_alphabetic());
        let credentials = run_after(text, scheme.end, b" ", |c| is_token_character(c) || c == '=');
        let value = str::from_utf8(&text[credentials.clone()]).ok().filter(|value| value.len() >= 8)?;
        let is_secret = match &text[scheme].to_ascii_lowercase()[..] {
            b"basic" => is_generated(value) || is_base64(value),
            b"bearer" | b"token" => is_generated(value),
            _ => false,
        };
        is_secret.then_some(credentials)
    })
}

/// From `at`, skips any bytes in `gap`, and returns the range of the characters after them that satisfy `is_part`.
fn run_after(text: &[u8], at: usize, gap: &[u8], is_part: impl Fn(char) -> bool) -> Range<usize> {
    let start = at + text[at..].iter().take_while(|byte| gap.contains(byte)).count();
    start..start + text[start..].iter().take_while(|byte| is_part(char::from(**byte))).count()
}

fn is_base64(value: &str) -> bool {
    value.len().is_multiple_of(4) && value[1..].contains(char::is_uppercase) && value.contains(char::is_lowercase)
}

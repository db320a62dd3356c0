//! Finds the lines of a private key in PEM, whatever stands before each of them and even if one marker is cut off.
//!
//! Each line is found by itself, so that a masked file has as many lines as the real one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::appearance::{is_generated, is_hex, is_random};

/// From a marker to its key there may be headers, and between a key's lines a prefix such as a file's name.
const MOST_LINES_APART: usize = 4;
const MOST_BYTES_APART: usize = 600;

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(BEGIN|END) [A-Z0-9 ]+-----").expect("a test compiles it"));
    if memchr::memmem::find(text, b"PRIVATE KEY").is_none() {
        return Vec::new();
    }
    let markers = Vec::from_iter(MARKER.find_iter(text));
    let is_private = |marker: &regex::bytes::Match<'_>, side: &[u8]| {
        marker.as_bytes().starts_with(side) && memchr::memmem::find(marker.as_bytes(), b"PRIVATE KEY").is_some()
    };
    let mut found = Vec::new();
    for index in 0..=markers.len() {
        let above = index.checked_sub(1).map(|index| &markers[index]);
        let below = markers.get(index);
        let has_begin = above.is_some_and(|marker| is_private(marker, b"BEGIN"));
        let has_end = below.is_some_and(|marker| is_private(marker, b"END"));
        if has_begin || has_end {
            let body = above.map_or(0, |marker| marker.end())..below.map_or(text.len(), |marker| marker.start());
            found.extend(in_body(text, body, has_begin, has_end));
        }
    }
    found
}

fn in_body(text: &[u8], body: Range<usize>, has_begin: bool, has_end: bool) -> Vec<Range<usize>> {
    let mut lines = Vec::from_iter(base64_runs(text, body.clone()).filter(|run| is_full_line(&text[run.clone()])));
    let is_near = |gap: &[u8]| {
        gap.len() <= MOST_BYTES_APART && gap.iter().filter(|byte| **byte == b'\n').count() <= MOST_LINES_APART
    };
    // With one marker only, the key reaches as far as its lines follow each other.
    if !has_end {
        let mut edge = body.start;
        let is_next = |run: &&Range<usize>| is_near(&text[std::mem::replace(&mut edge, run.end)..run.start]);
        lines.truncate(lines.iter().take_while(is_next).count());
        return lines;
    }
    if !has_begin {
        let mut edge = body.end;
        let is_next = |run: &&Range<usize>| is_near(&text[run.end..std::mem::replace(&mut edge, run.start)]);
        lines.drain(..lines.len() - lines.iter().rev().take_while(is_next).count());
    }
    let rest = lines.last().map_or(body.start, |line| line.end)..body.end;
    let follows_key = !lines.is_empty() && is_near(&text[rest.clone()]);
    let is_last_line = |run: &Range<usize>| {
        let run = str::from_utf8(&text[run.clone()]).unwrap_or_default();
        run.len() >= 3 && (follows_key || run.len().is_multiple_of(4) && (run.ends_with('=') || is_generated(run)))
    };
    lines.extend(last_run(text, rest).filter(is_last_line));
    lines
}

/// The run that ends the line above the closing marker or, if a key is all on one line, comes before that marker.
fn last_run(text: &[u8], rest: Range<usize>) -> Option<Range<usize>> {
    let is_break = |at: &usize| text[*at] == b'\n' || text[*at..].starts_with(b"\\n");
    let end = rest.clone().rfind(is_break).unwrap_or(rest.end);
    let start = (rest.start..end).rfind(is_break).unwrap_or(rest.start);
    let run = base64_runs(text, start..end).last()?;
    text[run.end..end].iter().all(|byte| b"\r\\r \t\"',+-".contains(byte)).then_some(run)
}

fn base64_runs(text: &[u8], within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    // The `n` of an escaped `\n` and the leading `+` of a diff line are not part of a Base64 run.
    static RUN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\[nrt]|[A-Za-z0-9/][A-Za-z0-9+/]*=*").expect("a test compiles it"));
    let runs = RUN.find_iter(&text[within.clone()]).filter(|run| run.as_bytes()[0] != b'\\');
    runs.map(move |run| within.start + run.start()..within.start + run.end())
}

fn is_full_line(run: &[u8]) -> bool {
    let run = str::from_utf8(run).unwrap_or_default();
    // The zeros in a key's structure come out as rows of `A`.
    is_random(run) || run.len() >= 40 && !is_hex(run) && (is_generated(run) || run.contains("AAAA"))
}

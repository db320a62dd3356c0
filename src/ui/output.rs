//! What commands print: results on stdout, remarks on stderr.

use std::fmt::Write;

use serde::Serialize;

use super::markdown;
use super::screen::{self, Stream, whole_line};
use super::style::{bold, diff_styles, dim, red};
use super::text::{self, inert, is_active};
use crate::types::problem::Problem;

/// Whether a person is watching: stderr is a terminal.
pub fn at_terminal() -> bool {
    Stream::Err.is_terminal()
}

/// Prints a line on stdout. The caller must already have removed control characters from untrusted text.
pub fn out(text: &str) {
    screen::print(Stream::Out, &whole_line(text.as_bytes()));
}

/// Prints JSON: indented at a terminal, and on one line in a pipe, where it may end a stream of JSON Lines.
pub fn json(value: &impl Serialize) {
    screen::print(Stream::Out, &json_line(value, Stream::Out.is_terminal()));
}

pub(super) fn json_line(value: &impl Serialize, indented: bool) -> Vec<u8> {
    let written = if indented { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
    let mut json = written.expect("omni's public types are all valid JSON");
    // JSON escapes only the control characters below U+0020, but a terminal acts on some others too. Those can only
    // occur inside strings, so escaping them keeps the JSON valid.
    if json.contains(is_active) {
        json = json.chars().fold(String::new(), |mut escaped, c| {
            _ = if is_active(c) { write!(escaped, "\\u{:04x}", c as u32) } else { escaped.write_char(c) };
            escaped
        });
    }
    json.push('\n');
    json.into_bytes()
}

/// Prints a model's answer: rendered at a terminal, and untouched in a pipe.
pub fn answer(text: &str) {
    match Stream::Out.size() {
        Some((_, columns)) => styled(Stream::Out, &markdown::render(text, columns).join("\n")),
        None => out(text),
    }
}

/// Prints a patch for a person to read.
pub fn diff(patch: &str) {
    let mut style_of = diff_styles();
    styled(Stream::Out, &patch.lines().map(|line| style_of(line)(&inert(line))).collect::<Vec<_>>().join("\n"));
}

pub(super) fn styled(stream: Stream, text: &str) {
    screen::print(stream, &stream.line(text));
}

/// Tells the person something, on stderr.
pub fn note(text: &str) {
    styled(Stream::Err, &inert(text));
}

/// Reports an error with its causes and, if it has one, its fix.
pub fn error(error: &anyhow::Error) {
    let mut text = format!("{} {}", bold(&red("error:")), inert(&format!("{error:#}")));
    if let Some(fix) = error.downcast_ref::<Problem>().and_then(|problem| problem.fix.as_ref()) {
        _ = write!(text, "\n  {} {}", bold("fix:"), inert(fix));
    }
    styled(Stream::Err, &text);
}

/// Prints aligned columns. At a terminal, the widest ones are narrowed until the table fits.
pub fn table(header: &[&str], rows: &[Vec<String>]) {
    const NARROWEST_TEXT: usize = 17;
    let header = header.iter().map(|title| dim(title)).collect();
    let cells = rows.iter().map(|row| row.iter().map(|cell| text::one_line(cell)).collect());
    let rows: Vec<Vec<String>> = std::iter::once(header).chain(cells).collect();
    let mut widths = text::column_widths(&rows);
    if let Some((_, columns)) = Stream::Out.size() {
        // Narrow long text first, then drop columns other than the first and last. Ids and numbers are never cut.
        while widths.iter().filter(|width| **width > 0).map(|width| width + 2).sum::<usize>() > columns + 2 {
            if let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > NARROWEST_TEXT) {
                *widest -= 1;
            } else if let Some(spared) = widths.iter_mut().skip(1).rev().skip(1).find(|width| **width > 0) {
                *spared = 0;
            } else {
                break;
            }
        }
    }
    styled(Stream::Out, &rows.iter().map(|row| text::aligned(row, &widths)).collect::<Vec<_>>().join("\n"));
}

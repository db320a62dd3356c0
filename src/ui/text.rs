//! Makes untrusted text safe for a terminal, and fits it to a width.

use std::borrow::Cow;
use std::fmt::Write;

use console::{Alignment, measure_text_width};

/// The most bytes of a text that [`one_line`] looks at. No terminal row is expected to be longer.
const LONGEST_ROW: usize = 400;

/// Whether a terminal would act on `c`, or reorder the text around it, rather than show it.
pub(super) fn is_active(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && c != '\n' && c != '\t')
}

fn is_invisible(c: char) -> bool {
    let tag = ('\u{e0000}'..='\u{e007f}').contains(&c);
    tag || matches!(
        c,
        '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}' | '\u{2060}' | '\u{feff}'
    )
}

/// `text` without escape sequences and control characters. Line ends and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    console::strip_ansi_codes(text).replace(is_active, "").into()
}

/// `text` with control and invisible characters shown as escapes, for a person who must judge it. Newlines stay.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            '\r' => shown.push_str("\\r"),
            c if c.is_ascii() && is_active(c) => _ = write!(shown, "\\x{:02x}", c as u32),
            c if is_active(c) || is_invisible(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown
}

/// Like [`visible`], but escapes newlines too, so that a name or a path cannot start a line of its own.
pub(super) fn visible_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// The start of `text`, inert and on one line.
pub(super) fn one_line(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(LONGEST_ROW)];
    let mut line = inert(start).split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() {
        line.push('…');
    }
    line
}

pub(super) fn width(text: &str) -> usize {
    measure_text_width(text)
}

pub(super) fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    texts.into_iter().map(|text| width(text.as_ref())).max().unwrap_or(0)
}

/// Shortens `text` to at most `columns`, ending it with `…` if it was cut.
pub(super) fn clip(text: &str, columns: usize) -> String {
    console::truncate_str(text, columns, if columns == 0 { "" } else { "…" }).into_owned()
}

/// Clips or pads `text` to exactly `columns`.
pub(super) fn fit(text: &str, columns: usize) -> String {
    console::pad_str(&clip(text, columns), columns, Alignment::Left, None).into_owned()
}

pub(super) fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    (0..columns).map(|column| widest(rows.iter().filter_map(|row| row.get(column)))).collect()
}

/// One row of a table. A column of no width is left out.
pub(super) fn aligned(cells: &[String], widths: &[usize]) -> String {
    let cells = cells.iter().zip(widths).filter(|(_, width)| **width > 0).map(|(cell, width)| fit(cell, *width));
    cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
}

/// Breaks one unstyled line into rows, after a space where it can. No character is lost.
pub(super) fn wrap(line: &str, columns: usize) -> Vec<&str> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    let mut after_space = 0;
    for (at, c) in line.char_indices() {
        let cells = if c.is_ascii() { 1 } else { width(c.encode_utf8(&mut [0; 4])) };
        while used + cells > columns && at > start {
            let end = if after_space > start { after_space } else { at };
            rows.push(&line[start..end]);
            start = end;
            used = width(&line[end..at]);
        }
        used += cells;
        if c == ' ' {
            after_space = at + 1;
        }
    }
    rows.push(&line[start..]);
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NASTY: &str = "([a-c \\[\\];0-9m日é\n\t\r\x07\x1b\u{9b}\u{202e}]){0,60}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn nothing_active_survives(text in NASTY) {
            prop_assert!(!inert(&text).contains(is_active));
            prop_assert!(!visible(&text).contains(is_active));
            prop_assert!(!one_line(&text).contains(char::is_control));
        }

        #[test]
        fn wrapping_keeps_every_character_within_the_width(line in "[a-c 日é]{0,80}", columns in 2..20usize) {
            let rows = wrap(&line, columns);
            prop_assert_eq!(rows.concat(), line.as_str());
            prop_assert!(widest(rows) <= columns);
            prop_assert_eq!(width(&fit(&line, columns)), columns);
        }
    }
}

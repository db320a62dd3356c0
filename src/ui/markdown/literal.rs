//! Text that Markdown takes for markup, but that in an answer is far more likely a path, a pattern or a log line.

use std::ops::Range;

/// Stops `[FAIL]: test_login` from being parsed as a link definition, which would never be shown. It inserts a control
/// character, which is stripped again when the text is rendered.
pub fn without_definitions(markdown: &str) -> String {
    let is_ipv6 = |part: &str| part.rsplit_once('[').is_some_and(|(before, _)| before.ends_with("://"));
    let defuse = |part: &str| if is_ipv6(part) { part.to_owned() } else { part.replace("]:", "]\u{1}:") };
    markdown.split_inclusive("]:").map(defuse).collect()
}

/// A span of the original Markdown, with the text before and after it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub before: &'a str,
    pub text: &'a str,
    pub after: &'a str,
}

impl<'a> Source<'a> {
    pub fn of(markdown: &'a str, Range { start, end }: Range<usize>) -> Self {
        let part = |text: Option<&'a str>| text.unwrap_or_default();
        Self {
            before: part(markdown.get(..start)),
            text: part(markdown.get(start..end)),
            after: part(markdown.get(end..)),
        }
    }

    pub fn end(self) -> usize {
        self.before.len() + self.text.len()
    }

    /// Whether the stars of this emphasis are literal, as in `2*3*4`, `*foo*.txt`, `*.rs or src/*` or `.*x.*`.
    pub fn is_pattern(self) -> bool {
        let follows_part =
            self.before.ends_with(['.', '/']) && !self.before.ends_with("..") && !self.before.ends_with("*/");
        let goes_on =
            self.after.strip_prefix(['.', '/']).unwrap_or(self.after).starts_with(|c: char| c.is_ascii_alphanumeric());
        self.follows_word() || follows_part || goes_on || self.text.starts_with("*.") || self.text.ends_with("/*")
    }

    /// Whether the marks of this strong emphasis are literal, as in `__init__`, `2**3 + 4**2` or `**/a or b/**/c`.
    pub fn is_strong_pattern(self) -> bool {
        let is_glob = self.text.ends_with("/**") && (self.after.starts_with('/') || self.before.ends_with('/'));
        self.follows_word()
            || is_glob
            || self.text.starts_with('_')
            || self.after.starts_with(|c: char| c.is_ascii_digit())
    }

    /// Whether this link is really code, such as `handlers[0](event)`.
    pub fn is_call(self) -> bool {
        self.text.starts_with('[') && self.follows_word()
    }

    fn follows_word(self) -> bool {
        self.before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')')
    }

    /// The bullet for this list item. A number or a `+` is kept as written, since it may be a line number or a diff.
    pub fn bullet(self) -> String {
        let item = self.text.trim_start_matches(['>', ' ', '\t', '\n']);
        match item.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default() {
            "" if item.starts_with('+') => "+ ".to_owned(),
            "" => "• ".to_owned(),
            number => format!("{number}. "),
        }
    }
}

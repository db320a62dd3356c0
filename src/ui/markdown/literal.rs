//! Text that Markdown takes for markup, but that in an answer is far more likely a path, a pattern or a log line.

use std::ops::Range;

/// Keeps `[FAIL]: test_login` from being read as a link's definition, which is never shown. The character that is put
/// in goes again when the text is made inert.
pub fn without_definitions(markdown: &str) -> String {
    markdown.replace("]:", "]\u{1}:")
}

/// A part of an answer as it was written.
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

    /// For an emphasis with marks of this length: those marks, if they belong to the text. They do in `__init__`, in
    /// `2*3*4` and in `*.rs or src/*.c`.
    pub fn literal_marks(self, length: usize) -> Option<&'a str> {
        let goes_on = self.after.trim_start_matches(['.', '/']).starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_name = length == 2 && self.text.starts_with('_');
        let is_within_word = goes_on || self.follows_word() || self.before.ends_with(['/', '.']);
        self.text.get(..length).filter(|_| is_name || is_within_word || self.text.starts_with("*."))
    }

    /// For a link: whether it is code, such as `handlers[0](event)`.
    pub fn is_call(self) -> bool {
        self.text.starts_with('[') && self.follows_word()
    }

    fn follows_word(self) -> bool {
        self.before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')')
    }

    /// For a list's item. Its number may be a line's, and its `+` a diff's.
    pub fn bullet(self) -> String {
        let item = self.text.trim_start();
        match item.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default() {
            "" if item.starts_with('+') => "+ ".to_owned(),
            "" => "• ".to_owned(),
            number => format!("{number}. "),
        }
    }
}

//! Renders a model's Markdown as styled terminal lines.

mod literal;

use console::Style;
use pulldown_cmark::{CodeBlockKind, CowStr, Event, Options, Parser, Tag, TagEnd};

use self::literal::Source;
use super::format::joined;
use super::style::{self, bold, dim};
use super::text::{aligned, column_widths, inert, width};

/// Prose is hard to read in longer lines.
const WIDEST: usize = 100;
/// Lists and quotes nested deeper than this are not indented further.
const DEEPEST: usize = 8;

/// Prose is wrapped to `columns`. Code, and a word longer than a line, are left whole so that they can be copied.
pub(super) fn render(markdown: &str, columns: usize) -> Vec<String> {
    let markdown = inert(markdown);
    if serde_json::from_str::<serde::de::IgnoredAny>(&markdown).is_ok() {
        return markdown.lines().map(str::to_owned).collect();
    }
    let markdown = literal::without_definitions(&markdown);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut page = Page { columns, ..Page::default() };
    for (event, range) in Parser::new_ext(&markdown, options).into_offset_iter() {
        page.take(event, Source::of(&markdown, range));
    }
    page.end_line();
    page.lines
}

/// What to show for the start or the end of an emphasis or a link that is not meant as one.
fn literal_marks<'a>(event: &Event<'_>, source: Source<'a>) -> Option<&'a str> {
    match event {
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if source.is_pattern() => source.text.get(..1),
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source.is_strong_pattern() => source.text.get(..2),
        Event::Start(Tag::Link { .. }) if source.is_call() => Some("["),
        Event::End(TagEnd::Link) if source.is_call() => source.text.rfind("](").map(|at| &source.text[at..]),
        _ => None,
    }
}

#[derive(Default)]
struct Page {
    columns: usize,
    lines: Vec<String>,
    /// The styled words of the line being built. The last one may still grow.
    words: Vec<String>,
    styles: Vec<Style>,
    /// For each open list item or quote, what begins its next line and what begins the lines after that.
    margins: Vec<(String, String)>,
    open_lists: usize,
    /// The address of each open link, unless its text already shows it.
    links: Vec<Option<String>>,
    table: Vec<Vec<String>>,
    /// The offsets in the Markdown at which the latest table cell and the latest text ended.
    cell_end: usize,
    text_end: usize,
    code: Option<String>,
    gap_due: bool,
}

impl Page {
    fn take(&mut self, event: Event<'_>, source: Source<'_>) {
        if let Some(marks) = literal_marks(&event, source) {
            return self.write(marks);
        }
        match event {
            Event::Start(tag) => self.open(tag, source),
            Event::End(tag) => self.close(tag, source),
            Event::Text(text) | Event::Html(text) if let Some(code) = &mut self.code => code.push_str(&inert(&text)),
            Event::Code(code) => self.write_in(Style::cyan, &code),
            Event::SoftBreak | Event::HardBreak => {
                self.write_as_written(Source { text: source.text.trim(), ..source });
                self.end_line();
            }
            Event::Rule => {
                self.end_line();
                self.push(&dim(&"─".repeat(self.room().min(40))));
                self.gap_due = true;
            }
            _ => self.write_as_written(source),
        }
    }

    fn open(&mut self, tag: Tag<'_>, source: Source<'_>) {
        match tag {
            Tag::Emphasis => self.restyle(Style::italic),
            Tag::Strong | Tag::TableHead => self.restyle(Style::bold),
            Tag::Strikethrough => {
                self.restyle(Style::strikethrough);
                self.write("~");
            }
            Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. } => {
                self.restyle(Style::underlined);
                let address = joined([dest_url, title].map(CowStr::into_string), " ");
                self.links.push((!source.text.starts_with('<')).then_some(address));
            }
            Tag::TableCell | Tag::TableRow => {}
            block => self.open_block(&block, source),
        }
    }

    fn open_block(&mut self, tag: &Tag<'_>, source: Source<'_>) {
        self.end_line();
        match tag {
            Tag::Heading { .. } => self.restyle(|style| style.bold().magenta()),
            Tag::BlockQuote(_) => {
                self.gap();
                self.margins.push((dim("│ "), dim("│ ")));
            }
            // Show a label that holds more than a language's name, as in `rust:src/main.rs`.
            Tag::CodeBlock(CodeBlockKind::Fenced(label)) if label.contains(|c: char| !c.is_ascii_alphanumeric()) => {
                self.write_in(Style::dim, label);
                self.end_line();
                self.code = Some(String::new());
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.code = Some(String::new()),
            Tag::List(_) => self.open_lists += 1,
            Tag::Item => {
                let bullet = source.bullet();
                if self.margins.len() >= DEEPEST {
                    self.write(&bullet);
                }
                let indent = " ".repeat(width(&bullet));
                self.margins.push((bullet, indent));
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, source: Source<'_>) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong => _ = self.styles.pop(),
            TagEnd::Strikethrough => {
                self.write("~");
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some(address) = self.links.pop().flatten() {
                    self.write_in(Style::dim, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.words).join(" ");
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
                self.cell_end = source.end();
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                // The parser drops cells beyond the header's count, as when code holds a `|`. Add them to the last
                // cell.
                let rest = source.text.get(self.cell_end.saturating_sub(source.before.len())..).unwrap_or_default();
                let rest = rest.trim_matches(|c: char| c == '|' || c.is_whitespace());
                if let Some(cell) = self.table.last_mut().and_then(|row| row.last_mut()).filter(|_| !rest.is_empty()) {
                    *cell += &format!(" | {}", inert(rest).replace('\t', " "));
                }
                self.styles.clear();
                self.table.push(Vec::new());
            }
            block => self.close_block(block),
        }
    }

    fn close_block(&mut self, tag: TagEnd) {
        self.end_line();
        // Print the bullet of an empty item, or the answer `42.`, which parses as one, would vanish.
        if self.margins.len() <= DEEPEST
            && tag == TagEnd::Item
            && self.margins.last().is_some_and(|(next, rest)| next != rest)
        {
            self.push("");
        }
        match tag {
            TagEnd::Heading(_) => _ = self.styles.pop(),
            TagEnd::BlockQuote(_) | TagEnd::Item => _ = self.margins.pop(),
            TagEnd::List(_) => self.open_lists -= 1,
            TagEnd::Table => self.push_table(),
            _ => {}
        }
        for line in self.code.take().unwrap_or_default().lines() {
            self.push(&if tag == TagEnd::CodeBlock { format!("  {}", style::cyan(line)) } else { line.to_owned() });
        }
        let within_list = matches!(tag, TagEnd::Item | TagEnd::List(_)) && self.open_lists > 0;
        self.gap_due |= !within_list;
    }

    fn restyle(&mut self, change: impl FnOnce(Style) -> Style) {
        self.styles.push(change(self.styles.last().cloned().unwrap_or_default()));
    }

    fn write_in(&mut self, change: impl FnOnce(Style) -> Style, text: &str) {
        self.restyle(change);
        self.write(text);
        self.styles.pop();
    }

    /// Writes the original text, keeping entities and the backslash that the parser drops from `C:\me\.config`. Only
    /// the `\|` of a table is treated as an escape.
    fn write_as_written(&mut self, source: Source<'_>) {
        let is_escaped = source.before.ends_with('\\') && source.before.len() > self.text_end;
        if is_escaped && (self.table.is_empty() || !source.text.starts_with('|')) {
            self.write("\\");
        }
        if !source.text.is_empty() {
            self.write(source.text);
        }
        self.text_end = source.end();
    }

    fn write(&mut self, text: &str) {
        let style = self.styles.last().cloned().unwrap_or_default();
        // In a link's address the parser decodes entities such as `&#27;`, so control characters are stripped again.
        for (index, piece) in inert(text).split([' ', '\t', '\n']).enumerate() {
            let piece = style::apply(style.clone(), piece);
            match self.words.last_mut() {
                Some(word) if index == 0 => word.push_str(&piece),
                _ => self.words.push(piece),
            }
        }
    }

    fn room(&self) -> usize {
        self.columns.saturating_sub(self.margins.iter().take(DEEPEST).map(|(_, rest)| width(rest)).sum())
    }

    fn end_line(&mut self) {
        let room = self.room().min(WIDEST);
        let mut line = Vec::new();
        let mut used = 0;
        for word in std::mem::take(&mut self.words) {
            if used + width(&word) > room && !line.is_empty() {
                self.push(&std::mem::take(&mut line).join(" "));
                used = 0;
            }
            used += width(&word) + 1;
            line.push(word);
        }
        if !line.is_empty() {
            self.push(&line.join(" "));
        }
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.gap_due) && !self.lines.is_empty() {
            let margin: String = self.margins.iter().take(DEEPEST).map(|(_, rest)| rest.as_str()).collect();
            self.lines.push(margin.trim_end().to_owned());
        }
    }

    fn push(&mut self, line: &str) {
        self.gap();
        let margins = self.margins.iter_mut().take(DEEPEST);
        let margin: String = margins.map(|(next, rest)| std::mem::replace(next, rest.clone())).collect();
        self.lines.push(if line.is_empty() { margin.trim_end().to_owned() } else { margin + line });
    }

    /// Prints the table. If it is too wide for the window, each row becomes `title: cell` lines, so that no cell is
    /// cut.
    fn push_table(&mut self) {
        let mut rows = std::mem::take(&mut self.table);
        rows.retain(|row| !row.is_empty());
        let widths = column_widths(&rows);
        let Some((header, body)) = rows.split_first() else { return };
        if body.is_empty() || widths.iter().map(|width| width + 2).sum::<usize>() <= self.room() + 2 {
            let rules: Vec<String> = widths.iter().map(|width| dim(&"─".repeat(*width))).collect();
            return [header, &rules].into_iter().chain(body).for_each(|row| self.push(&aligned(row, &widths)));
        }
        for row in body {
            for (title, cell) in header.iter().zip(row) {
                self.words = format!("{title}{} {cell}", bold(":")).split(' ').map(str::to_owned).collect();
                self.end_line();
            }
            self.gap_due = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ui::text::is_active;

    const PIECES: &str = r"(word|日| |\n|\n\n|- |1\. |> |# |\*|__|~~|`|```|\||\|-\||\[|\]\(|\)|<b>|&#27;|\x1b){0,40}";
    /// These pieces have no lone `&#27;` and no language after a fence, since either may rightly hide the next word.
    const WORDY_PIECES: &str = r"(a\.rs|日| |\n|\n\n|- |7\. |> |>\t|# |\*|__|~~|`|\n```\n|\||\n\|-\|\n|\[|\]\(|\]: |\)|\\|<b>|&#27;\[2J|\x1b){0,40}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_renders_to_inert_lines(text in prop_oneof![PIECES, WORDY_PIECES], columns in 0..60usize) {
            for line in render(&text, columns) {
                prop_assert!(!console::strip_ansi_codes(&line).contains(|c| c == '\n' || is_active(c)), "{line:?}");
            }
        }

        #[test]
        fn no_word_is_lost(text in WORDY_PIECES, columns in 0..60usize) {
            let shown = render(&text, columns).join("\n"); let text = inert(&text);
            for word in ["a.rs", "日", "7."] {
                prop_assert!(shown.matches(word).count() >= text.matches(word).count(), "{shown:?}");
            }
        }
    }
}

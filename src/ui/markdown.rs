//! Renders a model's Markdown as styled terminal lines.

use console::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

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
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut page = Page { columns, ..Page::default() };
    for (event, range) in Parser::new_ext(&markdown, options).into_offset_iter() {
        page.take(event, markdown.get(range).unwrap_or_default());
    }
    page.end_line();
    page.lines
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
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The address of each open link, unless its text already shows it.
    links: Vec<Option<String>>,
    table: Vec<Vec<String>>,
    code: Option<String>,
    gap_due: bool,
}

impl Page {
    fn take(&mut self, event: Event<'_>, source: &str) {
        match event {
            // `__init__.py` is far more likely a name than an emphasis.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source.starts_with('_') => self.write("__"),
            Event::Start(tag) => self.open(tag, source),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some(code) => code.push_str(&text),
                None => self.write(&text),
            },
            Event::Code(code) => self.write_in(Style::cyan, &code),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                self.push(&dim(&"─".repeat(self.room().min(40))));
                self.gap_due = true;
            }
            _ => self.write(source),
        }
    }

    fn open(&mut self, tag: Tag<'_>, source: &str) {
        match tag {
            Tag::Emphasis => self.restyle(Style::italic),
            Tag::Strong | Tag::TableHead => self.restyle(Style::bold),
            Tag::Strikethrough => {
                self.restyle(Style::strikethrough);
                self.write("~");
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.restyle(Style::underlined);
                self.links.push((!source.starts_with('<')).then(|| dest_url.into_string()));
            }
            Tag::TableCell | Tag::TableRow => {}
            block => self.open_block(&block),
        }
    }

    fn open_block(&mut self, tag: &Tag<'_>) {
        self.end_line();
        match tag {
            Tag::Heading { .. } => self.restyle(|style| style.bold().magenta()),
            Tag::BlockQuote(_) => {
                self.gap();
                self.margins.push((dim("│ "), dim("│ ")));
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.code = Some(String::new()),
            Tag::List(first) => self.lists.push(*first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let bullet = number.map_or("• ".to_owned(), |n| format!("{}. ", std::mem::replace(n, *n + 1)));
                let indent = " ".repeat(width(&bullet));
                self.margins.push((bullet, indent));
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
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
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.styles.clear();
                self.table.push(Vec::new());
            }
            block => self.close_block(block),
        }
    }

    fn close_block(&mut self, tag: TagEnd) {
        self.end_line();
        match tag {
            TagEnd::Heading(_) => _ = self.styles.pop(),
            TagEnd::BlockQuote(_) | TagEnd::Item => _ = self.margins.pop(),
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Table => self.push_table(),
            _ => {}
        }
        for line in self.code.take().unwrap_or_default().lines() {
            self.push(&if tag == TagEnd::CodeBlock { format!("  {}", style::cyan(line)) } else { line.to_owned() });
        }
        let within_list = matches!(tag, TagEnd::Item | TagEnd::List(_)) && !self.lists.is_empty();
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

    fn write(&mut self, text: &str) {
        let style = self.styles.last().cloned().unwrap_or_default();
        // The parser has turned entities such as `&#27;` into characters, so the text is untrusted again.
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
        let (mut line, mut used) = (Vec::new(), 0);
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
        self.lines.push(margin + line);
    }

    /// A table too wide for the window becomes one record a row, so that no cell is cut.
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn any_text_renders_to_inert_lines(text in PIECES, columns in 0..60usize) {
            for line in render(&text, columns) {
                prop_assert!(!console::strip_ansi_codes(&line).contains(|c| c == '\n' || is_active(c)), "{line:?}");
            }
        }
    }
}

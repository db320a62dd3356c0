//! Finds the thoughts that a server has left in a reply's text, in `<think>` tags.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// The thoughts that `text` begins with, tags and all, and the answer after them.
pub fn split(text: &str) -> (&str, &str) {
    let mut answer = after_unopened(text).unwrap_or(text);
    while let Some(inside) = answer.trim_start().strip_prefix(OPEN) {
        // A block that is never closed leaves no answer. One whose only closing tag looks quoted ends there.
        let end = closing_tag(inside).or_else(|| inside.find(CLOSE));
        answer = end.map_or("", |end| inside[end + CLOSE.len()..].trim_start());
    }
    text.split_at(text.len() - answer.len())
}

/// Many templates open the block in the prompt, so that the reply holds only its end.
fn after_unopened(text: &str) -> Option<&str> {
    let end = closing_tag(text).filter(|end| !text[..*end].contains(OPEN))?;
    Some(text[end + CLOSE.len()..].trim_start())
}

/// The first closing tag that is not merely spoken of: in a block of code, in quotes, or as a word in a sentence.
fn closing_tag(text: &str) -> Option<usize> {
    let mut fences = 0;
    let mut counted = 0;
    text.match_indices(CLOSE).map(|(at, _)| at).find(|&at| {
        fences += text[counted..at].matches("```").count();
        counted = at;
        let before = &text[..at];
        let ends_paragraph = text[at + CLOSE.len()..].starts_with("\n\n");
        let is_quoted = before.ends_with(['`', '"', '\'', '(']) && !before.ends_with("```");
        fences % 2 == 0 && (ends_paragraph || !(is_quoted || before.ends_with(' ')))
    })
}

//! Finds the thoughts that a server has left in a reply's text, in `<think>` tags.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// Caps the work per line: each tag is checked against its whole line, which a looping model can make very long.
const MOST_TAGS_IN_A_LINE: usize = 16;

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

/// The first closing tag that is not just mentioned: in a block of code, in quotes, or as a word in a sentence.
fn closing_tag(text: &str) -> Option<usize> {
    if !text.contains(CLOSE) {
        return None;
    }
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let mut fences_ahead = text.lines().filter(|line| is_fence(line)).count();
    let mut is_after_opening_fence = false;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if is_fence(line) {
            fences_ahead -= 1;
            is_after_opening_fence = !is_after_opening_fence;
        }
        // Thoughts may leave a fence open, and then the answer's own fences come in pairs.
        let is_code = is_after_opening_fence && fences_ahead % 2 == 1;
        let ends_thoughts = |at: &usize| {
            let ends_paragraph = text[start + at + CLOSE.len()..].starts_with("\n\n");
            !is_spoken_of(&line[..*at], &line[at + CLOSE.len()..], ends_paragraph)
        };
        let mut tags = line.match_indices(CLOSE).map(|(at, _)| at).take(MOST_TAGS_IN_A_LINE);
        if !is_code && let Some(at) = tags.find(ends_thoughts) {
            return Some(start + at);
        }
        start += line.len();
    }
    None
}

/// Whether a tag is only mentioned, going by the text before and after it on its line.
fn is_spoken_of(before: &str, after: &str, ends_paragraph: bool) -> bool {
    let is_indented = before.trim().is_empty() && (before.len() > 1 || before == "\t");
    let is_between = |quote: char| before.matches(quote).count() % 2 == 1 && after.contains(quote);
    let is_quoted = is_between('"') || is_between('`') && !before.ends_with("```");
    let is_in_code = ["'", "(", "/", "\\", "|", "^", ".*", ".*?", "]*", "]*?"].iter().any(|it| before.ends_with(it))
        || after.starts_with([')', ']', ',', ';', '\\']);
    is_indented || !ends_paragraph && (is_quoted || is_in_code || before.ends_with(' '))
}

/// The tool call that these thoughts end with. A call that is followed by more thoughts was only being considered.
pub fn written_call(thoughts: &str) -> Option<String> {
    let before = thoughts.trim_end().trim_end_matches(CLOSE).trim_end().strip_suffix("</tool_call>")?;
    let (_, call) = before.rsplit_once("<tool_call>")?;
    call.contains(['{', '<']).then(|| format!("<tool_call>{call}</tool_call>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unopened_block_ends_at_its_tag() {
        for (text, answer) in [
            ("I should wrap it in ```json fences.\n</think>\n\n{}", "{}"),
            ("A draft:\n```py\nx = 1\n</think>\n\n```py\nx = 2\n```", "```py\nx = 2\n```"),
            ("A draft:\n```py\nx = 1\n```</think>Done", "Done"),
            ("They said \"hello\"</think>Hi!", "Hi!"),
            ("Is it four?</think>\"Four\"", "\"Four\""),
        ] {
            assert_eq!(split(text).1, answer);
        }
    }

    #[test]
    fn only_a_call_at_the_end_of_the_thoughts_was_meant() {
        let call = r#"<tool_call>{"name": "ls"}</tool_call>"#;
        assert_eq!(written_call(&format!("<think>Now.\n{call}\n</think>\n")).as_deref(), Some(call));
        assert_eq!(written_call(&format!("<think>I could send {call}, but I know it.</think>")), None);
    }

    #[test]
    fn a_tag_in_code_is_part_of_the_answer() {
        for text in [
            r#"Use re.sub(r".*</think>", "", s) to strip it."#,
            "Use sed 's/.*</think>//' on it.",
            "Call `text.split(end</think>here)` first.",
            "The template ends with:\n\n    </think>\n\nand so the bug is in line 3.",
        ] {
            assert_eq!(split(text).1, text);
        }
    }
}

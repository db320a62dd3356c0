//! Finds where blocks of code and calls begin and end, in a text that need not be well formed.

use std::ops::Range;

/// How far from a tool's name the rest of its call is looked for, in bytes.
const REACH: usize = 16 << 10;

/// Where a text's code fences are.
pub struct Layout {
    fences: Vec<usize>,
}

impl Layout {
    pub fn of(text: &str) -> Self {
        Self { fences: text.match_indices("```").map(|(at, _)| at).collect() }
    }

    pub fn is_code(&self, at: usize) -> bool {
        self.opening_fence(at).is_some()
    }

    /// Whether `at` is in a block of code, after a line of that block which is no comment.
    pub fn follows_code(&self, text: &str, at: usize) -> bool {
        let Some(fence) = self.opening_fence(at) else { return false };
        let Some((above, _)) = text[fence..at].rsplit_once('\n') else { return false };
        above.lines().skip(1).map(str::trim).any(|line| !line.is_empty() && !line.starts_with(['#', '/']))
    }

    fn opening_fence(&self, at: usize) -> Option<usize> {
        let passed = self.fences.partition_point(|fence| *fence < at);
        (passed % 2 == 1).then(|| self.fences[passed - 1])
    }
}

/// The innermost braces around `at`. An object that is never closed goes on to the end.
pub fn object_around(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at - unpaired(text[..at].bytes().rev(), b'{', b'}')? - 1;
    let end = unpaired(text[at..].bytes(), b'}', b'{').map_or(text.ceil_char_boundary(at + REACH), |it| at + it + 1);
    Some(start..end)
}

/// How many of `bytes` come before the first `wanted` that no `other` has paired with.
fn unpaired(bytes: impl Iterator<Item = u8>, wanted: u8, other: u8) -> Option<usize> {
    let mut depth = 0;
    bytes.take(REACH).position(|byte| {
        depth += i32::from(byte == other) - i32::from(byte == wanted);
        depth < 0
    })
}

/// The lines of the call whose name or opening tag is at `at`, without their indentation.
pub fn lines_of_call(text: &str, at: usize) -> Vec<&str> {
    let start = object_around(text, at).map_or(at, |object| object.start);
    let start = text[..start].rfind('\n').map_or(0, |end| end + 1);
    let mut lines = Vec::new();
    let mut opened = 0;
    let mut closed = 0;
    for line in text[start..].lines().map(str::trim) {
        let is_in_brackets = opened > closed;
        if !lines.is_empty() && !is_in_brackets && (line.is_empty() || line.starts_with("```")) {
            break;
        }
        lines.push(line);
        opened += line.matches(['{', '(']).count();
        closed += line.matches(['}', ')']).count();
        let has_closing_tag = ["</tool_call", "</function", "</invoke"].iter().any(|tag| line.contains(tag));
        if has_closing_tag || opened > 0 && opened <= closed {
            break;
        }
    }
    lines
}

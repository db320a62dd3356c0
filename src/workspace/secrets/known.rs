//! The secrets that omni has found in the workspace's files, and the search for them in other text.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::appearance::{is_random, is_token_character};
use super::names::Hint;
use super::values::Secret;

/// The file that a secret came from, as a path in the form that policy rules use. `None` if it is from outside the
/// workspace.
pub type Source = Option<String>;

#[derive(Default)]
pub struct Known {
    /// It finds the values of `Secret::Anywhere`, and the names of `Secret::Named`.
    search: Option<AhoCorasick>,
    /// The secrets for each pattern of `search`, by pattern index.
    secrets: Vec<Vec<(Secret, Source)>>,
}

impl Known {
    pub fn of(secrets: impl IntoIterator<Item = (Secret, Source)>) -> Self {
        let mut by_pattern: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (secret, source) in secrets {
            let (Secret::Anywhere(pattern) | Secret::Named { name: pattern, .. }) = &secret;
            by_pattern.entry(pattern.clone()).or_default().push((secret, source));
        }
        let search = (!by_pattern.is_empty()).then(|| AhoCorasick::new(by_pattern.keys()).ok()).flatten();
        Self { search, secrets: by_pattern.into_values().collect() }
    }

    /// Each range of `text` that holds a known secret, with the secret's source.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (Range<usize>, &'a Source)> {
        let matches = self.search.iter().flat_map(move |search| search.find_overlapping_iter(text));
        matches.flat_map(move |found| {
            self.secrets[found.pattern()].iter().filter_map(move |(secret, source)| match secret {
                Secret::Anywhere(_) => Some((found.range(), source)),
                Secret::Named { .. } if ends_in_word(&text[..found.start()]) => None,
                Secret::Named { name, value } => Some((assigned(text, found.end(), name, value)?, source)),
            })
        })
    }
}

/// The letter that ends an escape or a terminal's colour code is no part of a word.
fn ends_in_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', _] | [.., b'0'..=b'9' | b'[', b'm' | b'K'] | [] => false,
        [.., last] => last.is_ascii_alphabetic(),
    }
}

/// What is assigned to `name`, which ends at `at`, if it is `known` or looks like another secret of that name.
fn assigned(text: &[u8], at: usize, name: &str, known: &str) -> Option<Range<usize>> {
    let gap = text[at..].iter().take(12).take_while(|byte| b"\"' \t=:>".contains(byte)).count();
    let start = at + gap;
    let is_part = |byte: &u8| is_token_character(char::from(*byte)) || *byte == b'=';
    if gap > 0 && text[start..].starts_with(known.as_bytes()) && !text.get(start + known.len()).is_some_and(is_part) {
        return Some(start..start + known.len());
    }
    let value = &text[start..start + text[start..].iter().take_while(|byte| is_part(byte)).count()];
    let is_long_hex = value.len() >= 32 && value.iter().all(u8::is_ascii_hexdigit);
    let is_assigned = text[at..start].iter().any(|byte| b"=:".contains(byte));
    let looks_secret = is_long_hex || str::from_utf8(value).is_ok_and(is_random);
    (is_assigned && looks_secret && Hint::of(name) == Hint::Secret).then(|| start..start + value.len())
}

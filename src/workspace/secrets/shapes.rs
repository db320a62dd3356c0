//! Finds secrets by what they look like: well-known tokens, private keys, and logins.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder, RegexSet};
use serde::Deserialize;

use super::{logins, private_keys};

/// Made by `scripts/update-secret-shapes.py`.
const GITLEAKS: &str = include_str!("gitleaks.jsonl");
/// Keys of model providers that gitleaks does not know.
const OWN: &str = r#"
{"keywords": ["sk-or-"], "pattern": "\\bsk-or-v1-[0-9a-f]{64}", "entropy": 3}
{"keywords": ["sk-ant-"], "pattern": "\\bsk-ant-[a-z]{3,5}\\d\\d-[\\w-]{40,}", "entropy": 3}
{"keywords": ["gsk_"], "pattern": "\\bgsk_[A-Za-z0-9]{52}", "entropy": 3}
"#;

const SHORTEST_TOKEN: usize = 16;

#[derive(Deserialize)]
struct Shape {
    /// A token holds one of these, in either case.
    keywords: Vec<String>,
    pattern: String,
    /// The group of `pattern` that is the token.
    #[serde(default)]
    group: usize,
    /// The least entropy of a real token, in bits per byte. Below it, a match is a dummy such as `ghp_xxxx…`.
    entropy: f64,
    /// Patterns for the dummies in a vendor's own documentation.
    #[serde(default)]
    examples: Vec<String>,
    /// Compiled on first use, since compiling all shapes would cost every run tens of milliseconds.
    #[serde(skip)]
    compiled: OnceLock<(Regex, RegexSet)>,
}

struct Shapes {
    all: Vec<Shape>,
    keywords: AhoCorasick,
    /// For each keyword, the index of its shape in `all`.
    owners: Vec<usize>,
}

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let parse = |text| serde_json::Deserializer::from_str(text).into_iter::<Shape>().flatten();
    let all = Vec::from_iter(parse(GITLEAKS).chain(parse(OWN)));
    let owners = all.iter().enumerate().flat_map(|(index, shape)| shape.keywords.iter().map(move |_| index)).collect();
    let keywords = AhoCorasick::builder().ascii_case_insensitive(true).build(all.iter().flat_map(|it| &it.keywords));
    Shapes { keywords: keywords.expect("a few short words"), all, owners }
});

/// The ranges may overlap, and are in no order.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = private_keys::find(text);
    found.extend(logins::in_headers(text));
    for word in long_words(text) {
        let in_word = tokens(&text[word.clone()]).chain(logins::in_urls(&text[word.clone()]));
        found.extend(in_word.map(|secret| word.start + secret.start..word.start + secret.end));
    }
    found
}

/// The words that are long enough to be a token. Most text has few, which keeps masking cheap.
fn long_words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    text.split(|byte| !byte.is_ascii_graphic() || b"\"'`<>\\".contains(byte)).filter_map(move |word| {
        let start = next;
        next += word.len() + 1;
        // The letter of an escape such as `\n` is no part of the word after it.
        let is_escaped = start > 0 && text[start - 1] == b'\\' && word.first().is_some_and(|it| b"nrt".contains(it));
        (word.len() >= SHORTEST_TOKEN).then(|| start + usize::from(is_escaped)..start + word.len())
    })
}

fn tokens(word: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut candidates = Vec::new();
    if word.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()) {
        candidates.extend(SHAPES.keywords.find_overlapping_iter(word).map(|found| SHAPES.owners[found.pattern()]));
        candidates.sort_unstable();
        candidates.dedup();
    }
    candidates.into_iter().flat_map(move |index| SHAPES.all[index].find(word))
}

impl Shape {
    fn compiled(&self) -> &(Regex, RegexSet) {
        self.compiled.get_or_init(|| (regex(&self.pattern), RegexSet::new(&self.examples).expect("a test compiles it")))
    }

    fn find<'a>(&'a self, word: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let (pattern, examples) = self.compiled();
        let matches = pattern.captures_iter(word).filter_map(|found| found.get(self.group));
        matches.filter_map(move |token| {
            let bytes = token.as_bytes();
            let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
            // A long enough run of Base64, as in an embedded image, holds every short prefix by chance.
            let is_by_chance = bytes.iter().all(is_base64) && word[..token.start()].last().is_some_and(is_base64);
            let is_hash = bytes.iter().all(u8::is_ascii_hexdigit);
            // Vendors lengthen their tokens over time, so the match is extended to the end of the word.
            let rest =
                word[token.end()..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
            let is_secret = !is_by_chance && !is_hash && entropy(bytes) > self.entropy && !examples.is_match(bytes);
            is_secret.then(|| token.start()..token.end() + rest.count())
        })
    }
}

fn regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a test compiles it")
}

fn entropy(bytes: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    bytes.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    let shares = counts.iter().filter(|count| **count > 0).map(|count| f64::from(*count) / bytes.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_loads_and_compiles() {
        assert_eq!(SHAPES.all.len(), GITLEAKS.lines().count() + OWN.trim().lines().count());
        SHAPES
            .all
            .iter()
            .for_each(|shape| assert!(shape.group < shape.compiled().0.captures_len(), "{}", shape.pattern));
    }

    #[test]
    fn hashes_uuids_and_base64_are_no_tokens() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut of = |alphabet: &[u8], length| {
            String::from_iter((0..length).map(|_| char::from(*random.choice(alphabet).unwrap())))
        };
        let hex = b"0123456789abcdef";
        let base64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        for _ in 0..2000 {
            let uuid = [8, 4, 4, 4, 12].map(|length| of(hex, length)).join("-");
            let text = format!("sourcegraph#{} {} heroku={uuid} sha512-{}==", of(hex, 40), of(hex, 64), of(base64, 86));
            assert!(find(text.as_bytes()).is_empty(), "{text}");
        }
        assert!(find(format!("data:image/png;base64,{}", of(base64, 300_000)).as_bytes()).is_empty());
    }
}

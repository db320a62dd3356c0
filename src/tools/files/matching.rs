//! Finds the text that an edit means, when the model has not copied it exactly.

use std::collections::{HashMap, HashSet};

const MOST_LINES_SHOWN: usize = 16;
const MOST_BYTES_SHOWN: usize = 2000;

/// Returns candidates for `old` and `new` converted to the file's indentation, in case the model used another unit.
pub fn reindented(file: &str, old: &str, new: &str) -> Vec<(String, String)> {
    let Some(unit) = indent_unit(file) else { return Vec::new() };
    let spaces = old.lines().chain(new.lines()).map(|line| indent(line).matches(' ').count());
    let own_step = spaces.fold(0, greatest_common_divisor);
    // When both use spaces, only the model's own step is tried. Another could match a block at the wrong depth.
    let is_plausible = |from: &&str| *from != unit && (*from == "\t" || unit == "\t" || from.len() == own_step);
    let readings = ["\t", "    ", "  ", "        ", "   "].into_iter().filter(is_plausible);
    let converted = readings.map(|from| (convert(old, from, &unit), convert(new, from, &unit)));
    converted.filter(|(converted, _)| converted != old).collect()
}

/// A tab, or the usual number of spaces by which a line is deeper than the one before.
fn indent_unit(file: &str) -> Option<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut above = "";
    for depth in file.lines().filter(|line| !line.trim().is_empty()).map(indent) {
        match depth.strip_prefix(above) {
            Some(step) if step.starts_with('\t') => *counts.entry("\t").or_default() += 1,
            // A step of one space is ignored, since it usually only aligns a comment.
            Some(step) if step.len() > 1 => *counts.entry(step).or_default() += 1,
            _ => {}
        }
        above = depth;
    }
    counts.into_iter().max_by_key(|&(step, count)| (count, std::cmp::Reverse(step))).map(|(step, _)| step.to_owned())
}

fn convert(text: &str, from: &str, to: &str) -> String {
    let line = |line: &str| {
        let rest = line.trim_start_matches(from);
        to.repeat((line.len() - rest.len()) / from.len()) + rest
    };
    text.split_inclusive('\n').map(line).collect()
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The lines of `file` that share the most words with `wanted`, after a line that says which they are.
pub fn nearest_lines(file: &str, wanted: &str) -> Option<String> {
    let wanted_words: HashSet<&str> = words(wanted).collect();
    let lines = Vec::from_iter(file.lines());
    // Running totals of the bytes in shared words, and in all words.
    let mut totals = vec![(0, 0)];
    for line in &lines {
        let (mut shared, mut all) = totals[totals.len() - 1];
        for word in words(line) {
            shared += if wanted_words.contains(word) { word.len() } else { 0 };
            all += word.len();
        }
        totals.push((shared, all));
    }
    let height = wanted.lines().count().min(lines.len());
    let score = |first: usize| {
        let shared = totals[first + height].0 - totals[first].0;
        shared * shared * 100 / (totals[first + height].1 - totals[first].1).max(1)
    };
    let best = (0..=lines.len() - height).rev().max_by_key(|first| score(*first)).filter(|first| score(*first) > 0)?;

    let first = best.saturating_sub(1);
    let shown = lines[first..].iter().take((height + 2).min(MOST_LINES_SHOWN)).copied().collect::<Vec<_>>().join("\n");
    Some(format!(
        "The nearest text, from line {}:\n{}",
        first + 1,
        &shown[..shown.floor_char_boundary(MOST_BYTES_SHOWN)]
    ))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

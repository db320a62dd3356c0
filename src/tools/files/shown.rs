//! Converts a file's bytes to the text that a model sees, and maps the model's edits back to those bytes.
//!
//! A model sees CRLF as LF, and `�` for bytes that are not UTF-8. Where its text repeats what it saw, the file's own
//! bytes are kept.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// The time limit for a diff. Whatever has not been compared by then counts as changed.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Quotes {
    AsTheyAre,
    Straightened,
}

pub struct Shown<'a> {
    pub text: String,
    raw: &'a [u8],
    /// Pairs of matching offsets in `text` and `raw`. From each pair, the two are identical up to the next
    /// substitution.
    anchors: Vec<(usize, usize)>,
    /// False if quotes were straightened or invalid bytes replaced, so that a character may stand for other bytes.
    is_literal: bool,
}

/// A piece of the new file: bytes kept from the old one, or the model's text with its line endings adjusted.
pub enum Piece<'a> {
    Kept(&'a [u8]),
    New(String),
}

#[derive(Clone, Copy)]
enum Unit {
    Line,
    Character,
}

impl<'a> Shown<'a> {
    pub fn of(raw: &'a [u8], quotes: Quotes) -> Self {
        let mut shown = Self {
            text: String::with_capacity(raw.len()),
            raw,
            anchors: vec![(0, 0)],
            is_literal: quotes == Quotes::AsTheyAre,
        };
        let mut start = 0;
        for chunk in raw.utf8_chunks() {
            let valid = chunk.valid();
            let mut copied = 0;
            for (at, _) in valid.match_indices(|c| c == '\r' || quotes == Quotes::Straightened && is_curly(c)) {
                let (seen, length) = match &valid[at..] {
                    rest if rest.starts_with("\r\n") => ('\n', 2),
                    rest if rest.starts_with(['‘', '’']) => ('\'', 3),
                    rest if rest.starts_with(['“', '”']) => ('"', 3),
                    _ => continue,
                };
                shown.text.push_str(&valid[copied..at]);
                copied = at + length;
                shown.stand_in(seen, start + copied);
            }
            shown.text.push_str(&valid[copied..]);
            start += valid.len() + chunk.invalid().len();
            if !chunk.invalid().is_empty() {
                shown.is_literal = false;
                shown.stand_in(char::REPLACEMENT_CHARACTER, start);
            }
        }
        shown
    }

    fn stand_in(&mut self, seen: char, raw_end: usize) {
        self.text.push(seen);
        self.anchors.push((self.text.len(), raw_end));
    }

    /// The bytes that this part of the text stands for.
    pub fn raw(&self, part: Range<usize>) -> &'a [u8] {
        let place = |at: usize| {
            let (shown, raw) = self.anchors[self.anchors.partition_point(|(shown, _)| *shown <= at) - 1];
            raw + (at - shown)
        };
        &self.raw[place(part.start)..place(part.end)]
    }

    /// The pieces that replace `part` so that it reads as `new`. `crlf` is the line ending to use if `part` has none.
    pub fn rewrite(&self, part: Range<usize>, new: &Shown<'_>, crlf: Option<bool>) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        self.rewrite_by(Unit::Line, part, new, 0..new.text.len(), crlf, &mut pieces);
        pieces
    }

    fn rewrite_by(
        &self,
        unit: Unit,
        part: Range<usize>,
        new: &Shown<'_>,
        new_part: Range<usize>,
        crlf: Option<bool>,
        pieces: &mut Vec<Piece<'a>>,
    ) {
        let raw = self.raw(part.clone());
        let crlf = is_mostly_crlf(raw).or(crlf);
        let written = |part: Range<usize>| Piece::New(with_ends(&String::from_utf8_lossy(new.raw(part)), crlf));
        let has_nothing_to_keep = with_ends(&self.text[part.clone()], crlf).as_bytes() == raw
            && (self.is_literal || new.raw(new_part.clone()).is_ascii());
        if has_nothing_to_keep {
            return pieces.push(written(new_part));
        }
        let (old_units, old_starts) = unit.split(&self.text, part);
        let (new_units, new_starts) = unit.split(&new.text, new_part);
        let deadline = Some(Instant::now() + PATIENCE);
        for step in capture_diff_slices_deadline(Algorithm::Myers, &old_units, &new_units, deadline) {
            let (tag, old, wanted) = step.as_tag_tuple();
            let old = old_starts[old.start]..old_starts[old.end];
            let wanted = new_starts[wanted.start]..new_starts[wanted.end];
            match (tag, unit) {
                (DiffTag::Equal, _) => pieces.push(Piece::Kept(self.raw(old))),
                (DiffTag::Replace, Unit::Line) => self.rewrite_by(Unit::Character, old, new, wanted, crlf, pieces),
                _ => pieces.push(written(wanted)),
            }
        }
    }
}

impl Unit {
    /// The units of this part of `text`, and where each starts, followed by where the last ends.
    fn split(self, text: &str, part: Range<usize>) -> (Vec<&str>, Vec<usize>) {
        let ends_unit = |c: char| c == '\n' || matches!(self, Self::Character);
        let units = Vec::from_iter(text[part.clone()].split_inclusive(ends_unit));
        let mut starts = vec![part.start];
        units.iter().for_each(|unit| starts.push(starts[starts.len() - 1] + unit.len()));
        (units, starts)
    }
}

fn is_curly(c: char) -> bool {
    matches!(c, '‘' | '’' | '“' | '”')
}

/// Whether most lines end in CRLF. `None` if there are no line endings.
pub fn is_mostly_crlf(bytes: &[u8]) -> Option<bool> {
    let ends = bytes.iter().filter(|&&byte| byte == b'\n').count();
    (ends > 0).then(|| 2 * bytes.windows(2).filter(|pair| pair == b"\r\n").count() > ends)
}

pub fn with_ends(text: &str, crlf: Option<bool>) -> String {
    match crlf {
        Some(true) => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        Some(false) => text.replace("\r\n", "\n"),
        None => text.to_owned(),
    }
}

//! Changes a file's text and keeps its encoding, its byte order mark and its line ends.

use std::collections::BTreeMap;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use super::change::too_large;
use super::matching::{indent, reindented};
use super::shown::{Piece, Quotes, Shown, is_mostly_crlf, with_ends};
use crate::types::change::MAX_RECORDED_BYTES;

const ONLY_ASCII: &str = "The file is neither UTF-8 nor UTF-16, so only ASCII text can be added to it. \
                          Each � that you leave where it is keeps the file's own bytes.";

pub struct Text {
    /// What the byte order mark says, if there is one.
    marked: Option<&'static Encoding>,
    /// The text as UTF-8, except that any bytes of a legacy encoding are kept untouched.
    body: Vec<u8>,
    /// Whether most lines end in CRLF. `None` if there are no line endings.
    crlf: Option<bool>,
}

impl Text {
    pub fn new(bytes: &[u8]) -> Result<Self, String> {
        let (marked, body) = match Encoding::for_bom(bytes) {
            None => (None, bytes.to_vec()),
            Some((encoding, mark)) if encoding == UTF_8 => (Some(encoding), bytes[mark..].to_vec()),
            Some((encoding, _)) => match encoding.decode(bytes) {
                (text, _, false) => (Some(encoding), text.into_owned().into_bytes()),
                _ => return Err("The file is damaged UTF-16, and a change would lose some of it.".to_owned()),
            },
        };
        Ok(Self { marked, crlf: is_mostly_crlf(&body), body })
    }

    pub fn append(&mut self, text: &str) -> Result<(), String> {
        let added = self.encode(vec![Piece::New(with_ends(self.unmarked(text), self.crlf))])?;
        self.body.extend(added);
        Ok(())
    }

    pub fn overwrite(&mut self, text: &str) -> Result<(), String> {
        let file = Shown::of(&self.body, Quotes::AsTheyAre);
        let new = Shown::of(self.unmarked(text).as_bytes(), Quotes::AsTheyAre);
        self.body = self.encode(file.rewrite(0..file.text.len(), &new, self.crlf))?;
        Ok(())
    }

    /// Gives the number of places changed, which is 0 if `old` is not there.
    pub fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<usize, String> {
        let file = Shown::of(&self.body, Quotes::AsTheyAre);
        let wanted = Shown::of(old.as_bytes(), Quotes::AsTheyAre).text;
        let places = Vec::from_iter(file.text.match_indices(&wanted).map(|(at, _)| at..at + wanted.len()));
        if places.is_empty() {
            return self.replace_loosely(old, new);
        }
        if !all && file.text.find(&wanted) != file.text.rfind(&wanted) {
            let count = places.len().max(2);
            return Err(format!("old_str occurs {count} times. Add the lines around it, or set replace_all."));
        }
        if places.len().saturating_mul(new.len()) as u64 > MAX_RECORDED_BYTES {
            return Err(too_large());
        }
        self.body = self.spliced(&file, &places, &Shown::of(new.as_bytes(), Quotes::AsTheyAre))?;
        Ok(places.len())
    }

    /// Replaces the one place that differs from `old` only in its quotes or its style of indentation.
    fn replace_loosely(&mut self, old: &str, new: &str) -> Result<usize, String> {
        let file = Shown::of(&self.body, Quotes::Straightened);
        let old = Shown::of(old.as_bytes(), Quotes::Straightened).text;
        let mut readings = vec![(old.clone(), new.to_owned())];
        if !file.text.contains(&old) {
            readings = reindented(&file.text, &old, new);
        }
        let mut found = BTreeMap::new();
        for (wanted, new) in &readings {
            // If the indentation was converted, the match must begin at the start of a line.
            let fits = |at: &usize| indent(wanted) == indent(&old) || *at == 0 || file.text[..*at].ends_with('\n');
            let starts = file.text.match_indices(wanted).chain(file.text.rmatch_indices(wanted)).map(|(at, _)| at);
            starts.filter(fits).for_each(|at| _ = found.entry(at).or_insert((at..at + wanted.len(), new)));
        }
        if found.len() > 1 {
            let count = found.len();
            return Err(format!("old_str is like {count} places, but for quotes or indentation. Copy one exactly."));
        }
        let Some((_, (place, new))) = found.pop_first() else { return Ok(0) };
        self.body = self.spliced(&file, &[place], &Shown::of(new.as_bytes(), Quotes::Straightened))?;
        Ok(1)
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    fn spliced(&self, file: &Shown<'_>, places: &[Range<usize>], new: &Shown<'_>) -> Result<Vec<u8>, String> {
        let mut pieces = Vec::new();
        let mut done = 0;
        for place in places {
            pieces.push(Piece::Kept(file.raw(done..place.start)));
            pieces.extend(file.rewrite(place.clone(), new, self.crlf));
            done = place.end;
        }
        pieces.push(Piece::Kept(file.raw(done..file.text.len())));
        let body = self.encode(pieces)?;
        if body == self.body {
            return Err("Nothing changed: the file's own line ends and quotes are kept.".to_owned());
        }
        Ok(body)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let Some(encoding) = self.marked else { return self.body };
        if encoding == UTF_8 {
            return ["\u{feff}".as_bytes(), &self.body].concat();
        }
        let order = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        ["\u{feff}"].into_iter().chain(self.pieces()).flat_map(str::encode_utf16).flat_map(order).collect()
    }

    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.body.utf8_chunks().map(|chunk| chunk.valid())
    }

    /// Strips a byte order mark from `text` if the file already has one.
    fn unmarked<'a>(&self, text: &'a str) -> &'a str {
        if self.marked.is_some() { text.trim_start_matches('\u{feff}') } else { text }
    }

    fn encode(&self, pieces: Vec<Piece<'_>>) -> Result<Vec<u8>, String> {
        let is_legacy = str::from_utf8(&self.body).is_err();
        let mut bytes = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Kept(kept) => bytes.extend(kept),
                Piece::New(text) if is_legacy && !text.is_ascii() => return Err(ONLY_ASCII.to_owned()),
                Piece::New(text) => bytes.extend(text.bytes()),
            }
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_commutes_with_the_way_a_file_is_saved() {
        let forms: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.into(),
            |text| format!("\u{feff}{text}").replace('\n', "\r\n").into(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let mut text = |most| -> String {
            (0..random.usize(1..=most)).filter_map(|_| random.choice(['a', 'é', '🦀', '\n'])).collect()
        };
        for _ in 0..500 {
            let before = text(20) + "\n";
            let old = text(3);
            let new = text(3);
            for save in forms {
                let mut file = Text::new(&save(&before)).unwrap();
                let count = if old == new { 0 } else { before.matches(&old).count() };
                assert_eq!(file.replace(&old, &new, true).unwrap_or(0), count);
                assert_eq!(file.into_bytes(), save(&before.replace(&old, &new)), "{before:?}: {old:?} to {new:?}");
            }
        }
    }

    #[test]
    fn lines_that_an_overwrite_or_an_edit_repeats_keep_their_bytes() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut line = |number: usize| {
                let word = random.choice([&b"plain"[..], b"caf\xe9", b"\x93\x80\x94", b"\xc3\xa9"]).unwrap();
                let end = random.choice(["\n", "\r\n"]).unwrap();
                [word, format!(" <{number}>{end}").as_bytes()].concat()
            };
            let before = (0..8).flat_map(&mut line).collect::<Vec<u8>>();
            let changed = format!("<{}>", random.usize(..8));
            let at = before.windows(3).position(|window| window == changed.as_bytes()).unwrap();
            let expected = [&before[..at], b"new", &before[at + 3..]].concat();
            let shown = String::from_utf8_lossy(&before).replace("\r\n", "\n");

            let mut overwritten = Text::new(&before).unwrap();
            overwritten.overwrite(&shown.replace(&changed, "new")).unwrap();
            let mut edited = Text::new(&before).unwrap();
            edited.replace(&shown, &shown.replace(&changed, "new"), false).unwrap();
            assert_eq!([overwritten.into_bytes(), edited.into_bytes()], [&*expected; 2], "{shown}");
        }
    }
}

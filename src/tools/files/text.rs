//! Changes a file's text and keeps its encoding, its byte order mark and its line ends.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use super::change::too_large;
use crate::change::MAX_RECORDED_BYTES;

pub struct Text {
    /// What the byte order mark says, if there is one.
    marked: Option<&'static Encoding>,
    /// UTF-8, but for any bytes of a legacy encoding, which are carried along untouched.
    body: Vec<u8>,
    /// What most lines end in; `None` when none has ended yet.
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
        let ends = body.iter().filter(|&&byte| byte == b'\n').count();
        let crlf = (ends > 0).then(|| 2 * body.windows(2).filter(|pair| pair == b"\r\n").count() > ends);
        Ok(Self { marked, body, crlf })
    }

    pub fn clear(&mut self) {
        self.body.clear();
    }

    pub fn append(&mut self, text: &str) -> Result<(), String> {
        self.admit(text)?;
        let text = if self.marked.is_some() { text.trim_start_matches('\u{feff}') } else { text };
        self.body.extend(with_ends(text, self.crlf).bytes());
        Ok(())
    }

    /// Gives the number of places changed.
    pub fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<usize, String> {
        self.admit(new)?;
        // A model sees no carriage returns, and a file may mix its line ends.
        let mut forms = [self.crlf, self.crlf.map(|crlf| !crlf), None].into_iter().map(|crlf| {
            let old = with_ends(old, crlf);
            (self.pieces().map(|piece| piece.matches(&old).count()).sum::<usize>(), old, crlf)
        });
        let (count, old, crlf) = forms
            .find(|(count, ..)| *count > 0)
            .ok_or("old_str was not found. Read the file, and copy the text exactly, with its whitespace.")?;
        if !all && (count > 1 || self.pieces().any(|piece| piece.find(&old) != piece.rfind(&old))) {
            let count = count.max(2);
            return Err(format!("old_str occurs {count} times. Add the lines around it, or set replace_all."));
        }
        let new = with_ends(new, crlf);
        if count.saturating_mul(new.len()) as u64 > MAX_RECORDED_BYTES {
            return Err(too_large());
        }
        let mut body = Vec::with_capacity(self.body.len());
        for chunk in self.body.utf8_chunks() {
            body.extend(chunk.valid().replace(&old, &new).bytes());
            body.extend(chunk.invalid());
        }
        self.body = body;
        Ok(count)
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

    fn admit(&self, text: &str) -> Result<(), String> {
        if text.is_ascii() || str::from_utf8(&self.body).is_ok() {
            return Ok(());
        }
        Err("The file is neither UTF-8 nor UTF-16, so only ASCII text can be added to it.".to_owned())
    }
}

fn with_ends(text: &str, crlf: Option<bool>) -> String {
    match crlf {
        Some(true) => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        Some(false) => text.replace("\r\n", "\n"),
        None => text.to_owned(),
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
            let (before, old, new) = (text(20) + "\n", text(3), text(3));
            for save in forms {
                let mut file = Text::new(&save(&before)).unwrap();
                assert_eq!(file.replace(&old, &new, true).unwrap_or(0), before.matches(&old).count());
                assert_eq!(file.into_bytes(), save(&before.replace(&old, &new)), "{before:?}: {old:?} to {new:?}");
            }
        }
    }
}

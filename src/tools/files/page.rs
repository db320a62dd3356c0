//! Reads a text file a page at a time.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::Range;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};

use crate::types::change::MAX_RECORDED_BYTES;
use crate::workspace::{Area, Masker, ResolvedPath};

/// A page is never offloaded, so it must fit in a small context window.
const PAGE_BYTES: usize = 32_000;
const PAGE_LINES: usize = 2_000;
/// A file up to this size is masked whole, so that no page begins or ends inside a secret.
pub const MASKED_WHOLE: usize = 4 << 20;

/// The bytes of a file's text that a page shows.
pub type Span = Range<usize>;

/// The part of a file that a page is to show. Lines and columns count from 1.
#[derive(Clone, Copy)]
pub struct Window {
    pub line: usize,
    pub column: usize,
    pub lines: usize,
}

impl Default for Window {
    fn default() -> Self {
        Self { line: 1, column: 1, lines: PAGE_LINES }
    }
}

pub fn page(file: &ResolvedPath, window: Window, masker: Option<&Masker>) -> Result<String, String> {
    let read = || {
        let mut text = open_text(file)?;
        let Some(masker) = masker else { return Ok(read_window(&mut text, window)?.0) };
        let mut start = Vec::new();
        if (&mut text).take(MASKED_WHOLE as u64 + 1).read_to_end(&mut start)? <= MASKED_WHOLE {
            return Ok(read_window(&mut &*masker.mask_bytes(&start), window)?.0);
        }
        let (page, _) = read_window(&mut start.as_slice().chain(text), window)?;
        Ok(masker.mask(&page).into_owned())
    };
    read().map_err(|error| file.explain(&error))
}

/// A file's text, without its byte order mark and with UTF-16 as UTF-8.
pub fn decoded(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        None => bytes.into(),
        Some((encoding, mark)) if encoding == UTF_8 => bytes[mark..].into(),
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
    }
}

/// The file as a stream of UTF-8, so that a page of a huge log costs no more than reaching it.
fn open_text(file: &ResolvedPath) -> io::Result<Box<dyn BufRead>> {
    let mut reader = BufReader::new(file.tree.stream(&file.inner)?);
    let start = reader.fill_buf()?;
    match Encoding::for_bom(start) {
        None if start.contains(&0) && file.area != Area::Results => Err(io::Error::other("it is not a text file")),
        None => Ok(Box::new(reader)),
        Some((encoding, mark)) if encoding == UTF_8 => {
            reader.consume(mark);
            Ok(Box::new(reader))
        }
        Some(_) => {
            let mut bytes = Vec::new();
            reader.take(MAX_RECORDED_BYTES).read_to_end(&mut bytes)?;
            Ok(Box::new(Cursor::new(decoded(&bytes).into_owned())))
        }
    }
}

/// Gives the page, and which bytes of the text it shows.
pub fn read_window(
    text: &mut dyn BufRead,
    Window { line: first, column, lines }: Window,
) -> io::Result<(String, Span)> {
    let mut passed = 0;
    let mut start = column - 1;
    while passed + 1 < first
        && let length @ 1.. = text.skip_until(b'\n')?
    {
        passed += 1;
        start = start.saturating_add(length);
    }
    if text.fill_buf()?.is_empty() {
        return match passed {
            0 => Ok(("[the file is empty]".to_owned(), 0..0)),
            _ => Err(io::Error::other(format!("offset {first} is past its last line, {passed}"))),
        };
    }
    if skip_in_line(&mut text.take(column as u64 - 1))? + 1 < column {
        return Err(io::Error::other(format!("column {column} is past the end of line {first}")));
    }

    let mut page = String::new();
    let mut next = first;
    let mut end = start;
    loop {
        let mut line = Vec::new();
        if text.take(PAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok((page, start..end));
        }
        if line.len() > PAGE_BYTES && page.is_empty() {
            // Cut before the first byte of a character.
            let cut = (PAGE_BYTES - 3..=PAGE_BYTES).rfind(|&at| line[at] & 0xC0 != 0x80).unwrap_or(PAGE_BYTES);
            let shown = String::from_utf8_lossy(&line[..cut]);
            let column = column + cut;
            let page = format!("{shown}\n[line {first} goes on: continue with offset={first}, column={column}]");
            return Ok((page, start..start + cut));
        }
        let shown = String::from_utf8_lossy(&line).replace("\r\n", "\n");
        if !page.is_empty() && (next - first == lines || page.len() + shown.len() > PAGE_BYTES) {
            let page = format!("{page}[lines {first}-{}; there is more: continue with offset={next}]", next - 1);
            return Ok((page, start..end));
        }
        page += &shown;
        end += line.len();
        next += 1;
    }
}

/// Skips to the end of the stream or of the line, and counts the bytes that are not the line's end.
fn skip_in_line(text: &mut impl BufRead) -> io::Result<usize> {
    let mut skipped = 0;
    loop {
        let step = text.fill_buf()?.iter().take_while(|&&byte| byte != b'\n').count();
        if step == 0 {
            return Ok(skipped);
        }
        text.consume(step);
        skipped += step;
    }
}

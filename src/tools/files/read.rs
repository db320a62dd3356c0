//! `read_file` and `ls`.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

use super::Files;
use crate::fs::blocking::QUICK;
use crate::fs::tree::patiently;
use crate::tools::arguments::number;
use crate::tools::plan::{Permit, Plan, within};
use crate::types::action::Capability;
use crate::types::change::MAX_RECORDED_BYTES;
use crate::workspace::{Area, Masker, ResolvedPath, join};

/// A page is never offloaded, so it must suit a small window too.
const PAGE_BYTES: usize = 32_000;
const PAGE_LINES: usize = 2_000;
/// A file up to this size is masked whole, so that no page begins or ends inside a secret.
pub const MASKED_WHOLE: usize = 4 << 20;
const MAX_ENTRIES: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    pub path: String,
    #[serde(default, deserialize_with = "number")]
    offset: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    limit: Option<f64>,
    /// The byte of the first line to start at, for a line that is longer than a page.
    #[serde(default, deserialize_with = "number")]
    column: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ls {
    path: Option<String>,
}

/// The bytes of a file's text that a page shows.
pub type Span = Range<usize>;

impl ReadFile {
    fn window(&self) -> Window {
        let count = |number: Option<f64>, or| number.map(|number| number as usize).filter(|&n| n > 0).unwrap_or(or);
        Window { line: count(self.offset, 1), column: count(self.column, 1), lines: count(self.limit, PAGE_LINES) }
    }

    /// What this call gives for a file whose text is `text`.
    pub fn page_of(&self, mut text: &[u8]) -> Option<(String, Span)> {
        read_window(&mut text, self.window()).ok()
    }
}

impl Files<'_> {
    pub fn read_file(&self, call: ReadFile) -> Result<Plan, String> {
        let place = self.locate(Some(&call.path))?;
        let timeout = self.timeout;
        let window = call.window();
        // The gate lets a secret file be read only if that is allowed.
        let masker = (!place.secret && !self.masker.is_lifted(Some(&place.path))).then(|| self.masker.clone());
        Ok(Plan::look(place.actions(Capability::Read, "read_file"), format!("read {}", place.path), move |_| {
            within(timeout, "read_file", QUICK.run(move || page(&place, window, masker.as_ref())))
        }))
    }

    pub fn ls(&self, Ls { path }: Ls) -> Result<Plan, String> {
        let place = self.locate(path.as_deref())?;
        let workspace = self.workspace.clone();
        let timeout = self.timeout;
        Ok(Plan::look(vec![place.action(Capability::Read, "ls")], format!("list {}", place.path), move |permit| {
            within(timeout, "ls", QUICK.run(move || list(&place, workspace.hidden(), &*permit)))
        }))
    }
}

/// Lines and columns count from 1.
#[derive(Clone, Copy)]
struct Window {
    line: usize,
    column: usize,
    lines: usize,
}

pub fn first_page(place: &ResolvedPath, masker: &Masker) -> Result<String, String> {
    page(place, Window { line: 1, column: 1, lines: PAGE_LINES }, Some(masker))
}

fn page(place: &ResolvedPath, window: Window, masker: Option<&Masker>) -> Result<String, String> {
    let read = || {
        let mut text = open_text(place)?;
        let Some(masker) = masker else { return Ok(read_window(&mut text, window)?.0) };
        let mut start = Vec::new();
        if (&mut text).take(MASKED_WHOLE as u64 + 1).read_to_end(&mut start)? <= MASKED_WHOLE {
            return Ok(read_window(&mut &*masker.mask_bytes(&start), window)?.0);
        }
        let (page, _) = read_window(&mut start.as_slice().chain(text), window)?;
        Ok(masker.mask(&page).into_owned())
    };
    read().map_err(|error| place.explain(&error))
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
fn open_text(place: &ResolvedPath) -> io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::new(place.tree.stream(&place.inner)?);
    let start = file.fill_buf()?;
    match Encoding::for_bom(start) {
        None if start.contains(&0) && place.area != Area::Results => Err(io::Error::other("it is not a text file")),
        None => Ok(Box::new(file)),
        Some((encoding, mark)) if encoding == UTF_8 => {
            file.consume(mark);
            Ok(Box::new(file))
        }
        Some(_) => {
            let mut bytes = Vec::new();
            file.take(MAX_RECORDED_BYTES).read_to_end(&mut bytes)?;
            Ok(Box::new(Cursor::new(decoded(&bytes).into_owned())))
        }
    }
}

fn read_window(text: &mut dyn BufRead, Window { line: first, column, lines }: Window) -> io::Result<(String, Span)> {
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

fn list(place: &ResolvedPath, hidden: Option<&Path>, permit: &dyn Permit) -> Result<String, String> {
    let entries = match patiently(|| place.host().read_dir()) {
        Ok(entries) => Some(entries),
        // The family's own folders are made when first written to.
        Err(error) if error.kind() == ErrorKind::NotFound && place.inner.is_empty() => None,
        Err(_) if place.host().is_file() => return Ok(place.path.clone()),
        Err(error) => return Err(place.explain(&error)),
    };
    let mut names = Vec::new();
    let mut withheld = 0;
    for entry in entries.into_iter().flatten().flatten().filter(|entry| hidden != Some(&entry.path())) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if permit.allows(&place.action_on(join(&place.path, &name), Capability::Read, "ls")) {
            names.push(if entry.file_type().is_ok_and(|kind| kind.is_dir()) { name + "/" } else { name });
        } else {
            withheld += 1;
        }
    }
    names.sort_unstable();
    if let more @ 1.. = names.len().saturating_sub(MAX_ENTRIES) {
        names.truncate(MAX_ENTRIES);
        names.push(format!("[and {more} more: use glob]"));
    }
    names.extend((withheld > 0).then(|| format!("[left out by policy: {withheld}]")));
    Ok(if names.is_empty() { "[the folder is empty]".to_owned() } else { names.join("\n") })
}

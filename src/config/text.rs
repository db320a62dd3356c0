//! Reads the files that a team is made of.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::types::problem::Problem;

const LIMIT: u64 = 1 << 20;

/// Decodes UTF-8, or UTF-16 with a byte order mark. `None` if the bytes are not text.
pub fn read_text(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed && !text.contains('\0')).then(|| text.into_owned())
}

pub(super) fn read_file(path: &Path) -> Result<String, Problem> {
    let name = shown(path);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(format!("cannot read {name}: {error}")).fix("name a file that you can read"))?;
    if bytes.len() as u64 > LIMIT {
        return Err(Problem::new(format!("{name} is larger than the limit of 1 MiB")).fix("shorten it, or split it"));
    }
    let text = read_text(&bytes).ok_or_else(|| {
        Problem::new(format!("{name} is not UTF-8 text, nor UTF-16 with a byte order mark")).fix("save it as UTF-8")
    })?;
    Ok(text.replace("\r\n", "\n"))
}

/// A path as the person would type it from the current folder.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

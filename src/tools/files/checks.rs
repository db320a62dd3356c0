//! Says why a file cannot be changed, in words for the model.

use std::io::ErrorKind;

use super::change::Contents;
use super::text::Text;
use crate::fs::tree::{is_link, is_read_only};
use crate::workspace::ResolvedPath;

/// The text and the mode of a file that may be edited.
pub fn text_of(file: &ResolvedPath, contents: &Contents) -> Result<(Text, u32), String> {
    match contents {
        Some((_, mode)) if is_link(*mode) => Err(format!("{} became a link just now. Try again.", file.path)),
        Some((_, mode)) if is_read_only(*mode) => Err(read_only(file)),
        Some((bytes, mode)) => Ok((Text::new(bytes)?, *mode)),
        None => Err(absent(file)),
    }
}

pub fn read_only(file: &ResolvedPath) -> String {
    format!("{} is read-only, and so is left as it is.", file.path)
}

pub fn absent(file: &ResolvedPath) -> String {
    file.explain(&if file.host().is_dir() { ErrorKind::IsADirectory } else { ErrorKind::NotFound }.into())
}

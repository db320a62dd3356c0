//! Shortens text for a model.

use std::borrow::Cow;

pub const GAP: &str = "\n[…]\n";

/// The start and the end of `text`, in about `limit` bytes.
pub fn abridge(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit + GAP.len() {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    [&text[..head], GAP, &text[tail..]].concat().into()
}

//! YAML read into typed values, with mistakes reported by file and line.

mod locate;
mod location;
mod parse;
mod read;
mod values;

use std::sync::Arc;

use serde_json::Value;

use self::location::Document;
pub use self::location::Location;
pub use self::read::read;
pub use self::values::{Amount, Either, Seconds, Within};
use crate::types::problem::Problem;

/// Returns the document's value, with aliases and merge keys resolved, and the location of its root.
pub fn parse(name: String, text: String) -> Result<(Value, Location), Problem> {
    let value = parse::parse(&name, &text)?;
    Ok((value, Location { document: Arc::new(Document { name, text }), path: Vec::new() }))
}

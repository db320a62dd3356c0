//! Reads the schemas that a team file or a flag gives.

use std::path::Path;

use serde_json::Value;

use super::text::{self, shown};
use super::yaml;
use crate::types::problem::Problem;
use crate::types::schema;

/// Reads a schema file: JSON or YAML, in full or in the short form.
pub fn read_schema(file: &Path) -> Result<Value, Problem> {
    let (value, top) = yaml::parse(shown(file), text::read_file(file)?)?;
    expand_schema(&value, &top)
}

pub fn expand_schema(written: &Value, location: &yaml::Location) -> Result<Value, Problem> {
    schema::expand(written).map_err(|why| {
        let fix = "write a JSON Schema, or the short form, as in `{file: string, lines: [integer], note?: string}`";
        location.problem(format!("the schema is not valid: {why}")).fix(fix)
    })
}

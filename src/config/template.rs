//! Reads `${VAR}` and `${VAR:-default}` from the environment.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::problem::Problem;

impl Template {
    pub fn expand(&self) -> Result<String, Problem> {
        let mut expanded = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let (inside, after) =
                after.split_once('}').ok_or_else(|| Problem::new("`${` is never closed").fix("add the `}`"))?;
            let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, or)| (name, Some(or)));
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let unset = || Problem::new(format!("the variable {name} is not set")).fix(format!("export {name}"));
            expanded.push_str(before);
            expanded.push_str(value.as_deref().or(default).ok_or_else(unset)?);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// Text with `${VAR}` left in it, so that what is recorded holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Template(pub String);

/// Every string in a value.
pub(super) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

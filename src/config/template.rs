//! Reads `${VAR}` and `${VAR:-default}` from the environment.

use super::Template;
use crate::problem::Problem;

impl Template {
    pub fn expand(&self) -> Result<String, Problem> {
        let (mut expanded, mut rest) = (String::new(), self.0.as_str());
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

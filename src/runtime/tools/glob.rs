//! `glob`: finds files by name.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::fs::selection::{compile, named_by};
use crate::runtime::gate::Effect;
use crate::tools::Plan;
use crate::tools::files::search::Search;
use crate::types::action::Capability;

const MAX_PATHS: usize = 500;

pub struct Glob;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    pattern: String,
    path: Option<String>,
}

impl Tool for Glob {
    fn name(&self) -> &str {
        "glob"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Find files by a glob such as *.md (at any depth) or src/**/*.rs.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"pattern": string(), "path": string()}), &["pattern"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { pattern, path } = parse(arguments)?;
        // An absolute pattern names its own folder: all that comes before its first wildcard.
        let plain = pattern.split(['*', '?', '[', '{']).next().filter(|plain| plain.starts_with('/'));
        let (start, glob) = match plain.and_then(|plain| plain.rfind('/')).map(|slash| pattern.split_at(slash + 1)) {
            Some((folder, rest)) => (context.locate(Some(folder))?, format!("./{rest}")),
            None => (context.locate(path.as_deref())?, pattern.clone()),
        };
        let actions = vec![start.action(Capability::Read, "glob")];
        let search = Search {
            tool: "glob",
            named: named_by(&start.inner, Some(&glob)),
            start,
            glob: Some(compile(&glob)?),
            regex: None,
            masker: context.masker("glob"),
            limit: MAX_PATHS,
        };
        Ok(Plan::search(actions, search, context.workspace(), context.timeout()).into())
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Reads
    }
}

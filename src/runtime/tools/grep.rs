//! `grep`: searches files for a regex.

use grep_regex::RegexMatcherBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::fs::selection::{compile, named_by};
use crate::runtime::gate::Effect;
use crate::tools::Plan;
use crate::tools::files::search::Search;
use crate::types::action::Capability;

const MAX_MATCHES: usize = 200;

pub struct Grep;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    pattern: String,
    path: Option<String>,
    include: Option<String>,
}

impl Tool for Grep {
    fn name(&self) -> &str {
        "grep"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Search files for a regex. `include` is a glob. Gives path:line:text.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"pattern": string(), "path": string(), "include": string()}), &["pattern"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { pattern, path, include } = parse(arguments)?;
        let start = context.locate(path.as_deref())?;
        let include = include.as_deref().filter(|glob| !glob.is_empty());
        let glob = include.map(compile).transpose()?;
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).size_limit(10 << 20);
        let regex = builder.build(&pattern).map_err(|error| format!("The pattern is not a valid regex: {error}"))?;
        let actions = start.actions(Capability::Read, "grep");
        let search = Search {
            tool: "grep",
            named: named_by(&start.inner, include),
            start,
            glob,
            regex: Some(regex),
            masker: context.masker("grep"),
            limit: MAX_MATCHES,
        };
        Ok(Plan::search(actions, search, context.workspace(), context.timeout()).into())
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Reads
    }

    fn masks_own_result(&self) -> bool {
        true
    }
}

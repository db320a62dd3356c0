//! `delete_file`: deletes a file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext};
use crate::fs::tree::is_read_only;
use crate::runtime::gate::Effect;
use crate::tools::Plan;
use crate::tools::files::change::Change;
use crate::tools::files::checks::{absent, read_only};
use crate::types::action::Capability;
use crate::workspace::Link;

pub struct DeleteFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
}

impl Tool for DeleteFile {
    fn name(&self) -> &str {
        "delete_file"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Delete a file.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"path": string()}), &["path"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { path } = parse(arguments)?;
        let file = context.workspace().writable(&path, Link::Keep)?;
        let actions = file.actions(Capability::Delete, "delete_file");
        let change = Change::of_one(context.workspace().tree(), "delete", file, |file, before| match before {
            Some((_, mode)) if is_read_only(*mode) => Err(read_only(file)),
            Some(_) => Ok((None, format!("Deleted {}.", file.path))),
            None => Err(absent(file)),
        });
        Ok(Plan::change(actions, change).into())
    }
}

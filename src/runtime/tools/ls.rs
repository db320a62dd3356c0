//! `ls`: lists a folder.

use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::fs::blocking::QUICK;
use crate::fs::tree::retry_if_out_of_files;
use crate::runtime::gate::Effect;
use crate::tools::{Permit, Plan, within};
use crate::types::action::Capability;
use crate::workspace::{ResolvedPath, join};

const MAX_ENTRIES: usize = 1_000;

pub struct Ls;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: Option<String>,
}

impl Tool for Ls {
    fn name(&self) -> &str {
        "ls"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "List a folder. Paths are relative to the workspace.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"path": string()}), &[])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { path } = parse(arguments)?;
        let folder = context.locate(path.as_deref())?;
        let actions = vec![folder.action(Capability::Read, self.name())];
        let workspace = context.workspace().clone();
        let timeout = context.timeout();
        let plan = Plan::reading(actions, format!("list {}", folder.path), move |permit| {
            within(timeout, "ls", QUICK.run(move || list(&folder, workspace.hidden(), &*permit)))
        });
        Ok(plan.into())
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Reads
    }
}

fn list(folder: &ResolvedPath, hidden: Option<&Path>, permit: &dyn Permit) -> Result<String, String> {
    let entries = match retry_if_out_of_files(|| folder.host().read_dir()) {
        Ok(entries) => Some(entries),
        // The family's own folders are made when first written to.
        Err(error) if error.kind() == ErrorKind::NotFound && folder.inner.is_empty() => None,
        Err(_) if folder.host().is_file() => return Ok(folder.path.clone()),
        Err(error) => return Err(folder.explain(&error)),
    };
    let mut names = Vec::new();
    let mut withheld = 0;
    for entry in entries.into_iter().flatten().flatten().filter(|entry| hidden != Some(&entry.path())) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if permit.allows(&folder.action_on(join(&folder.path, &name), Capability::Read, "ls")) {
            names.push(if entry.file_type().is_ok_and(|kind| kind.is_dir()) { name + "/" } else { name });
        } else {
            withheld += 1;
        }
    }
    names.sort_unstable();
    if let more @ 1.. = names.len().saturating_sub(MAX_ENTRIES) {
        names.truncate(MAX_ENTRIES);
        names.push(format!("[and {more} more: use glob]"));
    }
    names.extend((withheld > 0).then(|| format!("[left out by policy: {withheld}]")));
    Ok(if names.is_empty() { "[the folder is empty]".to_owned() } else { names.join("\n") })
}

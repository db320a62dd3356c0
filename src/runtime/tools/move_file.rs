//! `move_file`: moves or renames a file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext};
use crate::fs::case::{composed, same};
use crate::runtime::gate::Effect;
use crate::tools::Plan;
use crate::tools::files::change::Change;
use crate::tools::files::checks::absent;
use crate::types::action::{Action, Capability};
use crate::workspace::{Link, ResolvedPath, Workspace, join};

pub struct MoveFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    old_path: String,
    new_path: String,
}

impl Tool for MoveFile {
    fn name(&self) -> &str {
        "move_file"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Move or rename a file.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"old_path": string(), "new_path": string()}), &["old_path", "new_path"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { old_path, new_path } = parse(arguments)?;
        let from = context.workspace().writable(&old_path, Link::Keep)?;
        let to = context.workspace().writable(&new_path, Link::Keep)?;
        if from.path == to.path {
            return change_case(context.workspace(), from, &new_path).map(Effect::Plan);
        }
        let (actions, paths) = moving(&from, &to);
        let files = vec![to.clone(), from.clone()];
        let change =
            Change::new(format!("move {paths}"), context.workspace().tree(), files, move |before| match before {
                [None, Some(file)] => Ok((vec![Some(file.clone()), None], format!("Moved {paths}."))),
                [_, None] => Err(absent(&from)),
                _ => Err(format!("{} exists. Delete it first, or choose another path.", to.path)),
            });
        Ok(Plan::change(actions, change).into())
    }
}

fn moving(from: &ResolvedPath, to: &ResolvedPath) -> (Vec<Action>, String) {
    let mut actions = from.actions(Capability::Move, "move_file");
    actions.push(to.action(Capability::Move, "move_file"));
    (actions, format!("{} to {}", from.path, to.path))
}

/// A move to the same name in another case, on a disk that takes both for one file.
fn change_case(workspace: &Workspace, mut from: ResolvedPath, new_path: &str) -> Result<Plan, String> {
    let name = new_path.rsplit('/').next().unwrap_or_default();
    let renamed = |path: &str| join(path.rsplit_once('/').map_or("", |(folder, _)| folder), &composed(name));
    let inner = renamed(&from.inner);
    let path = renamed(&from.path);
    if path == from.path || !same(&path, &from.path) {
        return Err(format!("{new_path} is {} itself.", from.path));
    }
    from.tree = from.tree.among([&*from.inner, &inner]);
    let to = ResolvedPath { inner, path, ..from.clone() };
    let (actions, paths) = moving(&from, &to);
    let change =
        Change::new(format!("move {paths}"), workspace.tree(), vec![from.clone(), to], move |before| match before {
            [Some(file), None] => Ok((vec![None, Some(file.clone())], format!("Moved {paths}."))),
            _ => Err(absent(&from)),
        });
    Ok(Plan::change(actions, change))
}

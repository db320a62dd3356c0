//! Finds the run that a person means.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::home;
use crate::id::RunId;
use crate::journal::Journal;
use crate::problem::Problem;

pub fn open_journal() -> Result<Journal> {
    Journal::open(&home::state_dir()?)
}

/// The current folder, or `-C`.
pub fn workspace(dir: Option<&Path>) -> Result<PathBuf, Problem> {
    let dir = dir.unwrap_or(Path::new("."));
    let unusable = |why: String| {
        Problem::new(format!("cannot work in {}: {why}", dir.display())).fix("name a folder that exists with -C")
    };
    let found = dir.canonicalize().map_err(|error| unusable(error.to_string()))?;
    if found.is_dir() { Ok(found) } else { Err(unusable("it is not a folder".into())) }
}

/// `id` is a unique prefix of a run's id, or `last`: the newest top-level run in the workspace.
pub fn find_run(journal: &Journal, id: &str, dir: Option<&Path>) -> Result<RunId> {
    if id == "last" {
        let workspace = workspace(dir)?;
        let none = Problem::new(format!("nothing has run in {}", workspace.display()))
            .fix("start with `omni run \"task\"`, or find a run from another folder with `omni runs --all`");
        return Ok(journal.families(Some(&workspace), 1)?.pop().ok_or(none)?);
    }
    match journal.runs_like(id)?.as_slice() {
        [run] => Ok(*run),
        [] => Err(Problem::new(format!("there is no run `{id}`")).fix("`omni runs --all` lists them").into()),
        several => Err(ambiguous(id, several.iter()).into()),
    }
}

pub fn ambiguous(prefix: &str, ids: impl Iterator<Item = impl ToString>) -> Problem {
    let ids: Vec<String> = ids.map(|id| id.to_string()).collect();
    Problem::new(format!("`{prefix}` begins several ids: {}", ids.join(", "))).fix("give more of it")
}

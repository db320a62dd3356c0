//! Opens the journal, and finds the run that an id on the command line refers to.

use std::path::{Path, PathBuf};

use anyhow::Result;
use parking_lot::Mutex;

use crate::config;
use crate::fs::{home, tree};
use crate::journal::Journal;
use crate::runtime::Service;
use crate::serve::http::program_api;
use crate::types::id::RunId;
use crate::types::problem::Problem;

/// Every journal that this process has opened, for [`close_journal`].
static OPENED: Mutex<Vec<Journal>> = Mutex::new(Vec::new());

pub fn open_journal() -> Result<Journal> {
    Journal::open(&home::state_dir()?).inspect(|journal| OPENED.lock().push(journal.clone()))
}

pub fn open_service() -> Result<Service> {
    Ok(Service::new(open_journal()?, Some(program_api)))
}

/// Moves what this process recorded from the write-ahead log into the database file, because a backup or a CI cache may
/// copy only that file.
pub fn close_journal() {
    // If the checkpoint fails, as on a full disk, the data is still safe in the write-ahead log.
    OPENED.lock().drain(..).for_each(|journal| _ = journal.checkpoint());
}

/// The real path of the folder given with `-C`, or else of the current folder.
pub fn workspace(dir: Option<&Path>) -> Result<PathBuf, Problem> {
    config::workspace(dir.unwrap_or(Path::new(".")))
}

/// `id` is a unique prefix of a run's id, or `last`: the newest top-level run in the workspace.
pub fn find_run(journal: &Journal, id: &str, dir: Option<&Path>) -> Result<RunId> {
    if id == "last" {
        let workspace = workspace(dir)?;
        // Without `-C`, parent folders are searched too. With it they are not, because some commands also take `-C` as
        // the folder to work in.
        for folder in tree::up_to_repository(&workspace).take(if dir.is_some() { 1 } else { usize::MAX }) {
            if let Some(run) = journal.last_in(folder)? {
                return Ok(run);
            }
        }
        let fix = match journal.families(None, 1)?.pop() {
            Some(run) => {
                let id = run.short();
                let place = journal.workspace_of(run)?;
                format!(
                    "name a run by its id: the newest is {id}, in {}; `omni runs --all` lists them",
                    place.display()
                )
            }
            None => "start with `omni run \"task\"`".to_owned(),
        };
        return Err(Problem::new(format!("nothing has run in {}", workspace.display())).fix(fix).into());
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

//! Says which team to load.

use std::path::{Path, PathBuf};

use crate::types::problem::Problem;

/// Where a team comes from.
#[derive(Clone, Debug)]
pub struct Source {
    /// The folder that agents work in, where the search for a team file starts.
    pub workspace: PathBuf,
    /// A team file that the user named. Naming a file counts as trusting it.
    pub file: Option<PathBuf>,
    /// The team's default model, as `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// The names of omni's own tools that the file can give to an agent.
    pub listable_tools: Vec<&'static str>,
}

/// The model that was given, or else the one in `OMNI_MODEL`.
pub fn chosen_model(given: Option<String>) -> Option<String> {
    given.or_else(|| std::env::var("OMNI_MODEL").ok()).filter(|model| !model.is_empty())
}

/// The real path of a workspace.
pub fn workspace(folder: &Path) -> Result<PathBuf, Problem> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| Problem::new(format!("there is no folder {}", folder.display())).fix("name one that exists"))
}

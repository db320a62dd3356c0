//! Finds the team file and reads it.

use std::path::{Path, PathBuf};

use super::resolve;
use super::source::{Source, workspace};
use super::text::{self, shown};
use super::trust::Loaded;
use crate::fs::{home, tree};
use crate::types::problem::Problem;

/// The team that runs when there is no file, and that `omni init` writes.
pub const BUILT_IN_TEAM: &str = include_str!("built_in.yaml");

/// The names that a team file is found by.
pub const FILE_NAMES: [&str; 2] = ["agents.yaml", "agents.yml"];

/// Reads and checks a team. It starts nothing and sends nothing.
pub fn load(source: &Source) -> Result<Loaded, Problem> {
    let source = &Source { workspace: workspace(&source.workspace)?, ..source.clone() };
    if let Some(file) = &source.file {
        return read_team(file, source);
    }
    if let Some(file) = in_workspace(&source.workspace) {
        return load_found(&file, source);
    }
    users_own().map_or_else(|| load_built_in(source), |file| read_unnamed(&file, source))
}

/// Reads a team file that omni found in the workspace by itself, and records which parts of it are not trusted.
pub fn load_found(file: &Path, source: &Source) -> Result<Loaded, Problem> {
    let mut loaded = read_unnamed(file, source)?;
    loaded.untrusted = loaded.concerns.untrusted(file)?;
    loaded.team.found = true;
    loaded.team.named = false;
    Ok(loaded)
}

/// Reads a team file that was found by searching. Every path where another team file would take precedence is protected
/// too, or an agent could escape this file's rules by writing one there.
fn read_unnamed(file: &Path, source: &Source) -> Result<Loaded, Problem> {
    let [one, other] = FILE_NAMES.map(|name| file.with_file_name(name));
    if one.is_file() && other.is_file() {
        let problem = Problem::new(format!("there are two team files, {} and {}", shown(&one), shown(&other)));
        return Err(problem.fix("remove one, or name one with `--team`"));
    }
    let mut loaded = read_team(file, source)?;
    let nearer = candidates(&source.workspace).take_while(|candidate| candidate != file);
    loaded.team.protected.extend(nearer.chain([one, other]));
    Ok(loaded)
}

pub fn load_built_in(source: &Source) -> Result<Loaded, Problem> {
    resolve::resolve("the built-in team".to_owned(), BUILT_IN_TEAM.to_owned(), None, source)
}

pub fn read_team(file: &Path, source: &Source) -> Result<Loaded, Problem> {
    let text = text::read_file(file)?;
    // Resolve the folder but not the file. If the file is a symlink, its relative paths and its trust belong to the
    // folder that holds the link.
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let real = workspace(folder)?.join(file.file_name().unwrap_or_default());
    resolve::resolve(shown(file), text, Some(&real), source)
}

pub fn find_file(workspace: &Path) -> Option<PathBuf> {
    in_workspace(workspace).or_else(users_own)
}

fn in_workspace(workspace: &Path) -> Option<PathBuf> {
    candidates(workspace).find(|file| file.is_file())
}

/// Where a team file may be, nearest first, up to the repository's root. Outside a repository, only in the workspace.
fn candidates(workspace: &Path) -> impl Iterator<Item = PathBuf> {
    tree::up_to_repository(workspace).flat_map(in_folder)
}

fn users_own() -> Option<PathBuf> {
    in_folder(&home::config_dir()?).into_iter().find(|file| file.is_file())
}

fn in_folder(folder: &Path) -> [PathBuf; 2] {
    FILE_NAMES.map(|name| folder.join(name))
}

//! The team file, resolved into a validated [`Team`].

mod needs;
mod provider;
mod record;
mod resolve;
mod roles;
mod team;
mod template;
mod text;
mod trust;
mod written;
mod yaml;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::problem::Problem;
use crate::{home, schema, tree};
pub use record::without_credentials;
pub use resolve::check_tool_name;
pub use team::*;
pub use text::{read_text, shown};
pub use trust::{Untrusted, revoke_trust};
pub use written::team_schema;

/// The team that runs when there is no file, and that `omni init` writes.
pub const BUILT_IN_TEAM: &str = include_str!("built_in.yaml");
/// The names that a team file is found by.
pub const FILE_NAMES: [&str; 2] = ["agents.yaml", "agents.yml"];

/// Where a team comes from.
#[derive(Clone, Debug)]
pub struct Source {
    /// The folder that agents work in, where the search for a team file starts.
    pub workspace: PathBuf,
    /// A team file. Naming one is trust.
    pub file: Option<PathBuf>,
    /// The team's default model, as `PROVIDER/MODEL`.
    pub model: Option<String>,
}

pub struct Loaded {
    pub team: Team,
    /// While this is set, the team must not run.
    pub untrusted: Option<Untrusted>,
    concerns: trust::Concerns,
}

/// The model that was given, or else the one in `OMNI_MODEL`.
pub fn chosen_model(given: Option<String>) -> Option<String> {
    given.or_else(|| std::env::var("OMNI_MODEL").ok()).filter(|model| !model.is_empty())
}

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

/// Reads a file that omni found in the workspace by itself, and says what in it is not trusted.
pub fn load_found(file: &Path, source: &Source) -> Result<Loaded, Problem> {
    let mut loaded = read_unnamed(file, source)?;
    loaded.untrusted = loaded.concerns.untrusted(file)?;
    (loaded.team.found, loaded.team.named) = (true, false);
    Ok(loaded)
}

/// Reads a file that nobody named. Another could take its place, and drop its rules, so no agent writes one.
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

/// The real path of a workspace.
pub fn workspace(folder: &Path) -> Result<PathBuf, Problem> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| Problem::new(format!("there is no folder {}", folder.display())).fix("name one that exists"))
}

/// Reads a schema file: JSON or YAML, in full or in the short form.
pub fn read_schema(file: &Path) -> Result<Value, Problem> {
    let (value, top) = yaml::parse(shown(file), text::read_file(file)?)?;
    expand_schema(&value, &top)
}

fn expand_schema(written: &Value, place: &yaml::Place) -> Result<Value, Problem> {
    schema::expand(written).map_err(|why| {
        let fix = "write a JSON Schema, or the short form, as in `{file: string, lines: [integer], note?: string}`";
        place.problem(format!("the schema is not valid: {why}")).fix(fix)
    })
}

fn read_team(file: &Path, source: &Source) -> Result<Loaded, Problem> {
    let text = text::read_file(file)?;
    // A linked team file stays where it was found: its paths and its trust belong to that folder.
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let real = workspace(folder)?.join(file.file_name().unwrap_or_default());
    resolve::resolve(shown(file), text, Some(&real), source)
}

fn find_file(workspace: &Path) -> Option<PathBuf> {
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

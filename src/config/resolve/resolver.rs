//! The state that is kept while one team file is resolved.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use crate::config::mentions::Mentions;
use crate::config::template::Template;
use crate::config::trust::Concerns;
use crate::config::written;
use crate::config::yaml::Location;
use crate::policy::Rule;
use crate::types::problem::Problem;

pub fn each<T, U>(
    written: &IndexMap<String, T>,
    location: &Location,
    mut resolve: impl FnMut(&str, &T, &Location) -> Result<U, Problem>,
) -> Result<IndexMap<String, U>, Problem> {
    let entries = written.iter().map(|(name, value)| {
        let location = location.at(name);
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(location.problem("a name is empty, or holds a control character").fix("rename it"));
        }
        Ok((name.clone(), resolve(name, value, &location)?))
    });
    entries.collect()
}

pub fn keys<T>(map: &IndexMap<String, T>) -> impl Iterator<Item = &str> {
    map.keys().map(String::as_str)
}

/// The valid names for one kind of thing, such as agents or tools.
pub struct Names<'a> {
    kind: &'static str,
    known: IndexSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(kind: &'static str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { kind, known: known.into_iter().collect() }
    }

    pub fn check(&self, name: &str, location: &Location) -> Result<(), Problem> {
        if self.known.contains(name) {
            Ok(())
        } else {
            Err(location.unknown(self.kind, name, self.known.iter().copied()))
        }
    }

    /// Checks that every name is known, and that none is listed twice.
    pub fn check_list(&self, names: &[String], location: &Location) -> Result<(), Problem> {
        let mut seen = BTreeSet::new();
        names.iter().enumerate().try_for_each(|(index, name)| {
            self.check(name, &location.at(index))?;
            if seen.insert(name) { Ok(()) } else { Err(duplicate(self.kind, name, &location.at(index))) }
        })
    }
}

pub fn duplicate(kind: &str, name: &str, location: &Location) -> Problem {
    location.problem(format!("duplicate {kind} `{name}`")).fix("remove or rename one of the two")
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub struct Resolver<'a> {
    pub written: &'a written::Team,
    pub agent_names: Names<'a>,
    pub tool_names: Names<'a>,
    pub listable_tools: &'a [&'static str],
    pub server_names: Names<'a>,
    /// The team file's folder, with symlinks resolved.
    pub folder: &'a Path,
    /// Whether this is the built-in team, which never reads profiles from the workspace.
    pub built_in: bool,
    pub in_repository: bool,
    /// The text of each file that the team refers to, cached by real path.
    pub texts: HashMap<PathBuf, String>,
    pub protected: BTreeSet<PathBuf>,
    pub concerns: Concerns,
    pub mentions: Mentions,
    /// The provider that `--model` put in place of the file's.
    pub switched_to: Option<Template>,
    /// Every rule, to be checked once all the names are known.
    pub rules: Vec<(Rule, Location)>,
}

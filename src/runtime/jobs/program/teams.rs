//! The teams that a script calls on: its own, and others that it names. Each is loaded once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::config;
use crate::runtime::family::{Family, LoadedTeam};
use crate::types::job::Role;
use crate::workspace::Workspace;

pub struct Teams {
    family: Arc<Family>,
    workspace: Arc<Workspace>,
    own: Arc<LoadedTeam>,
    teams: Mutex<HashMap<Variant, Arc<LoadedTeam>>>,
}

/// How a call's team differs from the program's.
#[derive(Default, PartialEq, Eq, Hash)]
struct Variant {
    file: Option<PathBuf>,
    model: Option<String>,
    without_workers: bool,
}

impl Teams {
    pub fn new(family: Arc<Family>, workspace: Arc<Workspace>, own: Arc<LoadedTeam>) -> Self {
        Self { family, workspace, own, teams: Mutex::default() }
    }

    /// The agents and profiles of the program's team, or of the one in `file`.
    pub fn agents(&self, file: Option<PathBuf>) -> Result<Vec<String>> {
        let team = self.team(file, None, false)?.config.clone();
        let named = team.roles().into_iter().filter(|role| !matches!(role, Role::Worker { profile: None, .. }));
        Ok(named.filter_map(|role| Some(team.agent(&role)?.name.clone())).collect())
    }

    pub fn team(&self, file: Option<PathBuf>, model: Option<String>, for_map: bool) -> Result<Arc<LoadedTeam>> {
        let own = &self.own;
        let real = |file: &PathBuf| file.canonicalize().ok();
        let file = file.filter(|file| real(file).is_none() || real(file) != own.config.file.as_ref().and_then(real));
        let model = model.filter(|model| file.is_some() || Some(model) != own.config.chosen_model.as_ref());
        let without_workers = for_map && file.is_none() && own.config.file.is_none();
        let variant = Variant { file, model, without_workers };
        if variant == Variant::default() {
            return Ok(own.clone());
        }
        let mut teams = self.teams.lock();
        if let Some(team) = teams.get(&variant) {
            return Ok(team.clone());
        }
        let file = variant.file.clone().or_else(|| own.config.file.clone());
        let model = config::chosen_model(variant.model.clone());
        let source = self.family.team_source(file, model);
        let team = match (&source.file, &variant.model) {
            (Some(file), _) if variant.file.is_none() && own.config.found => {
                let loaded = config::load_found(file, &source)?;
                loaded.untrusted.map_or(Ok(loaded.team), |untrusted| Err(untrusted.problem()))?
            }
            (Some(_), _) => config::load(&source)?.team,
            (None, Some(_)) => config::load_built_in(&source)?.team,
            (None, None) => (*own.config).clone(),
        };
        // Protect this team's files at once, so that other teams' agents cannot change them before it starts or while
        // it works only in worktrees.
        self.workspace.protect(&team.protected);
        let team = self.family.record_team(if without_workers { team.without_workers() } else { team })?;
        Ok(teams.entry(variant).or_insert(team).clone())
    }
}

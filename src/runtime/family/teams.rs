//! The teams that a family's runs use. Each is recorded once, and loaded once in a process.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::config::Team;
use crate::journal::Journal;
use crate::tools::{Closure, TeamTools};
use crate::types::id::{Digest, RunId};
use crate::types::problem::Warn;

/// A team's settings, with the servers and skills that its agents share.
pub struct LoadedTeam {
    /// The key under which the journal stores the team.
    pub digest: Digest,
    pub config: Arc<Team>,
    pub tools: Arc<TeamTools>,
}

/// A team with the workspace that it was loaded in, so that its paths can follow the workspace when it moves.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct RecordedTeam {
    pub workspace: PathBuf,
    pub team: Team,
}

/// The team that `run` was started with, with its paths where its workspace is now.
pub fn recorded_team(journal: &Journal, run: RunId) -> Result<Team> {
    let start = journal.start_of(run)?.with_context(|| format!("there is no run {run}"))?;
    let RecordedTeam { workspace, mut team } = serde_json::from_slice(&journal.blob(start.family, start.team)?)?;
    team.relocate(&workspace, &journal.workspace_of(start.family)?);
    Ok(team)
}

pub struct LoadedTeams {
    closures: HashMap<String, Closure>,
    warn: Warn,
    by_digest: Mutex<HashMap<Digest, Arc<LoadedTeam>>>,
}

impl LoadedTeams {
    pub fn new(closures: HashMap<String, Closure>, warn: Warn) -> Self {
        Self { closures, warn, by_digest: Mutex::default() }
    }

    pub fn get(&self, digest: Digest) -> Option<Arc<LoadedTeam>> {
        self.by_digest.lock().get(&digest).cloned()
    }

    /// Loads `team` under `digest`. If one is already loaded under that digest, returns that one instead.
    pub fn insert(&self, digest: Digest, team: Team) -> Arc<LoadedTeam> {
        let load = || {
            let config = Arc::new(team);
            let tools = TeamTools::new(config.clone(), self.closures.clone(), self.warn.clone());
            Arc::new(LoadedTeam { digest, config, tools })
        };
        self.by_digest.lock().entry(digest).or_insert_with(load).clone()
    }

    /// Shuts down the teams' MCP servers gracefully.
    pub async fn close(&self) {
        let teams = std::mem::take(&mut *self.by_digest.lock());
        futures::future::join_all(teams.values().map(|team| team.tools.close())).await;
    }
}

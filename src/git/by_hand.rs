//! Tells which worktrees' commits a person has merged with git.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Context;

use super::repo::Repo;

/// Asks git once for each base, since the worktrees of a map share one.
pub struct MergedByHand<'a> {
    workspace: &'a Path,
    since: HashMap<String, HashSet<String>>,
}

impl<'a> MergedByHand<'a> {
    pub fn within(workspace: &'a Path) -> Self {
        Self { workspace, since: HashMap::new() }
    }

    /// Whether the workspace's branch has `commit`, which was made on `base`. If git cannot tell, it has not.
    pub fn has(&mut self, base: &str, commit: Option<&str>) -> bool {
        let list = || commits_since(self.workspace, base).unwrap_or_default();
        commit.is_some_and(|commit| self.since.entry(base.to_owned()).or_insert_with(list).contains(commit))
    }
}

fn commits_since(workspace: &Path, base: &str) -> anyhow::Result<HashSet<String>> {
    let repo = Repo::discover(workspace)?.context("there is no repository")?;
    // Checking a commit out to look at it is no merge.
    repo.branch()?.context("HEAD is detached")?;
    Ok(repo.git(["rev-list", "HEAD", "--not", base, "--"]).text()?.lines().map(str::to_owned).collect())
}

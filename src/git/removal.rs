//! Removes a worktree, once it is certain that it holds nobody's work.

use std::collections::HashSet;

use super::checkout::{Checkout, discard};
use super::repo::{Repo, excluding};
use crate::changes;
use crate::fs::cache::{NAMES, TAG, VENV_PARTS, VENV_TAG};
use crate::fs::stat::FileStat;
use crate::fs::tree::Tree;
use crate::types::change::{self, FileChange};

impl Checkout {
    /// Removes the worktree and its branch. Fails if they hold anything but `merged`, or if git cannot tell.
    pub(super) fn remove(self, merged: &[FileChange]) -> anyhow::Result<()> {
        let unmerged = self.unmerged(merged)?;
        anyhow::ensure!(unmerged.is_empty(), "it still holds {}", changes::listed(&unmerged));
        let _lock = self.repo.lock()?;
        discard(&self.repo, Some(&self.marker.branch))
    }

    pub(super) fn unmerged(&self, merged: &[FileChange]) -> anyhow::Result<Vec<String>> {
        let Self { repo, marker } = self;
        let tips = [repo.resolve("HEAD")?, repo.resolve(&format!("refs/heads/{}", marker.branch))?];
        if tips.iter().any(|tip| *tip != marker.left_at) {
            return Ok(vec!["commits that were made after its run".to_owned()]);
        }
        let mut paths = repo.uncommitted()?;
        paths.extend(repo.committed_since(&marker.base)?);
        paths.extend(self.untracked_work()?);

        let tree = Tree::at(repo.workspace()).among(change::paths(merged));
        for FileChange { path, after, .. } in merged.iter().chain(&marker.handed_over) {
            let now = tree.version(path)?;
            let path = format!("{}{path}", repo.prefix);
            if changes::alike(now, *after) {
                paths.remove(&path);
            } else {
                paths.insert(path);
            }
        }
        Ok(paths.into_iter().collect())
    }

    /// The untracked files, ignored or not, except caches and unchanged copies made by `worktree_include`.
    fn untracked_work(&self) -> anyhow::Result<Vec<String>> {
        let list = |repo: &Repo| repo.untracked().args(excluding(&NAMES.map(|name| format!("{name}/")))).records();
        let not_included: HashSet<String> = list(&self.repo)?.into_iter().collect();
        let all = list(&Repo { excluded: Vec::new(), ..self.repo.clone() })?;
        let caches = tagged_caches(&all);
        let is_cached = |path: &str| {
            let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
            caches.contains(path) || folders.any(|folder| caches.contains(folder))
        };
        let is_work = |path: &String| !is_cached(path) && (not_included.contains(path) || !self.is_as_included(path));
        Ok(all.into_iter().filter(is_work).collect())
    }

    /// Whether an included file has not been touched since it was copied, or the checkout has just the same.
    fn is_as_included(&self, path: &str) -> bool {
        let changed_at = FileStat::at(&self.repo.top.join(path)).and_then(FileStat::changed_at);
        if changed_at.zip(self.marker.included_at).is_some_and(|(changed, included)| changed <= included) {
            return true;
        }
        let version = |top: &std::path::Path| Tree::at(top.to_owned()).version(path).ok().flatten();
        version(&self.repo.top).is_some_and(|here| self.repo.common.parent().and_then(version) == Some(here))
    }
}

/// The folders and files that the tags among `files` mark as caches.
fn tagged_caches(files: &[String]) -> HashSet<String> {
    let folders_with =
        |tag: &'static str| files.iter().filter_map(move |path| path.strip_suffix(tag)?.strip_suffix('/'));
    let venvs: HashSet<&str> = folders_with(VENV_TAG).collect();
    let parts = venvs
        .iter()
        .flat_map(|venv| VENV_PARTS.iter().chain(&[".gitignore"]).map(move |part| format!("{venv}/{part}")));
    folders_with(TAG).filter(|folder| !venvs.contains(folder)).map(str::to_owned).chain(parts).collect()
}

//! A worktree that omni made: measuring it, committing it and removing it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::repo::{Git, Repo};
use crate::changes;
use crate::fs::cache::BYTECODE;
use crate::fs::case::{case_collisions, fold};
use crate::fs::tree::{REGULAR, Tree, checkout_around};
use crate::policy::is_secret;
use crate::types::change::{Blobs, FileChange, Version};
use crate::types::id::RunId;

/// Marks a commit that holds the user's uncommitted work, so that it is never published.
pub(super) const SNAPSHOT_TRAILER: &str = "Omni-Snapshot: uncommitted work";

pub struct Checkout {
    pub(super) repo: Repo,
    pub(super) marker: Marker,
}

/// omni's notes on a worktree. They are written once it is ready, in its own git folder, where no agent writes.
#[derive(Serialize, Deserialize)]
pub(super) struct Marker {
    /// The run that last entered it.
    pub run: RunId,
    pub branch: String,
    /// The commit that the run started from.
    pub base: String,
    /// The nearest commit below `base` that omni did not make.
    pub head: String,
    /// The patterns of `worktree_include`.
    pub included: Vec<String>,
    /// When the last of those files was copied in, by the disk's clock.
    #[serde(default)]
    pub included_at: Option<SystemTime>,
    /// Files that a person had changed here and not committed, which omni must not commit for them.
    pub foreign: BTreeSet<String>,
    /// A worker's output, which its lead already has.
    pub handed_over: Option<FileChange>,
    /// Where the branch was when the run left. `None` until it has.
    pub left_at: Option<String>,
}

impl Marker {
    pub fn read(git_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&Tree::open(git_dir).ok()?.read("omni.json").ok()??.0).ok()
    }

    /// Patterns for untracked files that are not work: included files, and Python bytecode. Running tests leaves
    /// bytecode, which would make every merge conflict in a repository that does not ignore it.
    pub fn excluded(&self) -> Vec<String> {
        self.included.iter().cloned().chain([format!("{BYTECODE}/")]).collect()
    }

    fn write(&self, git_dir: &Path) -> anyhow::Result<()> {
        Ok(Tree::open(git_dir)?.write("omni.json", &serde_json::to_vec(self)?, REGULAR | 0o644)?)
    }
}

impl Checkout {
    pub(super) fn marked(mut repo: Repo, marker: Marker) -> anyhow::Result<Self> {
        marker.write(&repo.git_dir)?;
        repo.excluded = marker.excluded();
        Ok(Self { repo, marker })
    }

    /// The worktree that holds `workspace`. `None` if omni did not make it, or it is a copy of one that it did.
    pub(super) fn at(workspace: &Path) -> anyhow::Result<Option<Self>> {
        let Some(mut repo) = Repo::discover(&workspace.canonicalize()?)? else { return Ok(None) };
        let marker = Marker::read(&repo.git_dir).filter(|_| is_registered(&repo.git_dir, &repo.top));
        Ok(marker.map(|marker| {
            repo.excluded = marker.excluded();
            Self { repo, marker }
        }))
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// The agent's root: the worktree, or the folder in it that stands for the workspace.
    pub fn workspace(&self) -> PathBuf {
        self.repo.workspace()
    }

    pub fn branch(&self) -> &str {
        &self.marker.branch
    }

    pub fn base(&self) -> &str {
        &self.marker.base
    }

    /// Where these paths, in the checkout that holds `workspace`, are in this worktree.
    pub fn counterparts(&self, workspace: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
        let top = workspace.ancestors().nth(self.repo.prefix.matches('/').count());
        paths.iter().filter_map(|path| Some(self.repo.top.join(path.strip_prefix(top?).ok()?))).collect()
    }

    /// Notes that this change has already been copied to the parent, so it is neither committed nor merged.
    pub fn handed_over(&mut self, output: FileChange) {
        self.marker.handed_over = Some(output);
    }

    /// Says that a person has changed these files of the workspace here, so that they are not committed.
    pub fn hold_back(&mut self, paths: &BTreeSet<String>) {
        self.marker.foreign.extend(paths.iter().map(|path| format!("{}{path}", self.repo.prefix)));
    }

    /// How the workspace here differs from when the run entered it, each file once: the files that git lists, and
    /// those of `recorded`, which git may ignore.
    pub fn measure(
        &self,
        seed: &[FileChange],
        recorded: &[FileChange],
        blobs: &dyn Blobs,
    ) -> anyhow::Result<Vec<FileChange>> {
        let Self { repo, marker } = self;
        let mut originals: BTreeMap<String, Option<Version>> = BTreeMap::new();
        for change in recorded {
            originals.entry(change.path.clone()).or_insert(change.before);
        }
        let seeded: BTreeMap<&str, _> = seed.iter().map(|change| (change.path.as_str(), change.after)).collect();
        let mut seen_by_git = repo.uncommitted()?;
        seen_by_git.extend(repo.committed_since(&marker.base)?);
        // Take the original from git, since someone else may have changed the file before the first recorded change.
        let in_base = self.files_in_base(&seen_by_git, blobs)?;
        let tree = Tree::open(&self.workspace())?;
        let mut names_on_disk = tree.names_on_disk();
        for path in &seen_by_git {
            if let Some(below) = path.strip_prefix(&repo.prefix) {
                let original = seeded.get(path.as_str()).copied().unwrap_or(in_base.get(path).copied());
                // The record has each path in the disk's case, and git may have another. git's case is used for a file
                // that existed before the run.
                let on_disk = names_on_disk.of(below)?;
                if original.is_none() && on_disk != below {
                    originals.entry(on_disk).or_default();
                    continue;
                }
                if !originals.contains_key(below) && !seen_by_git.contains(&format!("{}{on_disk}", repo.prefix)) {
                    originals.remove(&on_disk);
                }
                originals.insert(below.to_owned(), original);
            }
        }
        let tree = tree.among(originals.keys().map(String::as_str));
        let mut changes = Vec::new();
        for (path, before) in originals {
            let after = changes::keep(&tree, &path, blobs)?;
            changes.extend((!changes::alike(before, after)).then_some(FileChange { path, before, after }));
        }
        Ok(changes)
    }

    /// These files as a checkout of the base writes them.
    fn files_in_base(&self, paths: &BTreeSet<String>, blobs: &dyn Blobs) -> anyhow::Result<BTreeMap<String, Version>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let index = self.scratch_index(&self.marker.base)?;
        let folder = format!("--prefix={}/files/", index.folder.path().display());
        let tracked = index.git(&self.repo, ["ls-files", "-z"]).records()?;
        let wanted: Vec<String> = tracked.into_iter().filter(|path| paths.contains(path)).collect();
        index.git(&self.repo, ["checkout-index", "-z", "--stdin", &folder]).reading(&wanted, 0).run()?;
        let tree = Tree::open(index.folder.path())?;
        let kept = wanted
            .into_iter()
            .map(|path| Ok(changes::keep(&tree, &format!("files/{path}"), blobs)?.map(|version| (path, version))));
        kept.filter_map(Result::transpose).collect()
    }

    /// Commits what the run left, and gives the commit and the files that it held back.
    pub fn commit(&mut self, changes: &[FileChange], message: &str) -> anyhow::Result<(String, Vec<String>)> {
        let mut paths = self.uncommitted(changes)?;
        if let Some(output) = &self.marker.handed_over {
            paths.remove(&format!("{}{}", self.repo.prefix, output.path));
        }
        self.leave(paths, message)
    }

    /// The files that git lists as uncommitted, plus tracked files whose names changed only in case, which git may
    /// miss.
    fn uncommitted(&self, changes: &[FileChange]) -> anyhow::Result<BTreeSet<String>> {
        let mut paths = self.repo.uncommitted()?;
        let changed = Vec::from_iter(self.paths_of(changes));
        let recased = Vec::from_iter(case_collisions(changed.iter().map(String::as_str)));
        if !recased.is_empty() && Tree::open(&self.repo.top)?.ignores_case() {
            let tracked = BTreeSet::from_iter(self.repo.tracked()?.iter().map(|path| fold(path).into_owned()));
            let is_tracked =
                |case_collisions: &BTreeSet<&str>| case_collisions.iter().any(|path| tracked.contains(&*fold(path)));
            paths.extend(recased.into_iter().filter(is_tracked).flatten().map(str::to_owned));
        }
        Ok(paths)
    }

    /// Commits `paths`, except secrets and a person's own edits, and notes the commit in the marker. Returns the commit
    /// and the paths that were held back.
    fn leave(&mut self, paths: BTreeSet<String>, message: &str) -> anyhow::Result<(String, Vec<String>)> {
        let held_back = |path: &String| is_secret(path) || self.marker.foreign.contains(path);
        let (held, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(held_back);
        let commit = self.commit_paths(&paths, message, &self.identity()?)?;
        self.marker.left_at = Some(commit.clone());
        self.marker.write(&self.repo.git_dir)?;
        Ok((commit, held))
    }

    /// The files of `changes` that the branch lacks: those `held` back, ignored, or in another repository.
    pub fn missing_from_branch(&self, changes: &[FileChange], held: &[String]) -> anyhow::Result<Vec<String>> {
        let committed = BTreeSet::from_iter(self.repo.committed_since(&self.marker.base)?);
        Ok(self.paths_of(changes).filter(|path| !committed.contains(path) || held.contains(path)).collect())
    }

    /// Each of these files, which a commit left out, with the reason.
    pub fn reasons_for_leaving_out(&self, paths: BTreeSet<String>) -> Vec<(String, &'static str)> {
        let from_top = Repo { prefix: String::new(), ..self.repo.clone() };
        let is_here = |path: &str| checkout_around(&self.repo.top.join(path)) == Some(&self.repo.top);
        let ignored = from_top.ignored(paths.iter().map(String::as_str).filter(|path| is_here(path)));
        let reason = |path: &String| match () {
            () if is_secret(path) => "secret",
            () if self.marker.foreign.contains(path) => "your own edit",
            () if ignored.contains(path) => "ignored",
            () if path.split('/').any(|name| name == BYTECODE) => "bytecode",
            () => "in another repository",
        };
        paths.iter().map(|path| (path.clone(), reason(path))).collect()
    }

    fn paths_of(&self, changes: &[FileChange]) -> impl Iterator<Item = String> {
        changes.iter().map(|change| format!("{}{}", self.repo.prefix, change.path))
    }

    /// Commits an undo or a redo that was made in the worktree at `path`, so that its branch shows it too.
    pub fn commit_undo(path: &Path, changes: &[FileChange], message: &str) -> anyhow::Result<()> {
        // A run that is at work there commits everything when it leaves.
        let Some(mut checkout) = Self::at(path)?.filter(|it| it.marker.left_at.is_some()) else { return Ok(()) };
        let dirty = checkout.uncommitted(changes)?;
        let undone = checkout.paths_of(changes).filter(|path| dirty.contains(path)).collect();
        checkout.leave(undone, message).map(drop)
    }

    /// Commits the user's uncommitted work. The same files give the same commit, in any clone and at any time.
    pub(super) fn commit_snapshot(&self, paths: &[String]) -> anyhow::Result<String> {
        let date = self.repo.git(["log", "-1", "--no-show-signature", "--format=@%ct +0000"]).text()?;
        let mut identity = anonymous();
        identity.extend(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, date.clone())));
        self.commit_paths(paths, &format!("Start from the workspace as it was\n\n{SNAPSHOT_TRAILER}"), &identity)
    }

    /// Commits `paths`, and returns the branch's new tip. A separate index keeps out whatever else was staged.
    fn commit_paths(&self, paths: &[String], message: &str, identity: &[(&str, String)]) -> anyhow::Result<String> {
        let repo = &self.repo;
        let branch = format!("refs/heads/{}", self.marker.branch);
        let parent = repo.resolve(&branch)?.with_context(|| format!("the branch {} is gone", self.marker.branch))?;
        if paths.is_empty() {
            return Ok(parent);
        }
        // A path may have become a folder, or lie behind a link. git only removes those with `--force-remove`.
        let files = Tree::open(&repo.top)?.among(paths.iter().map(String::as_str));
        let is_file = |path: &&String| files.stream(path).is_ok() || matches!(files.read(path), Ok(Some(_)));
        let (present, gone): (Vec<_>, Vec<_>) = paths.iter().partition(is_file);
        let stage = |git: &dyn Fn(&[&str]) -> Git| {
            git(&["update-index", "--force-remove", "-z", "--stdin"]).reading(&gone, 0).run()?;
            git(&["update-index", "--add", "--replace", "-z", "--stdin"]).reading(&present, 0).run()
        };
        let as_author = |args: &[&str]| identity.iter().fold(repo.git(args), |git, (name, value)| git.env(name, value));

        let index = self.scratch_index(&parent)?;
        stage(&|args| index.git(repo, args.iter().copied()))?;
        let tree = index.git(repo, ["write-tree"]).text()?;
        let commit =
            as_author(&["commit-tree", "--no-gpg-sign", "-p", &parent, &tree]).reading([message], b'\n').text()?;
        stage(&|args| repo.git(args))?;
        as_author(&["update-ref", "-m", "omni", &branch, &commit, &parent]).run()?;
        Ok(commit)
    }

    /// The environment variables that name the commit's author. Empty if the user has configured git's identity.
    fn identity(&self) -> anyhow::Result<Vec<(&'static str, String)>> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if !self.repo.git(["-c", "user.useConfigOnly=true", "var", role]).output()?.status.success() {
                return Ok(anonymous());
            }
        }
        Ok(Vec::new())
    }

    fn scratch_index(&self, commit: &str) -> anyhow::Result<ScratchIndex> {
        let index = ScratchIndex { folder: tempfile::tempdir_in(&self.repo.git_dir)? };
        index.git(&self.repo, ["read-tree", commit]).run()?;
        Ok(index)
    }
}

fn anonymous() -> Vec<(&'static str, String)> {
    let names = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "omni".to_owned()));
    let emails = ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "omni@localhost".to_owned()));
    [names, emails].concat()
}

struct ScratchIndex {
    folder: tempfile::TempDir,
}

impl ScratchIndex {
    fn git<'a>(&self, repo: &Repo, args: impl IntoIterator<Item = &'a str>) -> Git {
        repo.git(["-c", "core.splitIndex=false"]).args(args).env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }
}

/// Whether `git_dir` belongs to the worktree at `top`, and not to one that `top` is a copy of.
pub(super) fn is_registered(git_dir: &Path, top: &Path) -> bool {
    let Ok(line) = std::fs::read_to_string(git_dir.join("gitdir")) else { return false };
    let named = Path::new(line.trim_end_matches('\n'));
    let own = top.join(".git");
    named == own || named.is_relative() && git_dir.join(named).canonicalize().is_ok_and(|named| named == own)
}

/// Deletes a worktree whatever it holds. The caller has the repository's lock.
pub(super) fn discard(worktree: &Repo, branch: Option<&str>) -> anyhow::Result<()> {
    for folder in [&worktree.top, &worktree.git_dir].into_iter().filter(|folder| folder.exists()) {
        std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    let Some(branch) = branch else { return Ok(()) };
    let delete = ["--git-dir=.", "update-ref", "-d", &format!("refs/heads/{branch}")];
    Git::new(&worktree.common).args(delete).run()
}

//! Making a run's worktree, finding it again, and making it anew from its record.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, bail};

use super::checkout::{Checkout, Marker, discard, is_registered};
use super::include;
use super::private::private_worktrees;
use super::repo::{Git, Repo};
use crate::changes;
use crate::fs::case::case_collisions;
use crate::fs::tree::Tree;
use crate::policy::is_secret;
use crate::types::change::{self, Blobs, ChangeLog, Durability, FileChange};
use crate::types::event::Worktree;
use crate::types::id::RunId;
use crate::types::problem::Problem;

/// The lock reason that git stores when it adds a worktree. It identifies one that was left half made by a killed omni.
const UNDER_CONSTRUCTION: &str = "being made by omni for run ";

/// Where, and from what, one run's worktree is made.
pub struct WorktreeBuilder<'a> {
    /// The workspace that the run would otherwise work in.
    pub source: &'a Repo,
    pub run: RunId,
    pub family_dir: &'a Path,
    /// The patterns of `worktree_include`.
    pub include: &'a [String],
    pub blobs: &'a dyn Blobs,
    /// Whether the given run has started and not finished, and so may still need its worktree.
    pub is_unfinished: &'a dyn Fn(RunId) -> bool,
}

pub struct Opened {
    pub checkout: Checkout,
    pub record: Worktree,
    /// What the person should know.
    pub notices: Vec<String>,
}

/// Refuses what git does not take for a branch, or would take for something else.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let plain = !name.starts_with('-') && !name.contains(char::is_control) && !["HEAD", "@"].contains(&name);
    if plain && Git::new(Path::new("/")).args(["check-ref-format", &format!("refs/heads/{name}")]).answer()?.is_some() {
        return Ok(());
    }
    let cause = format!("`{}` cannot name a worktree, because it is not a valid branch name", name.escape_debug());
    bail!(Problem::new(cause).fix("use letters, digits, `-`, `_` and `/`, as in `fix-login`"))
}

/// Where the agent of `run` works, if it has a worktree of `source`.
pub fn worktree_workspace(source: &Repo, family_dir: &Path, run: RunId, name: Option<&str>) -> PathBuf {
    worktree_path(source, family_dir, run, name).join(&source.prefix)
}

fn worktree_path(source: &Repo, family_dir: &Path, run: RunId, name: Option<&str>) -> PathBuf {
    let Some(name) = name else {
        let folder = private_worktrees(family_dir);
        return folder.canonicalize().unwrap_or(folder).join(run.short());
    };
    // From inside one of omni's worktrees, too, a named one goes beside the user's checkout.
    let main = source.common.parent().filter(|_| Marker::read(&source.git_dir).is_some());
    let mut path = main.filter(|main| main.join(".git") == source.common).unwrap_or(&source.top).as_os_str().to_owned();
    path.push(format!("-{}", name.replace('/', "-")));
    path.into()
}

impl WorktreeBuilder<'_> {
    /// A worktree beside the checkout if it has a name, and otherwise a private one.
    pub fn open(&self, name: Option<&str>) -> anyhow::Result<Opened> {
        name.map_or(Ok(()), check_name)?;
        let Some(tip) = self.source.resolve("HEAD")? else {
            let cause = format!("a worktree starts from a commit, and {} has none yet", self.source.top.display());
            bail!(Problem::new(cause).fix("make a first commit"))
        };
        // A folder with no tracked files is in the repository only by accident, as when the home folder is a
        // repository.
        let workspace = self.source.workspace();
        if !self.source.prefix.is_empty() && self.source.git(["ls-files"]).within(&workspace).bytes()?.is_empty() {
            let cause = format!("the git repository at {} tracks nothing in the workspace", self.source.top.display());
            bail!(Problem::new(cause).fix("`git add` its files, or make it a repository of its own"));
        }
        if let Some(checkout) = self.existing(name)? {
            if name.is_some() {
                return self.use_again(checkout, name);
            }
            // omni was killed between making this one and recording it, so no agent has been in it.
            let _lock = self.source.lock()?;
            discard(&checkout.repo, Some(checkout.branch()))?;
        }
        let mut notices = Vec::new();
        let dirty = self.source.uncommitted()?;
        let (head, seed) = match name {
            Some(name) => {
                let left = changes::listed(&Vec::from_iter(&dirty));
                let notice = format!("the worktree {name} starts from HEAD, without the uncommitted work in {left}");
                notices.extend((!dirty.is_empty()).then_some(notice));
                (tip, Vec::new())
            }
            None => {
                let head = Marker::read(&self.source.git_dir).map_or(tip, |parent| parent.head);
                let seed = self.seed(self.source, &head, dirty, &mut notices)?;
                (head, seed)
            }
        };
        let branch = name.map_or_else(|| format!("omni/{}", self.run.short()), str::to_owned);
        let planned = Worktree { name: name.map(str::to_owned), branch, base: head.clone(), head, seed };
        let checkout = self.build(&planned, &[])?;
        let record = Worktree { branch: checkout.branch().to_owned(), base: checkout.base().to_owned(), ..planned };
        Ok(Opened { checkout, record, notices })
    }

    /// The worktree of a run that goes on. If it is gone, as in a fresh clone, it is made again with `recorded` in it.
    pub fn reopen(&self, record: &Worktree, recorded: &[FileChange]) -> anyhow::Result<Checkout> {
        if let Some(Checkout { repo, marker }) = self.existing(record.name.as_deref())? {
            let base = if marker.run == self.run { marker.base } else { record.base.clone() };
            return Checkout::marked(repo, Marker { run: self.run, base, handed_over: None, left_at: None, ..marker });
        }
        if self.source.resolve(&record.head)?.is_none() {
            let cause = format!("run {} started from commit {}, which this clone lacks", self.run.short(), record.head);
            bail!(Problem::new(cause).fix(format!("fetch it, as with `git fetch origin {}`", record.head)));
        }
        self.build(record, recorded)
    }

    fn path(&self, name: Option<&str>) -> anyhow::Result<PathBuf> {
        if name.is_none() {
            let folder = private_worktrees(self.family_dir);
            fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        Ok(worktree_path(self.source, self.family_dir, self.run, name))
    }

    /// The worktree that is registered at `top`, ready or not.
    fn registered(&self, top: &Path) -> Option<Repo> {
        let folders = fs::read_dir(self.source.common.join("worktrees")).ok()?.flatten();
        let git_dir = folders.map(|folder| folder.path()).find(|git_dir| is_registered(git_dir, top))?;
        Some(Repo { top: top.to_owned(), git_dir, excluded: Vec::new(), ..self.source.clone() })
    }

    /// The finished worktree at the run's path, if the run may use it. Clears away a half-made or emptied one.
    fn existing(&self, name: Option<&str>) -> anyhow::Result<Option<Checkout>> {
        let top = self.path(name)?;
        let _lock = self.source.lock()?;
        let Some(repo) = self.registered(&top) else { return Ok(None) };
        let reason = fs::read_to_string(repo.git_dir.join("locked")).unwrap_or_default();
        let maker = reason.trim_end().strip_prefix(UNDER_CONSTRUCTION).and_then(|run| run.parse().ok());
        let marker = Marker::read(&repo.git_dir);
        let owner = marker.as_ref().map(|marker| marker.run).or(maker);
        let at_work = owner.filter(|_| marker.as_ref().is_none_or(|marker| marker.left_at.is_none()));
        if let Some(owner) = at_work.filter(|owner| *owner != self.run && (self.is_unfinished)(*owner)) {
            let cause = format!("the worktree {} is in use", top.display());
            let owner = owner.short();
            let fix = format!("choose another name, or end that run: `omni resume {owner}` or `omni cancel {owner}`");
            bail!(Problem::new(format!("{cause} by run {owner}")).fix(fix));
        }
        match marker {
            Some(marker) if top.exists() && name.is_none_or(|name| name == marker.branch) => {
                // The repository may have moved since.
                fs::write(top.join(".git"), format!("gitdir: {}\n", repo.git_dir.display()))?;
                return Ok(Some(Checkout { repo, marker }));
            }
            Some(marker) if !top.exists() => {
                let unused = self.source.resolve(&format!("refs/heads/{}", marker.branch))? == Some(marker.base);
                discard(&repo, (unused && marker.run == self.run).then_some(&marker.branch))?;
            }
            None if maker.is_some() => discard(&repo, repo.branch().ok().flatten().as_deref())?,
            _ => {}
        }
        Ok(None)
    }

    fn use_again(&self, Checkout { mut repo, marker }: Checkout, name: Option<&str>) -> anyhow::Result<Opened> {
        if repo.branch()?.as_ref() != Some(&marker.branch) {
            let cause = format!("the worktree {} is no longer on the branch {}", repo.top.display(), marker.branch);
            bail!(Problem::new(cause).fix("switch it back, or choose another name"));
        }
        repo.excluded = marker.excluded();
        fs::create_dir_all(repo.workspace())?;
        let mut notices = Vec::new();
        let dirty = repo.uncommitted()?;
        // After a run that never got to commit, what is uncommitted is that run's.
        let foreign = if marker.left_at.is_some() { dirty.clone() } else { marker.foreign };
        let seed = self.seed(&repo, &marker.head, dirty, &mut notices)?;
        let base = repo.resolve("HEAD")?.context("the worktree has no commit")?;
        let name = name.map(str::to_owned);
        let branch = marker.branch.clone();
        let head = marker.head.clone();
        let record = Worktree { name, branch, base: base.clone(), head, seed };
        let checkout = Checkout::marked(repo, Marker { run: self.run, base, foreign, left_at: None, ..marker })?;
        Ok(Opened { checkout, record, notices })
    }

    /// The changes that turn a checkout of `head` into `repo` as it is now, leaving out secret files. Paths start at
    /// the top of the repository, and only `after` is filled in.
    fn seed(
        &self,
        repo: &Repo,
        head: &str,
        mut paths: BTreeSet<String>,
        notices: &mut Vec<String>,
    ) -> anyhow::Result<Vec<FileChange>> {
        paths.extend(repo.committed_since(head)?);
        let tree = Tree::open(&repo.top)?.among(paths.iter().map(String::as_str));
        let mut seed = Vec::new();
        for path in paths.into_iter().filter(|path| !is_secret(path)) {
            match changes::keep(&tree, &path, self.blobs) {
                Ok(after) => seed.push(FileChange { path, before: None, after }),
                Err(error) => notices.push(format!("a file is left out of the worktree: {error:#}")),
            }
        }
        Ok(seed)
    }

    fn build(&self, plan: &Worktree, recorded: &[FileChange]) -> anyhow::Result<Checkout> {
        // If the base commit still exists, start from it and avoid making it again.
        let start = self.source.resolve(&plan.base)?.unwrap_or_else(|| plan.head.clone());
        let (repo, branch) = self.register(plan, &start)?;
        let head = plan.head.clone();
        let included = include::patterns(self.source, self.include);
        let foreign = BTreeSet::new();
        let marker = Marker {
            run: self.run,
            branch,
            base: start,
            head,
            included,
            included_at: None,
            foreign,
            handed_over: None,
            left_at: None,
        };
        let mut checkout = Checkout { repo, marker };
        if let Err(error) = self.fill(&mut checkout, plan, recorded) {
            let _lock = self.source.lock()?;
            discard(&checkout.repo, Some(checkout.branch()))?;
            return Err(error.context("cannot make a worktree"));
        }
        let checkout = Checkout::marked(checkout.repo, checkout.marker)?;
        fs::remove_file(checkout.repo.git_dir.join("locked"))?;
        Ok(checkout)
    }

    /// Adds an empty worktree on a new branch. Filling it takes longer, and needs no lock.
    fn register(&self, plan: &Worktree, start: &str) -> anyhow::Result<(Repo, String)> {
        let top = self.path(plan.name.as_deref())?;
        let _lock = self.source.lock()?;
        let is_taken = |branch: &str| anyhow::Ok(self.source.resolve(&format!("refs/heads/{branch}"))?.is_some());
        let mut branch = plan.branch.clone();
        if plan.name.is_none() {
            // A copied state folder brings along worktrees that still belong to the place they were copied from.
            if top.exists() {
                fs::rename(&top, top.with_extension(format!("copy-{}", RunId::random().short())))?;
            }
            while is_taken(&branch)? {
                branch = format!("{}-{}", plan.branch, RunId::random().short());
            }
        } else if top.symlink_metadata().is_ok() {
            let cause = format!("{} already exists, and is not a worktree that omni made for {branch}", top.display());
            bail!(Problem::new(cause).fix("choose another name, or move it away"));
        } else if let Some(other) = self.source.branch_like(&branch)? {
            let cause = format!("this disk ignores case, and would mix up the branches {branch} and {other}");
            bail!(Problem::new(cause).fix("choose another name"));
        } else if is_taken(&branch)? {
            let cause = format!("the branch {branch} already exists, and omni has no worktree on it");
            bail!(Problem::new(cause).fix(format!("name a new branch, as in `--worktree {branch}-2`")));
        }
        let reason = format!("{UNDER_CONSTRUCTION}{}", self.run);
        let add =
            ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "--lock", "--reason", &reason, "-b", &branch];
        if let Err(error) = self.source.git(add).args([top.as_os_str(), start.as_ref()]).run() {
            // git makes the branch first, and leaves it behind.
            _ = self.source.git(["update-ref", "-d", &format!("refs/heads/{branch}"), start]).run();
            bail!(Problem::new(format!("cannot make the worktree {}: {error:#}", top.display())));
        }
        Ok((self.registered(&top).context("git did not register the worktree")?, branch))
    }

    fn fill(&self, checkout: &mut Checkout, plan: &Worktree, recorded: &[FileChange]) -> anyhow::Result<()> {
        let repo = &checkout.repo;
        repo.git(["read-tree", "--reset", "-u", "HEAD"]).run()?;
        let top = Tree::open(&repo.top)?;
        refuse_twins(repo, &top, &plan.seed)?;
        let log = UnderConstruction(self.blobs);
        let checked_out = top.among(change::paths(&plan.seed));
        let from_head = |seed: &FileChange| Ok(FileChange { before: checked_out.version(&seed.path)?, ..seed.clone() });
        changes::apply(&top, &plan.seed.iter().map(from_head).collect::<io::Result<Vec<_>>>()?, &log)?;
        if checkout.marker.base == plan.head && !plan.seed.is_empty() {
            let paths: Vec<String> = plan.seed.iter().map(|change| change.path.clone()).collect();
            checkout.marker.base = checkout.commit_snapshot(&paths)?;
        }
        fs::create_dir_all(repo.workspace())?;
        checkout.marker.included_at = include::copy(self.source, &repo.top, &checkout.marker.included)?;
        let tree = Tree::open(&repo.workspace())?;
        let restoration = changes::restoration(&tree, recorded, self.blobs)?;
        Ok(changes::apply(&tree, &[restoration.behind, restoration.diverged].concat(), &log)?)
    }
}

/// A change log that records nothing. git's lock reason already marks the worktree as under construction, and one that
/// is left in that state is thrown away.
struct UnderConstruction<'a>(&'a dyn Blobs);

impl ChangeLog for UnderConstruction<'_> {
    fn blobs(&self) -> &dyn Blobs {
        self.0
    }

    fn begin(&self, _: Vec<FileChange>) {}

    fn store(&self, _: Durability) -> anyhow::Result<()> {
        Ok(())
    }

    fn end(&self, _: Vec<FileChange>, _: Vec<String>) {}
}

/// Refuses files whose names differ only in case, on a disk that ignores case. One would overwrite the other, and that
/// would be taken for the agent's work.
fn refuse_twins(repo: &Repo, top: &Tree, seed: &[FileChange]) -> anyhow::Result<()> {
    if !top.ignores_case() {
        return Ok(());
    }
    let mut files = BTreeSet::from_iter(repo.tracked()?);
    for FileChange { path, after, .. } in seed {
        _ = if after.is_some() { files.insert(path.clone()) } else { files.remove(path) };
    }
    let Some(case_collisions) = case_collisions(files.iter().map(String::as_str)).min() else { return Ok(()) };
    let names = Vec::from_iter(case_collisions).join(" and ");
    let cause = format!("{names} would be one file in {}, whose disk ignores case", repo.top.display());
    bail!(Problem::new(cause).fix("rename one, or keep the checkout and OMNI_STATE_DIR on a case-sensitive disk"))
}

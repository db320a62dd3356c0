//! Finding a repository, and running git on it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, bail};

use crate::fs::case::{ignores_case_in, same};
use crate::fs::tree::{DRAFTS, checkout_around, retry_if_out_of_files};
use crate::process::with_spawn_lock;
use crate::types::problem::Problem;

/// The oldest git that omni supports. It is the first with `git worktree add --reason`.
const OLDEST: (u32, u32) = (2, 33);

/// One working tree of a repository, seen from a workspace inside it.
#[derive(Clone, Debug)]
pub struct Repo {
    pub(super) top: PathBuf,
    pub(super) git_dir: PathBuf,
    /// The git folder that all the worktrees share.
    pub(super) common: PathBuf,
    /// From `top` to the workspace: empty, or ending in a slash.
    pub(super) prefix: String,
    /// Patterns, as in `.gitignore`, for untracked files that are nobody's work.
    pub(super) excluded: Vec<String>,
}

impl Repo {
    /// The repository that holds `workspace`, which is canonical. Outside one, this starts no process.
    pub fn discover(workspace: &Path) -> anyhow::Result<Option<Self>> {
        // Left to itself, git would also take loose files that look like a bare repository for one, config and all.
        let Some(top) = checkout_around(workspace) else { return Ok(None) };
        let found = Git::new(top).args(["rev-parse", "--git-dir", "--git-common-dir"]).bytes()?;
        let mut folders = found.split(|byte| *byte == b'\n').map(|line| top.join(OsStr::from_bytes(line)));
        let mut next = || anyhow::Ok(folders.next().context("git did not name its folder")?.canonicalize()?);
        let below = workspace.strip_prefix(top)?.to_str().context("the workspace's name is not UTF-8")?;
        let prefix = if below.is_empty() { String::new() } else { format!("{below}/") };
        Ok(Some(Self { top: top.to_owned(), git_dir: next()?, common: next()?, prefix, excluded: Vec::new() }))
    }

    /// Leaves out `folder`, if it is in the repository. A CI job often keeps omni's state in its checkout.
    pub fn excluding_folder(mut self, folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let inside = folder.strip_prefix(&self.top).ok().and_then(Path::to_str);
        self.excluded.extend(inside.map(|inside| format!("/{}", literally(inside))));
        self
    }

    pub fn workspace(&self) -> PathBuf {
        self.top.join(&self.prefix).components().collect()
    }

    /// A git command on this working tree. Paths in its arguments and output are relative to the top.
    pub(super) fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        let folders = ["--git-dir".as_ref(), self.git_dir.as_os_str(), "--work-tree".as_ref(), self.top.as_os_str()];
        // A worktree shares its checkout's settings, but may be on another kind of disk.
        let differs = self.git_dir != self.common && ignores_case_in(&self.common) && !ignores_case_in(&self.top);
        Git::new(&self.top)
            .args(differs.then_some(["-c", "core.ignorecase=false"]).into_iter().flatten())
            .args(folders)
            .args(args)
    }

    /// The commit that `name` stands for, if there is one.
    pub(super) fn resolve(&self, name: &str) -> anyhow::Result<Option<String>> {
        self.git(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).answer()
    }

    /// `None` when `HEAD` is detached.
    pub(super) fn branch(&self) -> anyhow::Result<Option<String>> {
        let full = self.git(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(full.and_then(|full| Some(full.strip_prefix("refs/heads/")?.to_owned())))
    }

    pub(super) fn tracked(&self) -> anyhow::Result<Vec<String>> {
        self.git(["ls-files", "-z"]).records()
    }

    /// An existing branch that a disk which ignores case would confuse with `name`, or with a folder in `name`.
    pub(super) fn branch_like(&self, name: &str) -> anyhow::Result<Option<String>> {
        if !ignores_case_in(&self.common) {
            return Ok(None);
        }
        let clashes = |branch: &&str| {
            branch.split('/').zip(name.split('/')).find(|(a, b)| a != b).is_some_and(|(a, b)| same(a, b))
        };
        let branches = self.git(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).text()?;
        Ok(branches.lines().find(clashes).map(str::to_owned))
    }

    /// Lists untracked files, ignored ones too unless it is told otherwise.
    pub(super) fn untracked(&self) -> Git {
        self.git(["ls-files", "-z", "--others"]).args(excluding(&self.excluded)).args(excluding(&[DRAFTS]))
    }

    /// Those of the workspace's `paths` that git ignores. If git cannot say, none is.
    pub fn ignored<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
        // A leading `./` keeps git from taking a name for a pattern.
        let paths = paths.into_iter().map(|path| format!("./{path}"));
        let listed = self.git(["check-ignore", "-z", "--stdin"]).within(&self.workspace()).reading(paths, 0).records();
        listed.unwrap_or_default().iter().filter_map(|path| Some(path.strip_prefix("./")?.to_owned())).collect()
    }

    /// The files that differ from `HEAD`, new ones included, ignored ones not.
    pub(super) fn uncommitted(&self) -> anyhow::Result<BTreeSet<String>> {
        let status = ["status", "-z", "--porcelain", "--no-renames", "-uno", "--ignore-submodules=all"];
        let tracked = self.git(status).records()?.into_iter().filter_map(|entry| Some(entry.get(3..)?.to_owned()));
        let untracked = self.untracked().args(["--exclude-standard"]).records()?;
        // A repository inside this one is listed as a folder.
        Ok(tracked.chain(untracked).filter(|path| !path.ends_with('/')).collect())
    }

    /// The files that were committed after `commit`.
    pub(super) fn committed_since(&self, commit: &str) -> anyhow::Result<Vec<String>> {
        self.git(["diff-tree", "-z", "-r", "--name-only", "--ignore-submodules=all", commit, "HEAD", "--"]).records()
    }

    /// Keeps other omni processes and threads from adding or removing worktrees, which git does not do atomically.
    pub(super) fn lock(&self) -> anyhow::Result<Lock> {
        let folder = retry_if_out_of_files(|| File::open(&self.common))?;
        folder.lock().with_context(|| format!("cannot lock {}", self.common.display()))?;
        Ok(Lock(folder))
    }
}

pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a process that is being started shares the descriptor.
        _ = self.0.unlock();
    }
}

/// A pattern that matches only this path.
pub(super) fn literally(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub(super) fn excluding<S: AsRef<str>>(patterns: &[S]) -> impl Iterator<Item = String> {
    patterns.iter().map(|pattern| format!("--exclude={}", pattern.as_ref()))
}

/// One git command.
pub(super) struct Git {
    command: Command,
    input: Vec<u8>,
    may_prompt: bool,
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        let mut command = Command::new("git");
        // An agent may have written a hook or a monitor, and git would run it on the host.
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "submodule.recurse=false"]);
        command.current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0");
        // These are set when omni itself runs in a git hook, and would point git at the wrong repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS"] {
            command.env_remove(name);
        }
        Self { command, input: Vec::new(), may_prompt: false }
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn within(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Gives it these on stdin, each followed by `end`.
    pub fn reading<S: AsRef<str>>(mut self, records: impl IntoIterator<Item = S>, end: u8) -> Self {
        for record in records {
            self.input.extend(record.as_ref().as_bytes());
            self.input.push(end);
        }
        self
    }

    /// Lets it ask for credentials at the terminal.
    pub fn prompting(self) -> Self {
        Self { may_prompt: true, ..self }
    }

    pub fn output(mut self) -> anyhow::Result<Output> {
        if !self.may_prompt {
            // Ctrl-C must not end the git that records what an interrupted command did.
            self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        }
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match retry_if_out_of_files(|| with_spawn_lock(|| self.command.spawn())) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && self.command.get_current_dir().is_some_and(Path::exists) =>
            {
                bail!(Problem::new("git is not installed").fix("install it, or put it on PATH"))
            }
            spawned => spawned.context("cannot start git")?,
        };
        let stdin = child.stdin.take().filter(|_| !self.input.is_empty());
        // Only the subcommand is logged, since the rest may hold a commit's message or a remote's URL.
        let is_subcommand =
            |word: &&OsStr| word.to_str().is_some_and(|word| !word.starts_with('-') && !word.contains('='));
        tracing::trace!(subcommand = ?self.command.get_args().find(is_subcommand), "git started");
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                scope.spawn(move || stdin.write_all(&self.input));
            }
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(self) -> anyhow::Result<Vec<u8>> {
        succeeded(self.output()?)
    }

    pub fn run(self) -> anyhow::Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> anyhow::Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// The command's output, or `None` if it exits with 1, which such commands use to mean "no".
    pub fn answer(self) -> anyhow::Result<Option<String>> {
        let output = self.output()?;
        if output.status.code() == Some(1) { Ok(None) } else { Ok(Some(trimmed(&succeeded(output)?))) }
    }

    /// What it printed under `-z`. A name that is not UTF-8 cannot be recorded, and is left out.
    pub fn records(self) -> anyhow::Result<Vec<String>> {
        let bytes = self.bytes()?;
        let records = bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty());
        Ok(records.filter_map(|record| Some(str::from_utf8(record).ok()?.to_owned())).collect())
    }
}

fn succeeded(output: Output) -> anyhow::Result<Vec<u8>> {
    if !output.status.success() {
        // 129 is git's exit code for an unknown option.
        if output.status.code() == Some(129)
            && let Some((major, minor)) = version().filter(|version| *version < OLDEST)
        {
            let (oldest_major, oldest_minor) = OLDEST;
            bail!(Problem::new(format!(
                "git {major}.{minor} is too old: install {oldest_major}.{oldest_minor} or later"
            )));
        }
        bail!("git failed: {}", trimmed(&output.stderr).trim_start_matches("fatal: "));
    }
    Ok(output.stdout)
}

fn version() -> Option<(u32, u32)> {
    let printed = trimmed(&Git::new(Path::new("/")).args(["version"]).output().ok()?.stdout);
    let mut numbers = printed.strip_prefix("git version ")?.split('.').map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

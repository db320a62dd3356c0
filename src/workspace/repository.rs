//! The git repository around a workspace, found without running git.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::fs::tree::{checkout_around, retry_if_out_of_files};

pub struct Repository {
    /// The top of the checkout or worktree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    /// Where the objects are. For a worktree, that is in the main checkout.
    pub common_dir: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = checkout_around(folder)?.to_owned();
        let dot_git = top.join(".git");
        let git_dir = if dot_git.is_file() { pointer(&dot_git, "gitdir:")? } else { dot_git.canonicalize().ok()? };
        let common_dir = pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        // These folders are mounted in the sandbox, so a `.git` file is trusted only if it points at a real git folder.
        [&git_dir, &common_dir].iter().all(|folder| folder.join("HEAD").is_file()).then_some(Self {
            top,
            git_dir,
            common_dir,
        })
    }

    /// Which of `files` git tracks, or all tracked files if `files` is empty. Empty if git fails.
    pub fn tracked(&self, files: &[PathBuf]) -> HashSet<PathBuf> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&self.top);
        // A command may have written this repository's settings, and a fetch would run programs that they name.
        git.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "--git-dir"]).arg(&self.git_dir);
        git.args(["ls-files", "-z", "--recurse-submodules", "--"])
            .args(files.iter().filter_map(|file| file.strip_prefix(&self.top).ok()));
        let listed =
            retry_if_out_of_files(|| git.stdin(Stdio::null()).output()).map(|output| output.stdout).unwrap_or_default();
        let names = listed.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| self.top.join(OsStr::from_bytes(name))).collect()
    }
}

/// The file that the user's own git settings name for what to ignore everywhere, or else git's default.
pub fn global_ignore_file(workspace: &Path) -> Option<PathBuf> {
    let mut git = Command::new("git");
    git.args(["config", "--global", "--includes", "--path", "-z", "--get", "core.excludesFile"]).current_dir(workspace);
    let printed = retry_if_out_of_files(|| git.stdin(Stdio::null()).output()).ok()?.stdout;
    if let Some(named) = printed.strip_suffix(&[0]) {
        return Some(workspace.join(OsStr::from_bytes(named)));
    }
    let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(folder.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("git/ignore"))
}

/// Follows a file that holds the path of a folder.
fn pointer(file: &Path, label: &str) -> Option<PathBuf> {
    let text = retry_if_out_of_files(|| std::fs::read_to_string(file)).ok()?;
    file.parent()?.join(text.strip_prefix(label)?.trim()).canonicalize().ok()
}

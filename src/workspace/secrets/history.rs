//! Asks git for the values that secret files once had.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::diffs;
use super::values::Secret;
use crate::policy::{has_secrets_among_settings, is_secret};
use crate::process;
use crate::workspace::repository::Repository;

/// Git gives the newest versions first, so a history that is too long loses only its oldest.
const MOST_TIME: Duration = Duration::from_secs(3);

/// No setting of the repository may start a program, or change the form of the output.
const AS_PLAIN_DIFFS: [&str; 8] = [
    "--patch",
    "--unified=20",
    "--no-ext-diff",
    "--no-textconv",
    "--text",
    "--no-color",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];
const STAGED: &[&str] = &["diff", "--cached"];
const COMMITTED: &[&str] = &["log", "--all", "--reflog", "--full-history", "-m", "--format=", "--no-show-signature"];

pub fn runs_git(command: &str) -> bool {
    command.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').any(|word| word == "git")
}

/// The secret files that a command names. They may exist only in git's history, as with `git show HEAD~9:.env`.
pub fn secret_files_named_in(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split(|c: char| c.is_whitespace() || "\"':;|&()<>".contains(c));
    // Git fails the whole command if one path is outside the repository.
    words.filter(|word| !word.contains("../") && (is_secret(word) || has_secrets_among_settings(word)))
}

/// The secrets in the staged and committed versions of `files`, each with its path from the top of the repository.
pub async fn secrets_of(repository: &Repository, files: &[PathBuf]) -> BTreeSet<(Secret, String)> {
    if files.is_empty() {
        return BTreeSet::new();
    }
    let (staged, committed) = tokio::join!(diffs_of(repository, STAGED, files), diffs_of(repository, COMMITTED, files));
    diffs::secrets_in([staged, committed].concat().as_bytes())
}

async fn diffs_of(repository: &Repository, question: &[&str], files: &[PathBuf]) -> String {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&repository.top);
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_OPTIONAL_LOCKS", "0");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "--literal-pathspecs", "--git-dir"]);
    git.arg(&repository.git_dir).args(question).args(AS_PLAIN_DIFFS).arg("--").args(files);
    let finished = process::run(git, &[], MOST_TIME, &CancellationToken::new()).await;
    finished.map(|finished| finished.stdout).unwrap_or_default()
}

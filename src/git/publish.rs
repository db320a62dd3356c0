//! Pushing a worktree's branch.

use std::path::Path;

use anyhow::{Context, bail};
use serde::Serialize;

use super::checkout::{Checkout, SNAPSHOT_TRAILER};
use super::repo::Repo;
use crate::types::problem::{Problem, suggest};

#[derive(Debug, Serialize)]
pub struct Published {
    /// Where to clone it from, without any credentials.
    pub url: String,
    pub branch: String,
    pub commit: String,
    /// Files that are changed in the worktree but not committed, and so were not pushed.
    pub uncommitted: Vec<String>,
}

/// Pushes the commits of the branch that is checked out in `named`, or in this worktree.
/// `remote` is a remote's name, a URL or a path.
pub fn publish(named: Option<&Path>, remote: Option<&str>) -> anyhow::Result<Published> {
    let path = named.unwrap_or(Path::new("."));
    let shown = path.display();
    let folder = path.canonicalize().map_err(|error| Problem::new(format!("cannot open {shown}: {error}")))?;
    let repo = Repo::discover(&folder)?.ok_or_else(|| {
        Problem::new(format!("{shown} is not in a git repository")).fix("name the folder of a worktree")
    })?;
    if named.is_none() && repo.git_dir == repo.common {
        let fix = format!(
            "name the worktree, as in `omni publish {}-NAME`; `omni publish .` pushes your own branch",
            repo.top.display()
        );
        bail!(Problem::new("this is your own checkout, and no worktree").fix(fix));
    }
    let (Some(branch), Some(commit)) = (repo.branch()?, repo.resolve("HEAD")?) else {
        bail!(Problem::new(format!("{shown} is not on a branch that has a commit")).fix("commit on a branch first"))
    };
    let snapshots = ["rev-list", "-1", &format!("--grep=^{SNAPSHOT_TRAILER}$"), &commit, "--not", "--remotes", "--"];
    if !repo.git(snapshots).text()?.is_empty() {
        let cause = format!("the branch {branch} starts from your uncommitted work, which omni never publishes");
        bail!(Problem::new(cause).fix("`omni merge` its run and commit the result, or run with `--worktree NAME`"));
    }
    let repo = Checkout::at(&folder)?.map_or(repo, |made_by_omni| made_by_omni.repo);
    let (remote, url) = destination(&repo, &branch, remote)?;
    let url = without_credentials(url);
    let push = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &remote];
    let pushed = repo.git(push).args([format!("{commit}:refs/heads/{branch}")]).prompting().run();
    pushed.with_context(|| format!("cannot push {branch} to {url}"))?;
    Ok(Published { url, branch, commit, uncommitted: repo.uncommitted()?.into_iter().collect() })
}

/// What to give `git push`, and its URL.
fn destination(repo: &Repo, branch: &str, named: Option<&str>) -> anyhow::Result<(String, String)> {
    let remotes = repo.git(["remote"]).text()?;
    let remotes: Vec<&str> = remotes.lines().collect();
    let mut chosen = named.map(str::to_owned);
    for key in [&format!("branch.{branch}.pushRemote"), "remote.pushDefault"] {
        if chosen.is_none() {
            chosen = repo.git(["config", "--get", key]).answer()?;
        }
    }
    let usual = if let [only] = remotes[..] { only } else { "origin" };
    let remote = chosen.unwrap_or_else(|| usual.to_owned());
    if remotes.contains(&remote.as_str()) {
        let url = repo.git(["remote", "get-url", "--push", "--", &remote]).text()?;
        let local = repo.top.join(&url).canonicalize().map(|path| path.display().to_string());
        return Ok((remote, local.unwrap_or(url)));
    }
    match Path::new(&remote).canonicalize().map(|path| path.display().to_string()) {
        Ok(path) if named.is_some() => Ok((path.clone(), path)),
        _ if remote.contains(':') => Ok((remote.clone(), remote)),
        _ if remotes.is_empty() => {
            bail!(Problem::new("the repository has no remote").fix("add one, or give `--remote` a URL"))
        }
        _ => bail!(Problem::new(format!("there is no remote `{remote}`")).fix(suggest(&remote, remotes))),
    }
}

fn without_credentials(text: String) -> String {
    let Ok(mut url) = url::Url::parse(&text) else { return text };
    // Over HTTP the user name is often a token, so it is removed too. Over SSH it is needed.
    let changed = url.set_password(None).is_ok() && (!url.scheme().starts_with("http") || url.set_username("").is_ok());
    if changed && text.contains('@') { url.into() } else { text }
}

//! `worktree_include`: ignored files that a worktree needs all the same.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Context;

use super::repo::{Repo, excluding, literally};
use crate::fs::stat::FileStat;
use crate::fs::tree::{REGULAR, Tree, retry_if_out_of_files};

/// As in `.gitignore`, a pattern with a slash in it starts at the workspace, and any other matches at any depth.
pub fn patterns(source: &Repo, written: &[String]) -> Vec<String> {
    let from_top = |pattern: &String| {
        if !pattern.trim_end_matches('/').contains('/') {
            return pattern.clone();
        }
        format!("/{}{}", literally(&source.prefix), pattern.trim_start_matches("./").trim_start_matches('/'))
    };
    written.iter().map(from_top).collect()
}

/// Copies the untracked files of `source` that match into the worktree at `top`. Says when the last was copied.
pub fn copy(source: &Repo, top: &Path, patterns: &[String]) -> anyhow::Result<Option<SystemTime>> {
    if patterns.is_empty() {
        return Ok(None);
    }
    // The last pattern that matches decides, so these negations keep omni's own state from being copied.
    let state = source.excluded.iter().filter(|pattern| !patterns.contains(pattern));
    let state: Vec<String> = state.map(|pattern| format!("!{pattern}/**")).collect();
    let list =
        source.git(["ls-files", "-z", "--others", "--ignored"]).args(excluding(patterns)).args(excluding(&state));
    let source = Tree::open(&source.top)?;
    let tree = Tree::open(top)?;
    let mut last = None;
    for path in list.records()?.iter().filter(|path| !path.ends_with('/')) {
        let from = source.root().join(path);
        let to = top.join(path);
        let copy = || {
            if from.is_symlink() {
                return source.read(path)?.map_or(Ok(()), |(target, mode)| tree.write(path, &target, mode));
            }
            // `Tree::write` makes the folders without following links. `fs::copy` then shares blocks where it can.
            tree.write(path, &[], REGULAR | 0o600)?;
            retry_if_out_of_files(|| std::fs::copy(&from, &to)).map(drop)
        };
        if to.symlink_metadata().is_err() {
            copy().with_context(|| format!("cannot copy {path}, which worktree_include names"))?;
            last = Some(to);
        }
    }
    Ok(last.and_then(|last| FileStat::at(&last)?.changed_at()))
}

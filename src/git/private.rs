//! The private worktrees in a family's folder, which omni removes when they are no longer needed.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::checkout::Checkout;
use crate::types::finish::Receipt;

pub(super) fn private_worktrees(family_dir: &Path) -> PathBuf {
    family_dir.join("worktrees")
}

/// Removes a private worktree whose receipt has been merged, or is empty. If it has to stay, says why.
pub fn tidy(family_dir: &Path, receipt: &Receipt) -> Option<String> {
    if !receipt.path.starts_with(private_worktrees(family_dir)) || !receipt.path.exists() {
        return None;
    }
    let found = Checkout::at(&receipt.path).and_then(|found| found.context("git no longer knows it"));
    let error = found.and_then(|checkout| checkout.remove(&receipt.changes)).err()?;
    Some(format!("kept the worktree {}: {error:#}", receipt.path.display()))
}

/// Whether any private worktree of a family still holds work that the `merged` receipts do not cover.
pub fn holds_work(family_dir: &Path, merged: &[Receipt]) -> bool {
    let is_spent = |checkout: &Checkout| {
        let receipt = merged.iter().find(|receipt| receipt.path == checkout.workspace());
        receipt.is_some_and(|receipt| checkout.unmerged(&receipt.changes).is_ok_and(|left| left.is_empty()))
    };
    let mut folders = private_worktrees(family_dir).read_dir().into_iter().flatten().flatten();
    folders.any(|folder| matches!(Checkout::at(&folder.path()), Ok(Some(checkout)) if !is_spent(&checkout)))
}

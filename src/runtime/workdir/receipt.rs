//! Tells a run's own work in its worktree from whatever else has changed there.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::changes::{self, TreeId, alike};
use crate::fs::tree::{Tree, checkout_around};
use crate::git::Checkout;
use crate::types::change::{Blobs, FileChange, Version};
use crate::types::event::Event;

/// What the journal says was done in one worktree.
#[derive(Clone, Default)]
pub struct Recorded {
    /// Oldest first.
    pub changes: Vec<FileChange>,
    /// Files changed by something other than a sandboxed command. They count as work even if git ignores them, whereas
    /// an ignored file that only sandboxed commands wrote is build output.
    deliberate: HashSet<String>,
}

#[derive(Default)]
pub struct Work {
    /// Each file once.
    pub changes: Vec<FileChange>,
    /// Files that someone else has changed, perhaps as well as the run.
    pub foreign: BTreeSet<String>,
    /// The `foreign` files in which the other edit cannot be separated from the run's, and so is part of `changes`.
    pub mixed: Vec<String>,
}

impl Recorded {
    pub fn add(&mut self, event: &Event, tree: TreeId) {
        let is_deliberate = matches!(event, Event::FilesChanged { in_sandbox: false, .. });
        for change in changes::changes_in(event, tree).iter().filter(|change| changes::in_tree(change)) {
            self.changes.push(change.clone());
            self.deliberate.extend(is_deliberate.then(|| change.path.clone()));
        }
    }

    /// How the worktree differs from when the run entered it, whoever changed it.
    fn on_disk(&self, checkout: &Checkout, seed: &[FileChange], blobs: &dyn Blobs) -> Result<Vec<FileChange>> {
        let root = checkout.workspace();
        let is_in_other_repository = |path: &str| checkout_around(&root.join(path)) != checkout_around(&root);
        let is_work =
            |change: &&FileChange| self.deliberate.contains(&change.path) || is_in_other_repository(&change.path);
        checkout.measure(seed, &Vec::from_iter(self.changes.iter().filter(is_work).cloned()), blobs)
    }

    /// The changes that the record lacks.
    pub fn missing(&self, checkout: &Checkout, seed: &[FileChange], blobs: &dyn Blobs) -> Result<Vec<FileChange>> {
        let latest: HashMap<&str, _> = self.changes.iter().map(|change| (&*change.path, change.after)).collect();
        let since_record = |it: FileChange| FileChange { before: *latest.get(&*it.path).unwrap_or(&it.before), ..it };
        let found = self.on_disk(checkout, seed, blobs)?.into_iter().map(since_record);
        Ok(found.filter(|change| !alike(change.before, change.after)).collect())
    }

    pub fn work(&self, checkout: &Checkout, seed: &[FileChange], blobs: &dyn Blobs) -> Result<Work> {
        let net = changes::net(&self.changes);
        let stretches: HashMap<&str, &[FileChange]> = changes::by_file(&net).collect();
        let tree = Tree::open(&checkout.workspace())?;
        let by_identity: HashMap<String, &str> = stretches.keys().map(|path| (tree.identity(path), *path)).collect();

        let mut work = Work::default();
        for found in self.on_disk(checkout, seed, blobs)? {
            // git may have a path in a different case from the record.
            let own =
                stretches.get(&*found.path).or_else(|| stretches.get(by_identity.get(&tree.identity(&found.path))?));
            match own.copied().unwrap_or_default() {
                [only] if alike(only.after, found.after) && is_same_text(only.before, found.before, blobs)? => {
                    work.changes.push(found);
                }
                own => {
                    // If the edits cannot be separated, the run's change includes the other person's.
                    let parted = changes::without_others_edits(own, blobs)?;
                    work.mixed.extend((parted.is_none() && !own.is_empty()).then(|| found.path.clone()));
                    work.changes.extend(parted.or(changes::overall(own).pop()));
                    work.foreign.insert(found.path);
                }
            }
        }
        work.changes.retain(|change| !alike(change.before, change.after));
        Ok(work)
    }
}

/// git may check a file out with other line ends than an earlier run left it with.
fn is_same_text(a: Option<Version>, b: Option<Version>, blobs: &dyn Blobs) -> Result<bool> {
    let Some((a, b)) = a.zip(b).filter(|(a, b)| a.contents != b.contents) else { return Ok(alike(a, b)) };
    let text = |version: Version| blobs.get(version.contents).map(|bytes| bytes.into_iter().filter(|&it| it != b'\r'));
    Ok(text(a)?.eq(text(b)?))
}

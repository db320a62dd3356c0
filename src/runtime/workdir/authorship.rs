//! Tells the files that agents have made from those that hold a person's work.

use std::collections::HashSet;

use anyhow::Result;

use crate::changes::{self, TreeId};
use crate::runtime::family::Family;
use crate::types::change::{Durability, FileChange, Version};
use crate::types::event::Event;
use crate::types::id::RunId;

/// Whether an agent created the file at `path`, in this family or an earlier one, and only agents have changed it.
pub fn is_agents_file(family: &Family, tree: TreeId, path: &str, mut version: Version) -> Result<bool> {
    family.log().wait(Durability::Committed)?;
    let mut visited = HashSet::new();
    'back: loop {
        // A worktree begins with the workspace's files.
        let earlier = family.journal.families_with(version.contents, &family.workspace)?;
        for (maker, tree) in [(family.id, tree)].into_iter().chain(earlier.into_iter().map(|maker| (maker, None))) {
            let Some(last) = last_change(family, maker, tree, path)? else { continue };
            if changes::alike(last.after, Some(version)) && visited.insert((maker, tree)) {
                let Some(before) = last.before else { return Ok(true) };
                version = before;
                continue 'back;
            }
        }
        return Ok(false);
    }
}

/// What the family `maker` did to a file since anyone else last changed it.
fn last_change(family: &Family, maker: RunId, tree: TreeId, path: &str) -> Result<Option<FileChange>> {
    let entries = family.journal.change_entries(maker)?;
    let by_agents = entries.iter().filter(|entry| !matches!(entry.event, Event::ChangesAccepted { .. }));
    let changes = by_agents.flat_map(|entry| changes::changes_in(&entry.event, tree));
    Ok(changes::net(changes.filter(|change| change.path == path)).pop())
}

//! The files under `/omni/results/` and `/omni/out/`. The journal has their contents, so lost ones are made again.

use std::io;
use std::sync::Arc;

use anyhow::Result;

use super::WorkDir;
use crate::changes::{self, Maker};
use crate::journal::Journal;
use crate::runtime::family::{Family, Run};
use crate::types::change::{FileChange, REPORTS};
use crate::types::event::{Cause, Event};
use crate::types::id::RunId;
use crate::types::job::Start;
use crate::workspace::{Workspace, make_root};

/// Keeps a text where agents can read it, and gives its path.
pub fn store_result(run: &Run, workspace: &Workspace, name: String, text: &str) -> io::Result<String> {
    let path = workspace.write_result(&name, text.as_bytes())?;
    run.record(Event::ResultStored { name, contents: run.blobs().put(text.into()) });
    Ok(path)
}

/// Writes the results and reports of the family, and of the chat that it continues, if they are missing. That happens
/// when only the database was copied to another machine.
pub fn restore_results(family: &Family, root: &Arc<Run>, home: &Arc<WorkDir>) -> Result<()> {
    let Family { journal, .. } = family;
    let workspace = &home.workspace;
    let has_lost_reports = !workspace.out.root().exists();
    let mut reports = Vec::new();
    for id in families_of_chat(journal, &root.start)? {
        for (name, contents) in journal.stored_results(id)? {
            if !workspace.results.root().join(&name).exists() {
                workspace.write_result(&name, &journal.blob(id, contents)?)?;
            }
        }
        if has_lost_reports {
            let entries = journal.change_entries(id)?;
            let made = entries.iter().flat_map(|entry| changes_to_reports(&entry.event));
            let made = Vec::from_iter(made.cloned());
            journal.copy_contents(id, &made, family.log())?;
            reports.extend(made);
        }
    }
    let wanted = changes::overall(&reports).into_iter().filter(|change| change.after.is_some() && !change.is_folder());
    let wanted = Vec::from_iter(wanted.map(|change| FileChange { before: None, ..change }));
    if !wanted.is_empty() {
        make_root(&workspace.out)?;
        changes::apply(workspace.tree(), &wanted, &home.log(root, Maker::Other(Cause::Restore)))?;
    }
    Ok(())
}

/// Reports are shared, so their changes count in whichever tree they were recorded.
fn changes_to_reports(event: &Event) -> impl Iterator<Item = &FileChange> {
    let changes = match event {
        Event::FilesChanged { changes, .. } | Event::Undone { changes, .. } | Event::Redone { changes, .. } => {
            changes.as_slice()
        }
        _ => &[],
    };
    changes.iter().filter(|change| change.path.starts_with(REPORTS))
}

/// Oldest first, ending with the family of `last`.
fn families_of_chat(journal: &Journal, last: &Start) -> Result<Vec<RunId>> {
    let mut families = vec![last.family];
    let mut earlier = last.request.options.continues;
    while let Some(start) = earlier.map(|run| journal.start_of(run)).transpose()?.flatten() {
        families.extend((!families.contains(&start.family)).then_some(start.family));
        earlier = start.request.options.continues;
    }
    families.reverse();
    Ok(families)
}

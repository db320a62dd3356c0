//! Measures what a run did, from its events, so that the figures hold for a run of any age and after any undo.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::journal::Journal;
use crate::runtime::family::recorded_team;
use crate::types::builtin::{self, EXECUTE};
use crate::types::id::{Digest, RunId};
use crate::types::message::wire_name;
use crate::view::changed;

/// Counts the files that `run` leaves changed. `subtree` holds the ids of `run` and its descendants.
pub fn files_changed(journal: &Journal, family: RunId, run: RunId, subtree: &HashSet<RunId>) -> Result<usize> {
    let mut lineage = vec![run];
    let mut top = run;
    while let Some(parent) = journal.start_of(top)?.and_then(|start| start.parent) {
        lineage.push(parent);
        top = parent;
    }
    Ok(changed::files_changed(&journal.file_entries(family)?, &lineage, subtree))
}

/// Counts the calls of `execute`, and of declared tools that have a command, started by the runs in `subtree`.
pub fn commands_run(journal: &Journal, family: RunId, subtree: &HashSet<RunId>) -> Result<usize> {
    let mut commands = 0;
    let mut others: HashMap<RunId, Vec<String>> = HashMap::new();
    journal.started_calls(family, |run, tool| match tool {
        _ if !subtree.contains(&run) => {}
        EXECUTE => commands += 1,
        _ if builtin::is_reserved(tool) => {}
        _ => others.entry(run).or_default().push(tool.to_owned()),
    })?;

    let mut declared: HashMap<Digest, HashSet<String>> = HashMap::new();
    for (run, tools) in others {
        let Some(start) = journal.start_of(run)? else { continue };
        let with_command = match declared.entry(start.team) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => {
                let tools = recorded_team(journal, run)?.tools.into_iter();
                entry.insert(tools.filter(|(_, it)| !it.command.is_empty()).map(|(name, _)| wire_name(&name)).collect())
            }
        };
        commands += tools.iter().filter(|tool| with_command.contains(*tool)).count();
    }
    Ok(commands)
}

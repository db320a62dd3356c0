//! Reads a run's report or trace from the journal.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::measure;
use crate::git::MergedByHand;
use crate::journal::Journal;
use crate::runtime::jobs::map;
use crate::types::id::RunId;
use crate::types::job::Job;
use crate::view::coverage::{Coverage, LedgerRow};
use crate::view::status::Report;
use crate::view::trace::{self, Trace};

/// How much a report says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Like `Brief`, but without the counts of files and commands, which require reading the runs' events.
    Listing,
    /// Without a map's ledger, which grows with its items.
    Brief,
    Whole,
}

pub fn report(journal: &Journal, run: RunId, detail: Detail) -> Result<Report> {
    let id = journal.family_of(run)?;
    let mut items = None;
    let mut ends_of_items = HashMap::new();
    let family = journal.family_state(id, |state| {
        match &state.start.request.job {
            Job::Map(job) if state.id == run && detail == Detail::Whole => items = Some(job.items),
            // Of an item, only its end is kept.
            _ if items.is_some() && state.start.parent == Some(run) => {
                _ = ends_of_items.insert(state.id, state.finish.clone())
            }
            _ => {}
        }
        state.id == run || state.unmerged_work().is_some()
    })?;
    let mut report = Report::of(&family, run).with_context(|| format!("there is no run {run}"))?;
    if detail != Detail::Listing {
        let runs = family.ids_in_subtree(run);
        report.files_changed = measure::files_changed(journal, id, run, &runs)?;
        if report.usage.tool_calls > 0 {
            report.commands_run = measure::commands_run(journal, id, &runs)?;
        }
    }
    let workspace = journal.workspace_of(id)?;
    let mut by_hand = MergedByHand::within(&workspace);
    report.unmerged.retain(|work| !by_hand.has(&work.base, work.commit.as_deref()));
    report.workspace = workspace.to_string_lossy().into_owned();
    if let Some(items) = items {
        let items = journal.blob(id, items)?;
        let row = |(index, item)| {
            let id = run.child(&map::key(index));
            let end = ends_of_items.remove(&id);
            Ok(LedgerRow::new(index, item?, end.is_some().then_some(id), end.flatten().as_deref()))
        };
        report.map = Some(Coverage::of(map::decode_items(&items).enumerate().map(row).collect::<Result<_>>()?));
    }
    Ok(report)
}

/// The whole family of `run`.
pub fn trace(journal: &Journal, run: RunId) -> Result<Trace> {
    let id = journal.family_of(run)?;
    let (family, entries) = journal.whole_family(id)?;
    let mut trace = trace::json(&family, &entries);
    if matches!(family.root().state.start.request.job, Job::Map(_)) {
        trace.map = report(journal, id, Detail::Whole)?.map;
    }
    Ok(trace)
}

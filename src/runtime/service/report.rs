//! Reads where a run stands from the journal.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::measure;
use crate::git::MergedByHand;
use crate::journal::Journal;
use crate::runtime::agent::context;
use crate::runtime::jobs::map;
use crate::types::event::now;
use crate::types::id::RunId;
use crate::types::job::{Job, Role};
use crate::types::problem::Problem;
use crate::view::coverage::{Coverage, LedgerRow};
use crate::view::messages::{self, Message};
use crate::view::status::{Report, Tally};
use crate::view::trace::{self, Trace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// As `Brief`, and without counting files and commands, which takes reading the runs' events.
    Listing,
    /// Without a map's ledger, which grows with its items.
    Brief,
    Whole,
}

pub fn report(journal: &Journal, run: RunId, detail: Detail) -> Result<Report> {
    let family = journal.family_of(run)?;
    // Asked first: a driver that stops in between has by then recorded why.
    let driven = journal.is_driven(family)?;
    let mut tally = Tally::new(run);
    let mut map = None;
    let mut children = HashMap::new();
    journal.outline(family, |state| {
        tally.add(&state);
        match &state.start.request.job {
            Job::Map(job) if state.id == run && detail == Detail::Whole => map = Some(job.items),
            _ if map.is_some() && state.start.parent == Some(run) => _ = children.insert(state.id, state.finish),
            _ => {}
        }
    })?;
    let mut report = tally.finish(driven).with_context(|| format!("there is no run {run}"))?;
    if detail != Detail::Listing {
        report.files_changed = measure::files_changed(journal, family, run, tally.runs())?;
        if report.usage.tool_calls > 0 {
            report.commands_run = measure::commands_run(journal, family, tally.runs())?;
        }
    }
    if driven && journal.finish_of(run)?.is_none() {
        report.duration_ms = now().saturating_sub(report.started_at_ms);
    }
    let workspace = journal.workspace_of(family)?;
    let mut by_hand = MergedByHand::within(&workspace);
    report.unmerged.retain(|work| !by_hand.has(&work.base, work.commit.as_deref()));
    report.workspace = workspace.to_string_lossy().into_owned();
    if let Some(items) = map {
        let items = journal.blob(family, items)?;
        let row = |(index, item)| {
            let id = run.child(&map::key(index));
            let child = children.remove(&id);
            Ok(LedgerRow::new(index, item?, child.is_some().then_some(id), child.flatten().as_deref()))
        };
        report.map = Some(Coverage::of(map::items(&items).enumerate().map(row).collect::<Result<_>>()?));
    }
    Ok(report)
}

/// The whole family of `run`.
pub fn trace(journal: &Journal, run: RunId) -> Result<Trace> {
    let family = journal.family_of(run)?;
    let driven = journal.is_driven(family)?;
    let mut trace = trace::json(&journal.family_entries(family)?, driven.then(now));
    if journal.start_of(family)?.is_some_and(|start| matches!(start.request.job, Job::Map(_))) {
        trace.map = report(journal, family, Detail::Whole)?.map;
    }
    Ok(trace)
}

/// A run's conversation, from the first run of its chat.
pub fn messages(journal: &Journal, run: RunId) -> Result<Vec<Message>> {
    Ok(context::chat(journal, Some(run))?.iter().flat_map(messages::of).collect())
}

/// The run that a new message in `run`'s chat would follow, and its agent.
pub fn chat_to_continue(journal: &Journal, run: RunId) -> Result<(RunId, Role)> {
    let last = journal.state(journal.latest_in_chat(run)?)?.with_context(|| format!("there is no run {run}"))?;
    let id = last.id.short();
    let root = last.start.family.short();
    let Job::Agent { role, .. } = &last.start.request.job else {
        let problem = Problem::new(format!("run {id} is a {}, and has no conversation", last.start.name));
        return Err(problem
            .fix(format!("name one of its agents' runs with --chat; `omni trace {id}` lists them"))
            .into());
    };
    if last.finish.is_none() {
        let fix =
            format!("finish it with `omni resume {root}`, add to it with `omni steer {id}`, or `omni cancel {id}`");
        return Err(Problem::new(format!("the chat's last run, {id}, has not ended")).fix(fix).into());
    }
    Ok((last.id, role.clone()))
}

//! `omni wait`: follows runs that other processes drive.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::drive::conclude;
use super::exit::Exit;
use super::find::{find_run, open_journal};
use super::flags::{Output, duration};
use super::signals::Signals;
use crate::journal::{Journal, Poll};
use crate::runtime::{Frontend, Update};
use crate::types::event::Event;
use crate::types::finish::{End, Finish};
use crate::types::id::RunId;
use crate::types::job::Job;
use crate::types::usage::Usage;
use crate::ui;

const ENTRIES_AT_ONCE: u32 = 2000;

/// Follow runs for as long as a process drives them, and print their results
#[derive(Args)]
#[command(after_help = "Example:\n  omni wait $(omni run --detach \"update the changelog\")")]
pub struct Wait {
    /// Runs' ids, any unique prefixes of them, or `last`
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// The workspace that `last` refers to
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Stop waiting after this long, and exit 5; the runs go on
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

impl Wait {
    pub async fn run(self) -> Result<Exit> {
        let journal = open_journal()?;
        let runs = self.ids.iter().map(|id| find_run(&journal, id, self.dir.as_deref())).collect::<Result<Vec<_>>>()?;
        let (reports, exit) = wait(&journal, &runs, self.output, self.timeout).await?;
        if self.output.is_json() {
            ui::json(&reports);
        }
        Ok(exit)
    }
}

/// The exit code is that of the first run that did not succeed.
pub async fn wait(
    journal: &Journal,
    runs: &[RunId],
    output: Output,
    timeout: Option<Duration>,
) -> Result<(Vec<crate::view::status::Report>, Exit)> {
    let mut signals = Signals::listen()?;
    let mut gave_up = None;
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout.unwrap_or(Duration::MAX)));
    let mut reports = Vec::new();
    for &run in runs {
        if gave_up.is_none() {
            let ui = output.ui();
            let followed = tokio::select! {
                biased;
                followed = follow(journal, run, &*ui) => followed.map(|()| None),
                () = &mut deadline => Ok(Some(Exit::TimedOut)),
                () = signals.next() => Ok(Some(Exit::Interrupted)),
            };
            ui.close();
            gave_up = followed?;
        }
        reports.push(conclude(journal, run, output, false)?);
    }
    let exit = gave_up.or_else(|| reports.iter().map(Exit::of).find(|exit| *exit != Exit::Success));
    Ok((reports, exit.unwrap_or(Exit::Success)))
}

async fn follow(journal: &Journal, run: RunId, frontend: &dyn Frontend) -> Result<()> {
    crate::cli::inside::wait_as_program(journal, run).await?;
    let family = journal.family_of(run)?;
    let goes_on = || anyhow::Ok(journal.is_driven(family)? && (run == family || journal.finish_of(run)?.is_none()));
    if !goes_on()? {
        return Ok(());
    }
    let mut spent = Usage::default();
    let mut unfinished = Vec::new();
    let mut map = MapWatch::default();
    let mut position = journal.outline(family, |state| {
        spent += state.usage;
        map.started(state.id, state.start.parent, &state.start.request.job);
        match &state.finish {
            Some(finish) => map.ended(state.id, finish),
            None => unfinished.push(state),
        }
    })?;
    frontend.update(Update::Spent(spent));
    unfinished.iter().for_each(|state| frontend.update(Update::Attached(state)));
    let mut poll = Poll::default();
    loop {
        let last_look = !goes_on()?;
        let entries = journal.entries_after(family, position, ENTRIES_AT_ONCE)?;
        for (at, entry) in &entries {
            position = *at;
            frontend.update(Update::Recorded(entry));
            match &entry.event {
                Event::Started(start) => map.started(entry.run, start.parent, &start.request.job),
                Event::Finished(finish) => map.ended(entry.run, finish),
                _ => {}
            }
        }
        if let Some((run, total)) = map.root {
            frontend.update(Update::MapProgress { run, total, done: map.done, failed: map.failed });
        }
        match entries.len() < ENTRIES_AT_ONCE as usize {
            true if last_look => return Ok(()),
            true => poll.pause().await,
            false => tokio::task::yield_now().await,
        }
    }
}

/// Counts a map's items from their events, since its own progress is not recorded.
#[derive(Default)]
struct MapWatch {
    root: Option<(RunId, usize)>,
    working: std::collections::HashSet<RunId>,
    done: usize,
    failed: usize,
}

impl MapWatch {
    fn started(&mut self, run: RunId, parent: Option<RunId>, job: &Job) {
        match (job, self.root) {
            (Job::Map(map), _) if parent.is_none() => self.root = Some((run, map.count)),
            (_, Some((root, _))) if parent == Some(root) => _ = self.working.insert(run),
            _ => {}
        }
    }

    fn ended(&mut self, run: RunId, finish: &Finish) {
        if self.working.remove(&run) {
            *if matches!(finish.end, End::Succeeded { .. }) { &mut self.done } else { &mut self.failed } += 1;
        }
    }
}

//! Follows a family that another process drives.

use std::collections::HashSet;

use anyhow::Result;

use crate::journal::{Journal, Poll};
use crate::runtime::family::{Frontend, Update};
use crate::types::event::Event;
use crate::types::finish::{End, Finish};
use crate::types::id::RunId;
use crate::types::job::Job;

const ENTRIES_AT_ONCE: u32 = 2000;

pub async fn watch(journal: &Journal, run: RunId, frontend: &dyn Frontend) -> Result<()> {
    let family = journal.family_of(run)?;
    let goes_on = || anyhow::Ok(journal.is_driven(family)? && (run == family || journal.finish_of(run)?.is_none()));
    if !goes_on()? {
        return Ok(());
    }
    let mut map = MapWatch::default();
    let (stored, mut position) = journal.family_state_and_position(family, |state| {
        map.started(state.id, state.start.parent, &state.start.request.job);
        state.finish.iter().for_each(|finish| map.ended(state.id, finish));
        false
    })?;
    frontend.update(Update::Spent(stored.root().totals.usage));
    stored.unfinished().for_each(|state| frontend.update(Update::Attached(state)));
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
    working: HashSet<RunId>,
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

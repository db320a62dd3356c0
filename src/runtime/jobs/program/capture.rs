//! `capture()`: a fresh start of a script goes on in the family of its last, where only captured calls match.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::config::Team;
use crate::journal::Journal;
use crate::runtime::service::Launch;
use crate::types::event::{Event, Outdated};
use crate::types::finish::End;
use crate::types::id::{Digest, RunId};
use crate::types::job::Job;

/// How far back a script's last run is looked for.
const RUNS_SEARCHED: u32 = 1000;

/// What a program's own events say about its starts.
#[derive(Default)]
pub struct Launches {
    /// Counts from 0.
    pub latest: u32,
    /// The team of the latest, unless that is the first.
    pub team: Option<Digest>,
    pub captured: bool,
    /// By call.
    pub outdated: HashMap<RunId, Vec<Outdated>>,
}

impl Launches {
    pub fn read(journal: &Journal, program: RunId) -> Result<Self> {
        let mut launches = Self::default();
        for entry in journal.entries(program)? {
            match entry.event {
                Event::Captured => launches.captured = true,
                Event::Relaunched { team } => {
                    launches.latest = launches.latest + 1;
                    launches.team = Some(team);
                }
                Event::Outdated(it) => launches.outdated.entry(it.call).or_default().push(it),
                _ => {}
            }
        }
        Ok(launches)
    }
}

/// The last run of this script with these arguments and this input, if it captured calls and did not finish.
pub fn captured_run(journal: &Journal, workspace: &Path, job: &Job) -> Result<Option<RunId>> {
    let wanted = serde_json::to_value(job)?;
    for id in journal.families(Some(workspace), RUNS_SEARCHED)? {
        let Some(start) = journal.start_of(id)? else { continue };
        if serde_json::to_value(&start.request.job)? == wanted {
            let is_open = journal.finish_of(id)?.is_none_or(|finish| matches!(finish.end, End::Failed(_)));
            return Ok((is_open && !journal.is_driven(id)? && Launches::read(journal, id)?.captured).then_some(id));
        }
    }
    Ok(None)
}

/// Makes a resume a fresh start: calls that are not captured are new, and every new call uses `team`.
pub fn relaunch(resumed: &Launch, team: Team) -> Result<()> {
    let family = resumed.family();
    family.run(family.id)?.record(Event::Relaunched { team: family.record_team(team)?.digest });
    Ok(())
}

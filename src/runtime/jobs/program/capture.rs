//! Supports `capture()`: starting a script again continues its last family, and reuses only the captured calls.

use std::path::Path;

use anyhow::Result;

use crate::journal::Journal;
use crate::types::finish::End;
use crate::types::id::RunId;
use crate::types::job::Job;

/// How many recent families are searched for the script's last run.
const RUNS_SEARCHED: u32 = 1000;

/// The last run of this script with these arguments and this input, if it captured calls and did not finish.
pub fn captured_run(journal: &Journal, workspace: &Path, job: &Job) -> Result<Option<RunId>> {
    let wanted = serde_json::to_value(job)?;
    for id in journal.families(Some(workspace), RUNS_SEARCHED)? {
        let Some(start) = journal.start_of(id)? else { continue };
        if serde_json::to_value(&start.request.job)? == wanted {
            let is_open = journal.finish_of(id)?.is_none_or(|finish| matches!(finish.end, End::Failed(_)));
            return Ok((is_open
                && !journal.is_driven(id)?
                && journal.state(id)?.is_some_and(|state| state.launches.has_captured))
            .then_some(id));
        }
    }
    Ok(None)
}

//! Tells whether a worker has written its output file.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::tool::ToolContext;
use crate::changes;
use crate::runtime::execution::RunContext;
use crate::state::Call;
use crate::types::change::FileChange;
use crate::types::event::Event;
use crate::types::id::CallId;

/// Records `OutputWritten` if the output file was modified during this call, which is not a file tool's. The
/// modification time must be checked right away, since a checkout or a copy of the workspace changes it later.
pub fn note_if_written(context: &ToolContext<'_>, call: CallId) {
    let Some((_, file)) = output_file(context) else { return };
    // File times come from a coarser clock than the journal's.
    let Ok(modified) = file.modified().map(|time| time + Duration::from_millis(10)) else { return };
    context.caller.run.record_if(|state| {
        let started = SystemTime::UNIX_EPOCH + Duration::from_millis(state.call(call)?.started_at?);
        (modified >= started && !state.has_written_output).then_some(Event::OutputWritten)
    });
}

/// Whether the output file is there, and the journal says that this worker wrote it.
pub fn has_written_output(context: &ToolContext<'_>) -> Result<bool> {
    let RunContext { family, run, workdir, .. } = context.caller;
    let Some((path, _)) = output_file(context) else { return Ok(false) };
    let workspace = context.workspace();
    let is_output = |change: &FileChange| workspace.identity(&change.path) == workspace.identity(&path);
    let wrote_it = |call: &Call| call.changed && call.intended.iter().any(is_output);
    let state = run.state();
    if state.has_written_output || state.all_steps().flat_map(|step| &step.calls).any(wrote_it) {
        return Ok(true);
    }
    drop(state);
    // A command may have written the file just before omni was stopped.
    let entries = family.journal.entries(run.id)?;
    Ok(entries.iter().flat_map(|entry| changes::changes_in(&entry.event, workdir.tree)).any(is_output))
}

/// The output file's normalised path and its metadata. `None` if it is missing, or the agent is not a worker.
fn output_file(context: &ToolContext<'_>) -> Option<(String, std::fs::Metadata)> {
    let path = context.workspace().output_path(context.output_path?).ok()?;
    let file = context.workspace().host_path(&path).metadata().ok().filter(|file| file.is_file())?;
    Some((path, file))
}

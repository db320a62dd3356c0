//! The times at which no process drove a family. A pause may last for hours, so timelines leave them out.

use schemars::JsonSchema;
use serde::Serialize;

use crate::types::event::{Entry, Event, Millis};

/// From a family's last work to its resume, or its cancellation.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Stop {
    pub from_ms: Millis,
    pub to_ms: Millis,
}

/// Finds the periods when the family was not driven, oldest first. With `is_stopped`, the last one extends to the
/// latest entry.
pub fn stops(entries: &[Entry], is_stopped: bool) -> Vec<Stop> {
    let mut stops = Vec::new();
    let mut worked_at = None;
    let mut cancelled_at = None;
    for &Entry { at, ref event, .. } in entries {
        match event {
            Event::Driven { .. } => {
                stops.extend(worked_at.replace(at).map(|from_ms| Stop { from_ms, to_ms: at }));
                cancelled_at = None;
            }
            Event::FoundStopped => cancelled_at = Some(at),
            Event::Finished(_) if cancelled_at.is_some() => cancelled_at = Some(at),
            _ if is_work(event) && cancelled_at.is_none() => worked_at = worked_at.and(Some(at)),
            _ => {}
        }
    }
    let end = if is_stopped { entries.last().map(|last| last.at) } else { cancelled_at };
    stops.extend(worked_at.zip(end).map(|(from_ms, to_ms)| Stop { from_ms, to_ms }));
    stops.retain(|stop| stop.from_ms < stop.to_ms);
    stops
}

/// Whether the event shows that a process was driving the family. A decision, a message or an undo does not.
fn is_work(event: &Event) -> bool {
    matches!(
        event,
        Event::Started(_)
            | Event::ModelRequested { .. }
            | Event::ModelReplied { .. }
            | Event::ModelFailed { .. }
            | Event::ApprovalRequested(_)
            | Event::CallStarted { .. }
            | Event::CallFinished { .. }
            | Event::Verified(_)
            | Event::Paused(_)
            | Event::Finished(_)
    )
}

//! The times at which no process drove a family. A pause may last for hours, so timelines leave them out.

use schemars::JsonSchema;
use serde::Serialize;

use crate::event::{Entry, Event, Millis};

/// From a family's last work to its resume.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Stop {
    pub from_ms: Millis,
    pub to_ms: Millis,
}

/// Oldest first. With `is_stopped`, the last reaches to the latest thing that a person did.
pub fn stops(entries: &[Entry], is_stopped: bool) -> Vec<Stop> {
    let (mut stops, mut worked_at) = (Vec::new(), None);
    for Entry { at, event, .. } in entries {
        if let Event::Driven { .. } = event {
            stops.extend(worked_at.replace(*at).map(|from_ms| Stop { from_ms, to_ms: *at }));
        } else if is_work(event) {
            worked_at = worked_at.and(Some(*at));
        }
    }
    let open = worked_at.zip(entries.last()).filter(|_| is_stopped);
    stops.extend(open.map(|(from_ms, last)| Stop { from_ms, to_ms: last.at }));
    stops.retain(|stop| stop.from_ms < stop.to_ms);
    stops
}

/// Unlike a decision, a message or an undo, these happen only while a family is driven.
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

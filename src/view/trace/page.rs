//! The trace as one HTML file that needs no network.

use super::events::Kind;
use super::json::Trace;

/// The page holds the trace as JSON. Its script puts every value into the document as text, never as markup.
pub fn page(mut trace: Trace) -> serde_json::Result<String> {
    for run in &mut trace.family {
        run.events.retain(|event| adds_to_steps(&event.kind));
    }
    // In JSON a `<` can only be inside a string. Without one, nothing can close the script element.
    let data = serde_json::to_string(&trace)?.replace('<', "\\u003c");
    Ok(format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = include_str!("page/page.js"),
        data = data
    ))
}

/// Whether an event tells something that the page cannot read from a run and its steps.
fn adds_to_steps(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Message { .. }
            | Kind::ModelError { .. }
            | Kind::Compaction { .. }
            | Kind::Verify { .. }
            | Kind::Merge
            | Kind::Undo { .. }
            | Kind::Redo { .. }
            | Kind::Discard
            | Kind::Reinstate
            | Kind::Retry { .. }
            | Kind::Pause { .. }
            | Kind::Resume
            | Kind::Warning { .. }
    )
}

//! What the two tools that start children have in common.

use serde::Deserialize;
use serde_json::Value;

use crate::runtime::gate::child_key;
use crate::state::Step;
use crate::types::builtin::{SPAWN, starts_children};
use crate::types::finish::{End, TerminationReason};
use crate::types::id::{CallId, RunId};

pub const MOST_WORKERS: usize = 15;

/// The ids that the children of one of `parent`'s steps can have, in the order of their starts. Not all need exist.
pub fn children_of(parent: RunId, step: &Step) -> impl Iterator<Item = RunId> {
    let calls = step.reply.calls().enumerate().filter(|(_, call)| starts_children(&call.name));
    calls.flat_map(move |(index, call)| {
        let parts = if call.name == SPAWN { MOST_WORKERS } else { 1 };
        (0..parts).map(move |part| parent.child(&child_key(CallId { step: step.number, index }, part)))
    })
}

/// What a parent is told of a child that gave no answer.
pub fn error_of(name: &str, end: &End) -> String {
    match end {
        End::Failed(failure) if failure.reason == Some(TerminationReason::MissingOutput) => failure.error.clone(),
        End::Failed(failure) => format!("Subagent '{name}' failed: {:.2000}", failure.error),
        _ => format!("Subagent '{name}' was cancelled."),
    }
}

/// Reads the arguments for one child. An error may quote a whole task, so it is cut short.
pub fn parse_child<'a, T: Deserialize<'a>>(arguments: &'a Value) -> Result<T, String> {
    let object = Some(arguments).filter(|it| it.is_object()).ok_or("expected an object")?;
    serde_path_to_error::deserialize(object).map_err(|error| format!("{:.300}", error.to_string()))
}

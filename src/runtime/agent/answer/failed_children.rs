//! Notices a lead that answers although none of its work got done.

use anyhow::Result;

use crate::journal::Journal;
use crate::runtime::family::Run;
use crate::runtime::tools::children_of;
use crate::state::{Call, Step};
use crate::types::builtin::starts_children;
use crate::types::finish::{End, Failure};
use crate::types::message::Outcome;

/// Describes the failure if all of this attempt's children failed and no call in a later step achieved anything.
pub fn all_children_failed(run: &Run, journal: &Journal) -> Result<Option<String>> {
    let children: Vec<_> = {
        let state = run.state();
        let steps: Vec<&Step> = state.attempt_steps().collect();
        let Some(last) = steps.iter().rposition(|step| delegations(step).next().is_some()) else { return Ok(None) };
        let later = steps[last + 1..].iter().flat_map(|step| &step.calls);
        if steps.iter().flat_map(|step| delegations(step)).chain(later).any(achieved_something) {
            return Ok(None);
        }
        steps.iter().flat_map(|step| children_of(run.id, step)).collect()
    };
    let mut failures = Vec::new();
    for child in children {
        // Whoever cancels a child has chosen to do without it.
        if let Some(End::Failed(failure)) = journal.finish_of(child)?.map(|it| it.end.clone()) {
            failures.push(failure);
        }
    }
    Ok(match failures.as_slice() {
        [] => None,
        [Failure { error, .. }] => Some(format!("its child failed, and it did nothing after that: {error:.500}")),
        [Failure { error, .. }, ..] => Some(format!(
            "{} children failed, none succeeded, and it did nothing after them; the first: {error:.500}",
            failures.len()
        )),
    })
}

fn delegations(step: &Step) -> impl Iterator<Item = &Call> {
    let calls = step.reply.calls().zip(&step.calls);
    calls.filter(|(call, ran)| starts_children(&call.name) && ran.started_at.is_some()).map(|(_, ran)| ran)
}

/// An answer is also a call, but it is never recorded as started, so it does not count here.
fn achieved_something(call: &Call) -> bool {
    let succeeded = call.result.as_ref().is_some_and(|result| result.outcome == Outcome::Success);
    call.started_at.is_some() && (succeeded || call.changed)
}

//! Notices an agent that is going round in a circle.

use crate::state::{RunState, Step};

/// How many times a cycle of steps must occur to count as a loop.
const ROUNDS: usize = 3;
const LONGEST_CYCLE: usize = 4;

/// Whether the latest steps repeat the same calls, with the same results.
pub fn is_looping(state: &RunState) -> bool {
    let latest: Vec<&Step> = state.attempt_steps().rev().take(ROUNDS * LONGEST_CYCLE).collect();
    let repeats_every = |length: usize| {
        let steps = latest.get(..ROUNDS * length);
        steps.is_some_and(|steps| steps.iter().zip(&steps[length..]).all(|(a, b)| same(a, b)))
    };
    (1..=LONGEST_CYCLE).any(repeats_every)
}

fn same(a: &Step, b: &Step) -> bool {
    let [a, b] = [a, b]
        .map(|step| step.reply.calls().zip(&step.calls).map(|(call, ran)| (&call.name, &call.arguments, &ran.result)));
    a.eq(b)
}

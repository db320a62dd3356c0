//! Notices an agent that is going round in a circle.

use crate::runtime::agent::AgentRun;
use crate::state::{Item, Step};
use crate::types::event::Nudge;
use crate::types::finish::{End, TerminationReason};

/// So many rounds of a cycle make a loop.
const ROUNDS: usize = 3;
const LONGEST_CYCLE: usize = 4;

impl AgentRun<'_> {
    /// Tells a looping agent once, and ends it the next time.
    pub fn check_for_loop(&self) -> Option<End> {
        let told = {
            let state = self.context.run.state();
            let latest: Vec<&Step> =
                state.attempt().iter().rev().filter_map(Item::step).take(ROUNDS * LONGEST_CYCLE).collect();
            let cycles = |length: usize| {
                latest
                    .get(..ROUNDS * length)
                    .is_some_and(|steps| steps.iter().zip(&steps[length..]).all(|(a, b)| same(a, b)))
            };
            (1..=LONGEST_CYCLE).any(cycles).then(|| state.nudges(Nudge::Repeating) > 0)?
        };
        if !told {
            let warning = "You keep making the same calls and getting the same results. Do something else, or answer.";
            self.nudge(Nudge::Repeating, warning);
        }
        told.then(|| End::failed(TerminationReason::ToolLoop, "it kept repeating the same calls, though it was told"))
    }
}

fn same(a: &Step, b: &Step) -> bool {
    let [a, b] = [a, b]
        .map(|step| step.reply.calls().zip(&step.calls).map(|(call, ran)| (&call.name, &call.arguments, &ran.result)));
    a.eq(b)
}

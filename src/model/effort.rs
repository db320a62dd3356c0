//! Finds the level of reasoning that a model has, nearest to the one asked for.

use rig_core::completion::{self, Reasoning};

use crate::types::provider::Effort;

/// Each level, with rig's name for it and the tokens of thought that stand in for it where a model has no levels.
const LEVELS: [(Effort, completion::Effort, u32); 6] = [
    (Effort::Minimal, completion::Effort::Minimal, SMALLEST_BUDGET),
    (Effort::Low, completion::Effort::Low, 2048),
    (Effort::Medium, completion::Effort::Medium, 8192),
    (Effort::High, completion::Effort::High, 16_384),
    (Effort::Xhigh, completion::Effort::XHigh, 24_576),
    (Effort::Max, completion::Effort::Max, 32_000),
];

/// The least that Anthropic accepts.
const SMALLEST_BUDGET: u32 = 1024;

#[derive(Clone, Copy)]
pub struct Thinking {
    pub level: Effort,
    /// What rig is asked for, if anything.
    reasoning: Option<Reasoning>,
}

impl Thinking {
    /// For a server whose levels are unknown. The level is sent by name, and not through rig.
    pub fn named(level: Effort) -> Self {
        Self { level, reasoning: None }
    }

    /// A tie goes to the cheaper level. Reasoning is only off if that was asked for, or the model has none.
    pub fn nearest(asked: Effort, accepts: impl Fn(Reasoning) -> bool) -> Self {
        let mut levels = LEVELS;
        levels.sort_by_key(|(level, ..)| (*level as u8).abs_diff(asked as u8));
        let off = (asked == Effort::None).then_some((Effort::None, Reasoning::Off));
        let named = levels.map(|(level, name, _)| (level, Reasoning::Effort(name)));
        let budgeted = levels.map(|(level, _, tokens)| (level, Reasoning::Budget { tokens }));
        let found = off.into_iter().chain(named).chain(budgeted).find(|(_, reasoning)| accepts(*reasoning));
        found.map_or(Self::named(Effort::None), |(level, reasoning)| Self { level, reasoning: Some(reasoning) })
    }

    /// The reasoning to ask for, given an output limit. Thinking counts against that limit, and must leave room for an
    /// answer.
    pub fn within(self, bound: Option<u64>) -> Option<Reasoning> {
        match (self.reasoning?, bound) {
            (Reasoning::Budget { tokens }, Some(bound)) if u64::from(tokens) >= bound => {
                let tokens = u32::try_from(bound / 2).ok().filter(|tokens| *tokens >= SMALLEST_BUDGET)?;
                Some(Reasoning::Budget { tokens })
            }
            (reasoning, _) => Some(reasoning),
        }
    }
}

//! Renders a conversation's turns as plain text of a bounded size.

use crate::types::message::Turn;
use crate::types::text::{GAP, abridge};

/// What was said and done, in about `limit` bytes. The longest passages are shortened first.
pub fn transcript(turns: &[Turn], limit: usize) -> String {
    let mut passages = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(text) => passages.push(format!("User: {text}")),
            Turn::Step { reply, results } => {
                passages
                    .extend(Some(reply.text()).filter(|text| !text.is_empty()).map(|text| format!("Agent: {text}")));
                for (call, result) in reply.calls().zip(results) {
                    passages.push(format!("Call: {} {}", call.name, call.arguments));
                    passages.push(format!("Result: {}", result.text));
                }
            }
        }
    }
    fit(&passages, limit)
}

/// Joins the passages with newlines, in about `limit` bytes. The longest are shortened first.
pub fn fit(passages: &[String], limit: usize) -> String {
    /// A shorter excerpt says nothing, so it is better to leave out whole passages from the middle.
    const SHORTEST: usize = 100;

    let mut sizes: Vec<usize> = passages.iter().map(String::len).collect();
    sizes.sort_unstable();
    let mut left = limit.saturating_sub(passages.len() * (GAP.len() + 1));
    let mut share = usize::MAX - GAP.len();
    for (fitted, size) in sizes.iter().enumerate() {
        if *size > left / (sizes.len() - fitted) {
            share = (left / (sizes.len() - fitted)).max(SHORTEST);
            break;
        }
        left -= size;
    }
    let lines: Vec<_> = passages.iter().map(|passage| abridge(passage, share)).collect();
    abridge(&lines.join("\n"), limit).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn passages_fit_and_short_ones_stay_whole(passages in prop::collection::vec("[aé☃]{0,300}", 0..12), limit in 0..6000_usize) {
            let fitted = fit(&passages, limit);
            prop_assert!(fitted.len() <= limit + GAP.len());
            let fair = (limit / passages.len().max(1)).saturating_sub(GAP.len() + 1);
            for passage in passages.iter().filter(|passage| fair >= 100 && passage.len() <= fair) {
                prop_assert!(fitted.lines().any(|line| line == passage) || passage.is_empty());
            }
        }
    }
}

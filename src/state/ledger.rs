//! What a family has spent and set aside, against its budget.

use super::run::RunState;
use crate::types::usage::{Budget, Meter, Shortfall, Usage};

const DEFAULT_SUBAGENT_RUNS: f64 = 100.0;

/// An amount on each meter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charge([f64; Meter::ALL.len()]);

impl Charge {
    pub fn with(mut self, meter: Meter, amount: f64) -> Self {
        self.0[meter as usize] += amount;
        self
    }

    pub fn on(&self, meter: Meter) -> f64 {
        self.0[meter as usize]
    }

    fn add(&mut self, other: Self, sign: f64) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += sign * other);
    }
}

impl From<Usage> for Charge {
    fn from(usage: Usage) -> Self {
        Self::default()
            .with(Meter::ModelCostUsd, usage.cost_usd.unwrap_or(0.0))
            .with(Meter::ModelTokens, usage.tokens() as f64)
            .with(Meter::ModelCalls, usage.model_calls as f64)
            .with(Meter::ToolCalls, usage.tool_calls as f64)
    }
}

#[derive(Clone, Debug)]
pub struct Ledger {
    limits: Budget,
    spent: Charge,
    reserved: Charge,
    open: usize,
}

/// Why a charge cannot be reserved.
#[derive(Debug, PartialEq)]
pub enum Unaffordable {
    /// It may fit once the open reservations are settled.
    NotYet,
    Exhausted(Shortfall),
}

impl Default for Ledger {
    fn default() -> Self {
        let limits = Budget::from([(Meter::SubagentRuns, DEFAULT_SUBAGENT_RUNS)]);
        Self { limits, spent: Charge::default(), reserved: Charge::default(), open: 0 }
    }
}

impl Ledger {
    /// Adds a stored run's limits and spending.
    pub fn count(&mut self, run: &RunState) {
        self.limit(&run.budget);
        self.spent.add(Charge::from(run.usage).with(Meter::SubagentRuns, run.start.call.map_or(0.0, |_| 1.0)), 1.0);
        self.spent.add(run.forfeited().into(), 1.0);
    }

    pub fn limit(&mut self, limits: &Budget) {
        self.limits.extend(limits);
    }

    pub fn spent(&self, meter: Meter) -> f64 {
        self.spent.on(meter)
    }

    pub fn limits(&self, meter: Meter) -> bool {
        self.limits.contains_key(&meter)
    }

    pub fn is_settled(&self) -> bool {
        self.open == 0
    }

    /// How many times `unit` fits in the budget that is left after `fixed`. `None` if no limit applies to `unit`.
    pub fn room(&self, fixed: Charge, unit: Charge) -> Option<u64> {
        let bearing = self.limits.iter().filter(|(meter, _)| unit.on(**meter) > 0.0);
        let left = |meter, limit: f64| limit - self.spent.on(meter) - self.reserved.on(meter) - fixed.on(meter);
        // One is held back, so that rounding cannot tip the reservation over.
        bearing.map(|(&meter, &limit)| ((left(meter, limit) / unit.on(meter)) as u64).saturating_sub(1)).min()
    }

    pub fn reserve(&mut self, charge: Charge) -> Result<(), Unaffordable> {
        for (&meter, &limit) in &self.limits {
            let spent = self.spent.on(meter);
            let needed = charge.on(meter);
            if needed > 0.0 && spent + self.reserved.on(meter) + needed > limit {
                let empty = Unaffordable::Exhausted(Shortfall { meter, limit, spent, needed });
                return Err(if self.open > 0 { Unaffordable::NotYet } else { empty });
            }
        }
        self.reserved.add(charge, 1.0);
        self.open += 1;
        Ok(())
    }

    pub fn settle(&mut self, reserved: Charge, spent: Charge) {
        self.spent.add(spent, 1.0);
        self.reserved.add(reserved, -1.0);
        self.open -= 1;
        if self.open == 0 {
            // Reset it, since floating-point sums do not return to exactly zero.
            self.reserved = Charge::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_order_of_reservations_passes_the_limit(
            limit in 0..500_u32,
            moves in prop::collection::vec((1..80_u32, 0.0..=1.0_f64, any::<bool>()), 0..60),
        ) {
            let tokens = |amount: f64| Charge::default().with(Meter::ModelTokens, amount);
            let mut ledger = Ledger::default();
            ledger.limit(&Budget::from([(Meter::ModelTokens, f64::from(limit))]));
            let mut open = Vec::new(); let mut total = 0.0;
            for (most, share, settles) in moves {
                let used = (f64::from(most) * share).floor(); let most = f64::from(most);
                match ledger.reserve(tokens(most)) {
                    Ok(()) => {
                        open.push((most, used));
                        total += used;
                    }
                    Err(Unaffordable::NotYet) => prop_assert!(!open.is_empty()),
                    Err(Unaffordable::Exhausted(_)) => prop_assert!(open.is_empty() && total + most > f64::from(limit)),
                }
                if settles && let Some((most, used)) = open.pop() {
                    ledger.settle(tokens(most), tokens(used));
                }
            }
            prop_assert!(total <= f64::from(limit));
        }
    }
}

//! The ledger that a family's runs share. Spending is reserved in it before it happens.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::state::{Charge, Ledger, Unaffordable};
use crate::types::problem::Problem;
use crate::types::usage::{Budget, Meter};

#[derive(Default)]
pub struct BudgetLedger {
    ledger: Mutex<Ledger>,
    changed: Notify,
    /// Held while a person is asked for a higher limit. True once they have declined.
    pub declined: tokio::sync::Mutex<bool>,
}

/// An amount set aside for one call. Dropping it charges the full amount, unless `settle` gave the actual cost.
pub struct Reservation<'a> {
    budget: &'a BudgetLedger,
    reserved: Charge,
    spent: Charge,
}

impl Reservation<'_> {
    pub fn settle(mut self, spent: Charge) {
        self.spent = spent;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.ledger.lock().settle(self.reserved, self.spent);
        self.budget.changed.notify_waiters();
    }
}

impl BudgetLedger {
    /// Replaces the ledger with that of a stored family, on resume.
    pub fn restore(&self, ledger: Ledger) {
        *self.ledger.lock() = ledger;
    }

    pub fn spent(&self, meter: Meter) -> f64 {
        self.ledger.lock().spent(meter)
    }

    pub fn limit(&self, limits: &Budget) {
        self.ledger.lock().limit(limits);
        self.changed.notify_waiters();
    }

    /// Completes when a reservation is next settled or a limit changes, even if that happens before the first poll.
    pub fn next_change(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// Reserves the charge that `demand` computes from the ledger, and returns the reservation with `demand`'s other
    /// value.
    pub fn try_reserve<T>(
        &self,
        demand: impl FnOnce(&Ledger) -> Result<(Charge, T), Problem>,
    ) -> Result<Result<(Reservation<'_>, T), Unaffordable>, Problem> {
        let mut ledger = self.ledger.lock();
        let (reserved, rest) = demand(&ledger)?;
        Ok(ledger.reserve(reserved).map(|()| (Reservation { budget: self, reserved, spent: reserved }, rest)))
    }
}

pub fn unpriced(model: &str) -> Problem {
    Problem::new(format!("the budget limits model_cost_usd, but the price of `{model}` is not known"))
        .fix("give its model_config a `price: {input, cached, output}`, or limit model_tokens instead")
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn tokens(amount: f64) -> Charge {
        Charge::default().with(Meter::ModelTokens, amount)
    }

    fn limited_to(amount: f64) -> BudgetLedger {
        let budget = BudgetLedger::default();
        budget.limit(&Budget::from([(Meter::ModelTokens, amount)]));
        budget
    }

    fn reserve(budget: &BudgetLedger, amount: f64) -> Result<Reservation<'_>, Unaffordable> {
        budget.try_reserve(|_| Ok((tokens(amount), ()))).unwrap().map(|(reservation, ())| reservation)
    }

    #[test]
    fn settling_for_less_wakes_those_that_wait_and_makes_room() {
        let budget = limited_to(100.0);
        let first = reserve(&budget, 80.0).unwrap();
        let changed = budget.next_change();
        assert_eq!(reserve(&budget, 50.0).err(), Some(Unaffordable::NotYet));
        assert!(budget.next_change().now_or_never().is_none());
        first.settle(tokens(10.0));
        assert!(changed.now_or_never().is_some());
        assert!(reserve(&budget, 50.0).is_ok());
    }

    #[test]
    fn a_reservation_that_is_never_settled_is_spent_whole() {
        let budget = limited_to(100.0);
        drop(reserve(&budget, 80.0));
        let Some(Unaffordable::Exhausted(shortfall)) = reserve(&budget, 50.0).err() else {
            panic!("it was affordable")
        };
        assert_eq!([shortfall.spent, shortfall.needed], [80.0, 50.0]);
    }
}

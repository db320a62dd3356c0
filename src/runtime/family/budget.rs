//! Reserves spending before it happens, and waits, asks or parks when there is too little.

use std::pin::pin;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Family;
use super::activity::{Activity, ActivityState};
use super::approvals::ApprovalMode;
use super::run::Run;
use crate::runtime::execution::RunContext;
use crate::state::{Charge, Ledger, RunState, Unaffordable};
use crate::types::event::{Event, Pause};
use crate::types::problem::Problem;
use crate::types::usage::{Budget, Meter, Shortfall};

#[derive(Default)]
pub struct BudgetLedger {
    ledger: Mutex<Ledger>,
    changed: Notify,
    /// Held while a person is asked. True once they have declined to raise a limit.
    declined: tokio::sync::Mutex<bool>,
}

/// Set aside for one call. Unless it is settled for less, all of it is spent.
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
    pub fn count(&self, run: &RunState) {
        self.ledger.lock().count(run);
    }

    pub fn spent(&self, meter: Meter) -> f64 {
        self.ledger.lock().spent(meter)
    }

    pub fn limit(&self, limits: &Budget) {
        self.ledger.lock().limit(limits);
        self.changed.notify_waiters();
    }
}

impl Family {
    pub fn set_budget(&self, root: &Run, limits: Budget) {
        root.record(Event::BudgetSet(limits.clone()));
        self.budget.limit(&limits);
    }

    /// Whether a person has raised the limit, now or while this run waited for its turn to ask.
    async fn ask_for_more(&self, shortfall: Shortfall) -> Result<bool> {
        if self.settings.approvals != ApprovalMode::Ask {
            return Ok(false);
        }
        let Ok(mut declined) = self.budget.declined.try_lock() else { return Ok(!*self.budget.declined.lock().await) };
        if !*declined {
            match self.settings.frontend.raise_budget(shortfall).await {
                Some(limit) => self.set_budget(&*self.run(self.id)?, Budget::from([(shortfall.meter, limit)])),
                None => *declined = true,
            }
        }
        Ok(!*declined)
    }
}

impl RunContext {
    /// Reserves what `demand` asks for in view of the ledger, and passes on whatever else it worked out.
    pub async fn reserve<T>(
        &self,
        activity: &Activity,
        demand: impl Fn(&Ledger) -> Result<(Charge, T), Problem>,
    ) -> Result<(Reservation<'_>, T)> {
        let budget = &self.family.budget;
        loop {
            let changed = pin!(budget.changed.notified());
            let refusal = {
                let mut ledger = budget.ledger.lock();
                let (reserved, rest) = demand(&ledger)?;
                match ledger.reserve(reserved) {
                    Ok(()) => return Ok((Reservation { budget, reserved, spent: reserved }, rest)),
                    Err(refusal) => refusal,
                }
            };
            match refusal {
                Unaffordable::NotYet => self.run.unless_stopped(activity.idle(ActivityState::Waiting, changed)).await?,
                Unaffordable::Empty(shortfall) => {
                    let asked = activity.idle(ActivityState::Waiting, self.family.ask_for_more(shortfall));
                    if !self.run.unless_stopped(asked).await?? {
                        return Err(self.park(activity, Pause::Budget(shortfall)).await);
                    }
                }
            }
        }
    }

    /// Leaves the run as it is until the family stops. Everything else goes on meanwhile.
    pub async fn park(&self, activity: &Activity, why: Pause) -> anyhow::Error {
        self.run.record(Event::Paused(why.clone()));
        self.family.obstacles.lock().push(why);
        self.release_slot();
        activity.idle(ActivityState::Parked, self.run.stopped()).await;
        crate::runtime::family::run::Stopped.into()
    }
}

pub fn unpriced(model: &str) -> Problem {
    Problem::new(format!("the budget limits model_cost_usd, but the price of `{model}` is not known"))
        .fix("give its model_config a `price: {input, cached, output}`, or limit model_tokens instead")
}

//! Reserves budget before it is spent. When too little is left, the run waits, asks for more, or parks.

use std::pin::pin;

use anyhow::Result;

use super::context::RunContext;
use crate::runtime::family::{Activity, ActivityState, ApprovalMode, Family, Reservation};
use crate::state::{Charge, Ledger, Unaffordable};
use crate::types::event::Pause;
use crate::types::problem::Problem;
use crate::types::usage::{Budget, Shortfall};

/// Reserves the charge that `demand` computes from the ledger, and returns the reservation with `demand`'s other value.
pub async fn reserve<'a, T>(
    context: &'a RunContext,
    activity: &Activity,
    demand: impl Fn(&Ledger) -> Result<(Charge, T), Problem>,
) -> Result<(Reservation<'a>, T)> {
    let RunContext { family, run, .. } = context;
    loop {
        let changed = pin!(family.budget.next_change());
        match family.budget.try_reserve(&demand)? {
            Ok(reserved) => return Ok(reserved),
            Err(Unaffordable::NotYet) => run.unless_stopped(activity.idle(ActivityState::Waiting, changed)).await?,
            Err(Unaffordable::Exhausted(shortfall)) => {
                tracing::info!(meter = shortfall.meter.name(), shortfall.limit, shortfall.needed, "budget ran out");
                let asked = activity.idle(ActivityState::Waiting, ask_for_more(family, shortfall));
                if !run.unless_stopped(asked).await?? {
                    return Err(context.park(activity, Pause::Budget(shortfall)).await);
                }
            }
        }
    }
}

/// Whether a person has raised the limit, now or while this run waited for its turn to ask.
async fn ask_for_more(family: &Family, shortfall: Shortfall) -> Result<bool> {
    if family.settings.approvals != ApprovalMode::Ask {
        return Ok(false);
    }
    let Ok(mut declined) = family.budget.declined.try_lock() else { return Ok(!*family.budget.declined.lock().await) };
    if !*declined {
        match family.settings.frontend.raise_budget(shortfall).await {
            Some(limit) => family.set_budget(Budget::from([(shortfall.meter, limit)]))?,
            None => *declined = true,
        }
    }
    Ok(!*declined)
}

//! Refuses a cost limit that omni cannot enforce because a model's price is unknown.

use crate::config::Team;
use crate::model;
use crate::runtime::family::unpriced;
use crate::types::job::Role;
use crate::types::problem::Problem;
use crate::types::usage::{Budget, Meter};

/// If `budget` limits the cost, every model that `role` can reach must have a price.
pub fn check_prices(team: &Team, role: &Role, budget: &Budget) -> Result<(), Problem> {
    if !budget.contains_key(&Meter::ModelCostUsd) {
        return Ok(());
    }
    let without_price = team.reachable(role).into_iter().find(|agent| !model::has_price(&agent.model));
    without_price.map_or(Ok(()), |agent| Err(team.locate(&agent.model.model, unpriced(&agent.model.model))))
}

//! Gets the next reply from the model: within the budget, and through failures that pass.

use anyhow::Result;

use super::agent::AgentRun;
use super::{Update, budget};
use crate::event::{End, Event, Pause, TerminationReason};
use crate::journal::Durability;
use crate::message::{Reply, Turn};
use crate::model::{ErrorKind, ModelError, Progress, Prompt};
use crate::problem::Problem;
use crate::state::{Charge, Ledger};
use crate::usage::{Meter, Usage};

/// A smaller bound on a reply is not worth paying for the request.
const LEAST_OUTPUT: u64 = 256;

impl AgentRun<'_> {
    /// Records the next step, or gives the end that the run has come to instead.
    pub async fn next_step(&self) -> Result<Option<End>> {
        let turns = || self.conversation();
        Ok(match self.complete(turns, |reply, usage| Event::ModelReplied { reply: reply.into(), usage }).await? {
            Ok(()) => None,
            Err(ModelError { kind: ErrorKind::ContextOverflow, message, .. }) => {
                Some(End::failed(TerminationReason::Length, message))
            }
            Err(error) => Some(End::failed(TerminationReason::ProviderError, error.message)),
        })
    }

    /// Asks until there is a reply to record, or a failure that will not pass. An outage parks the run.
    async fn complete(
        &self,
        turns: impl Fn() -> Vec<Turn>,
        recorded_as: impl FnOnce(Reply, Usage) -> Event,
    ) -> Result<Result<(), ModelError>> {
        let (active, run) = (self.active, &self.active.run);
        let (mut retries, most) = (self.model.retries(), self.model.max_output());
        let mut least = LEAST_OUTPUT.min(most);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Text(delta) => active.family.show(Update::Text { run: run.id, delta }),
            Progress::Waiting { why, delay } => self.show_waiting(why, delay),
        };
        loop {
            let input = self.most_input_tokens();
            let demand = |ledger: &Ledger| self.demand(ledger, input, least);
            let (reservation, (reserved, max_output)) = active.reserve(&active.strand, demand).await?;
            run.record(Event::ModelRequested { reserved });
            // The last reply must be safe before the next is paid for.
            run.flush(Durability::Committed).await?;

            let (tools, turns) = (self.tools_on_offer(), turns());
            let prompt = Prompt { instruction: &self.prefix.instruction, tools: &tools, turns: &turns, max_output };
            let error = match run.unless_stopped(Box::pin(self.model.complete(&prompt, &progress))).await? {
                Ok((reply, usage)) => {
                    reservation.settle(usage.into());
                    let Some(bound) = max_output.filter(|bound| reply.cut_off && *bound < most) else {
                        run.record(recorded_as(reply, usage));
                        return Ok(Ok(()));
                    };
                    let error = format!("the budget left room for only {bound} tokens of the reply");
                    run.record(Event::ModelFailed { error, usage, forfeits: false });
                    least = bound.saturating_mul(4).min(most);
                    continue;
                }
                Err(error) => error,
            };
            let forfeits = error.may_be_billed;
            reservation.settle(if forfeits { reserved.into() } else { Charge::default() });
            run.record(Event::ModelFailed { error: error.message.clone(), usage: Usage::default(), forfeits });
            if !matches!(error.kind, ErrorKind::Transient) {
                return Ok(Err(error));
            }
            let Some(delay) = retries.after(&error) else {
                return Err(active.park(&active.strand, Pause::Outage(error.message)).await);
            };
            self.show_waiting(&error.message, Some(delay));
            run.unless_stopped(tokio::time::sleep(delay)).await?;
        }
    }

    /// The most that a request can cost, and the bound on its reply that keeps it so.
    fn demand(&self, ledger: &Ledger, input: u64, least: u64) -> Result<(Charge, (Usage, Option<u64>)), Problem> {
        let worst = |output_tokens| Usage {
            input_tokens: input,
            output_tokens,
            model_calls: 1,
            cost_usd: self.model.worst_cost(input, output_tokens),
            ..Usage::default()
        };
        let per_token = self.model.worst_cost(input, 1).zip(worst(0).cost_usd).map(|(one, none)| one - none);
        if per_token.is_none() && ledger.limits(Meter::ModelCostUsd) {
            return Err(budget::unpriced(self.model.name()));
        }
        let token = Charge::default().with(Meter::ModelTokens, 1.0).with(Meter::ModelCostUsd, per_token.unwrap_or(0.0));
        let sharers = self.active.family.governor.live().max(1) as u64;
        let bound =
            ledger.room(worst(0).into(), token).map(|room| (room / sharers).clamp(least, self.model.max_output()));
        let reserved = worst(bound.unwrap_or(0));
        Ok((reserved.into(), (reserved, bound)))
    }
}

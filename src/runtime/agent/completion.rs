//! Gets a reply from the model, staying within the budget and retrying transient failures.

use std::borrow::Cow;
use std::time::Instant;

use anyhow::Result;

use super::input::{ModelInput, max_tokens_in_request};
use crate::model::{ErrorKind, Model, ModelError, Progress, Prompt};
use crate::runtime::execution::{RunContext, reserve};
use crate::runtime::family::{Update, unpriced};
use crate::state::{Charge, Ledger};
use crate::types::change::Durability;
use crate::types::event::{Event, Pause};
use crate::types::message::{Reply, Turn};
use crate::types::problem::Problem;
use crate::types::usage::{Meter, Usage};

/// A request is not worth paying for if the budget leaves fewer tokens than this for the reply.
const LEAST_OUTPUT: u64 = 256;

/// Few replies are longer. A request waits for this much room rather than risk paying for one that is cut off.
const AMPLE_OUTPUT: u64 = 8192;

/// What a model is asked for.
#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Step,
    /// A request for omni's own use, such as notes for a compaction. It is not part of the conversation.
    Internal {
        instruction: &'a str,
        turns: &'a [Turn],
    },
}

pub struct Completer<'a> {
    pub context: &'a RunContext,
    pub model: &'a Model,
    pub input: &'a ModelInput<'a>,
}

impl Completer<'_> {
    /// Retries until there is a reply, which the caller must record, or a permanent failure. An outage parks the run.
    pub async fn complete(&self, ask: Ask<'_>) -> Result<Result<(Reply, Usage), ModelError>> {
        let context = self.context;
        let run = &self.context.run;
        let mut retries = self.model.retries();
        let most = self.model.max_output();
        let mut least = LEAST_OUTPUT.min(most);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Text(_) if matches!(ask, Ask::Internal { .. }) => {}
            Progress::Text(delta) => context.family.show(Update::Text { run: run.id, delta }),
            Progress::Waiting { why, delay } => context.show_waiting(why, delay),
        };
        loop {
            let input = match ask {
                Ask::Step => self.input.max_tokens(),
                Ask::Internal { instruction, turns } => max_tokens_in_request(instruction, turns),
            };
            let demand = |ledger: &Ledger| self.demand(ledger, input, least);
            let (reservation, (reserved, max_output)) = reserve(context, &context.activity, demand).await?;
            run.record(Event::ModelRequested { reserved });
            // Commit the previous reply before paying for the next, so that a crash cannot lose it.
            run.flush(Durability::Committed).await?;

            let (instruction, tools, turns) = match ask {
                Ask::Step => (&*self.input.prefix.instruction, self.input.tools(), self.input.conversation().turns),
                Ask::Internal { instruction, turns } => {
                    context.show_waiting("compacting", None);
                    (instruction, Cow::default(), turns.to_vec())
                }
            };
            let prompt = Prompt { instruction, tools: &tools, turns: &turns, max_output };
            let sent_at = Instant::now();
            tracing::debug!(model = self.model.name(), turns = turns.len(), tools = tools.len(), max_output, "request");
            let error = match run.unless_stopped(Box::pin(self.model.complete(&prompt, &progress))).await? {
                Ok((reply, usage)) => {
                    tracing::debug!(took = ?sent_at.elapsed(), usage.input_tokens, usage.output_tokens, "reply");
                    reservation.settle(usage.into());
                    let Some(bound) = max_output.filter(|bound| reply.cut_off && *bound < most) else {
                        return Ok(Ok((reply, usage)));
                    };
                    let error = format!("the budget left room for only {bound} tokens of the reply");
                    run.record(Event::ModelFailed { error, usage, forfeits: false });
                    least = bound.saturating_mul(4).min(most);
                    continue;
                }
                Err(error) => error,
            };
            tracing::warn!(took = ?sent_at.elapsed(), kind = ?error.kind, "request failed");
            reservation.settle(error.spent.into());
            run.record(Event::ModelFailed { error: error.message.clone(), usage: error.spent, forfeits: false });
            if error.kind == ErrorKind::Account && run.state().steps > 0 {
                // Pause rather than fail, so that paid work can be resumed once the key or the credit is restored.
                return Err(context.park(&context.activity, Pause::Outage(error.message)).await);
            }
            if error.kind != ErrorKind::Transient {
                return Ok(Err(error));
            }
            let Some(delay) = retries.after(&error) else {
                return Err(context.park(&context.activity, Pause::Outage(error.message)).await);
            };
            context.show_waiting(&error.message, Some(delay));
            run.unless_stopped(tokio::time::sleep(delay)).await?;
        }
    }

    /// Works out the worst-case cost of a request, and the limit on output tokens that keeps it within that cost.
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
            return Err(unpriced(self.model.name()));
        }
        let token = Charge::default().with(Meter::ModelTokens, 1.0).with(Meter::ModelCostUsd, per_token.unwrap_or(0.0));
        let sharers = self.context.family.governor.live().max(1) as u64;
        let bound = ledger.room(worst(0).into(), token).map(|room| {
            let wanted = (room / sharers).max(AMPLE_OUTPUT);
            // With no other reservation open, no more room will come.
            let granted = if ledger.is_settled() { wanted.min(room) } else { wanted };
            granted.clamp(least, self.model.max_output())
        });
        let reserved = worst(bound.unwrap_or(0));
        Ok((reserved.into(), (reserved, bound)))
    }
}

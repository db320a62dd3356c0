//! Gets the next reply from the model: within the budget, and through failures that pass.

use std::borrow::Cow;

use anyhow::Result;

use super::AgentRun;
use crate::model::{ErrorKind, ModelError, Progress, Prompt};
use crate::runtime::family::{Update, budget};
use crate::state::{Charge, Ledger};
use crate::types::change::Durability;
use crate::types::event::{Event, Pause};
use crate::types::finish::{End, TerminationReason};
use crate::types::message::{Reply, Turn};
use crate::types::problem::Problem;
use crate::types::usage::{Meter, Usage};

/// A smaller bound on a reply is not worth paying for the request.
const LEAST_OUTPUT: u64 = 256;

/// Few replies are longer. A request waits for this much room rather than risk paying for one that is cut off.
const AMPLE_OUTPUT: u64 = 8192;
/// How often one step halves its conversation for a server that still finds it too long.
const MOST_HALVINGS: usize = 6;

/// What a provider may add to each message, and to a whole request, in tokens.
const MESSAGE_FRAMING: u64 = 16;
const REQUEST_FRAMING: u64 = 400;

/// What a model is asked for.
#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Step,
    /// Something of omni's own, which is no part of the conversation.
    Aside {
        instruction: &'a str,
        turns: &'a [Turn],
    },
}

impl AgentRun<'_> {
    /// Records the next step, or gives the end that the run has come to instead.
    pub async fn next_step(&self) -> Result<Option<End>> {
        self.context.run.unless_stopped(self.model.learn_limits()).await?;
        self.compact_if_full().await?;
        let mut halvings = 0;
        loop {
            let error = match self.complete(Ask::Step).await? {
                Ok((reply, usage)) => {
                    self.context.run.record(Event::ModelReplied { reply: reply.into(), usage });
                    return Ok(None);
                }
                Err(error) if error.kind == ErrorKind::ContextOverflow => error.message,
                Err(error) => return Ok(Some(End::failed(TerminationReason::ProviderError, error.message))),
            };
            halvings += 1;
            if halvings > MOST_HALVINGS || !self.halve().await? {
                let cause = if self.agent.context_management.is_none() && self.conversation().turns.len() > 1 {
                    "context_management is off; turn it on"
                } else {
                    "the task, the instruction and the tools leave no room; shorten them, or use a larger model"
                };
                return Ok(Some(End::failed(TerminationReason::Length, format!("{error}; {cause}"))));
            }
        }
    }

    /// Asks until there is a reply, which the caller must record, or a failure that will not pass. An outage parks
    /// the run.
    pub async fn complete(&self, ask: Ask<'_>) -> Result<Result<(Reply, Usage), ModelError>> {
        let context = self.context;
        let run = &self.context.run;
        let mut retries = self.model.retries();
        let most = self.model.max_output();
        let mut least = LEAST_OUTPUT.min(most);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Text(_) if matches!(ask, Ask::Aside { .. }) => {}
            Progress::Text(delta) => context.family.show(Update::Text { run: run.id, delta }),
            Progress::Waiting { why, delay } => self.show_waiting(why, delay),
        };
        loop {
            let input = self.most_input_tokens(ask);
            let demand = |ledger: &Ledger| self.demand(ledger, input, least);
            let (reservation, (reserved, max_output)) = context.reserve(&context.activity, demand).await?;
            run.record(Event::ModelRequested { reserved });
            // The last reply must be safe before the next is paid for.
            run.flush(Durability::Committed).await?;

            let (instruction, tools, turns) = match ask {
                Ask::Step => (&*self.prefix.instruction, self.tools_on_offer(), self.conversation().turns),
                Ask::Aside { instruction, turns } => {
                    self.show_waiting("compacting", None);
                    (instruction, Cow::default(), turns.to_vec())
                }
            };
            let prompt = Prompt { instruction, tools: &tools, turns: &turns, max_output };
            let error = match run.unless_stopped(Box::pin(self.model.complete(&prompt, &progress))).await? {
                Ok((reply, usage)) => {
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
            reservation.settle(error.spent.into());
            run.record(Event::ModelFailed { error: error.message.clone(), usage: error.spent, forfeits: false });
            if error.kind == ErrorKind::Account && run.state().steps > 0 {
                // Work that has been paid for is kept for when the key or the credit is back.
                return Err(context.park(&context.activity, Pause::Outage(error.message)).await);
            }
            if error.kind != ErrorKind::Transient {
                return Ok(Err(error));
            }
            let Some(delay) = retries.after(&error) else {
                return Err(context.park(&context.activity, Pause::Outage(error.message)).await);
            };
            self.show_waiting(&error.message, Some(delay));
            run.unless_stopped(tokio::time::sleep(delay)).await?;
        }
    }

    /// A bound that the request cannot pass: what the provider last counted, and a token for each byte since.
    fn most_input_tokens(&self, ask: Ask<'_>) -> u64 {
        if let Ask::Aside { instruction, turns } = ask {
            return REQUEST_FRAMING + most_in_text(instruction) + most_in_turns(turns);
        }
        // `read_file` may be new since the provider counted.
        let added_tools: u64 = self.tools_on_offer().iter().skip(self.prefix.tools.len()).map(most_in_json).sum();
        let counted = self.context.run.state().open_step().map(|step| {
            let results = step.calls.iter().flat_map(|call| &call.result).map(|result| most_in_text(&result.text));
            step.usage.tokens().saturating_add(results.sum::<u64>() + MESSAGE_FRAMING)
        });
        let whole = || {
            let prefix = most_in_text(&self.prefix.instruction) + most_in_json(&self.prefix.tools);
            REQUEST_FRAMING + prefix + most_in_turns(&self.conversation().turns)
        };
        counted.unwrap_or_else(whole).saturating_add(added_tools + most_in_turns(&self.waiting_messages()))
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

fn most_in_text(text: &str) -> u64 {
    text.len() as u64 + MESSAGE_FRAMING
}

fn most_in_json(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).map_or(0, |json| json.len() as u64)
}

fn most_in_turns(turns: &[Turn]) -> u64 {
    let most = |turn: &Turn| match turn {
        Turn::User(text) => most_in_text(text),
        Turn::Step { reply, results } => {
            most_in_json(&reply.parts) + results.iter().map(|result| most_in_text(&result.text)).sum::<u64>()
        }
    };
    turns.iter().map(most).sum()
}

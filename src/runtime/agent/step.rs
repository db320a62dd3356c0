//! Gets an agent's next step, and makes room for it if the conversation has grown too long.

use anyhow::Result;

use super::compaction::Compactor;
use super::completion::{Ask, Completer};
use crate::config::Agent;
use crate::model::ErrorKind;
use crate::types::event::Event;
use crate::types::finish::{End, TerminationReason};

/// How many times one step may halve the conversation while the server still refuses it as too long.
const MOST_HALVINGS: usize = 6;

/// Gets and records the next step. Returns the run's end instead if the model cannot give one.
pub async fn next_step(completer: &Completer<'_>, agent: &Agent) -> Result<Option<End>> {
    let run = &completer.context.run;
    run.unless_stopped(completer.model.learn_limits()).await?;
    let compactor = agent.context_management.as_ref().map(|settings| Compactor { completer, settings });
    if let Some(compactor) = &compactor {
        compactor.compact_if_full().await?;
    }
    let mut halvings = 0;
    loop {
        let overflow = match completer.complete(Ask::Step).await? {
            Ok((reply, usage)) => {
                run.record(Event::ModelReplied { reply: reply.into(), usage });
                return Ok(None);
            }
            Err(error) if error.kind == ErrorKind::ContextOverflow => error.message,
            Err(error) => return Ok(Some(End::failed(TerminationReason::ProviderError, error.message))),
        };
        halvings += 1;
        let cause = match &compactor {
            Some(compactor) if halvings <= MOST_HALVINGS && compactor.halve().await? => continue,
            None if completer.input.conversation().turns.len() > 1 => "context_management is off; turn it on",
            _ => "the task, the instruction and the tools leave no room; shorten them, or use a larger model",
        };
        return Ok(Some(End::failed(TerminationReason::Length, format!("{overflow}; {cause}"))));
    }
}

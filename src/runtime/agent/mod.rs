//! The agent loop. It reads what to do next from the run's state, so resuming is no different from going on.

mod answer;
mod calls;
mod compaction;
mod completion;
mod input;
mod prefix;
mod step;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use self::answer::Judge;
use self::calls::run_calls;
use self::completion::Completer;
use self::input::ModelInput;
use self::prefix::Prefix;
use self::step::next_step;
use super::execution::RunContext;
use super::tools::{ToolContext, Toolset};
use crate::config::Agent;
use crate::types::event::Event;
use crate::types::finish::{End, TerminationReason};
use crate::types::job::{Assignment, Role};

const DEFAULT_BACKOFF: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

struct AgentLoop<'a> {
    context: &'a RunContext,
    agent: &'a Agent,
    tools: &'a Toolset<'a>,
    input: &'a ModelInput<'a>,
    completer: Completer<'a>,
    judge: Judge<'a>,
}

impl AgentLoop<'_> {
    /// Takes steps until the agent's answer is accepted or the attempt fails.
    async fn attempt(&self) -> Result<End> {
        let run = &self.context.run;
        let has_unread_messages = || !run.state().inbox.is_empty();
        loop {
            self.context.take_slot().await?;
            let step = run.state().open_step().cloned();
            if let Some(step) = step {
                run_calls(self.tools, &self.input.tools(), &step).await?;
                self.context.take_slot().await?;
                // A message may also arrive while the answer is being judged.
                if !step.reply.paused
                    && !has_unread_messages()
                    && let Some(end) = self.judge.judge().await?
                    && !has_unread_messages()
                {
                    return Ok(end);
                }
            }
            let steps = run.state().attempt_steps().count();
            if steps >= self.agent.max_steps as usize {
                let error = format!("it used all {steps} of its steps (max_steps) without finishing");
                return Ok(End::failed(TerminationReason::MaxSteps, error));
            }
            if let Some(end) = next_step(&self.completer, self.agent).await? {
                return Ok(end);
            }
        }
    }

    /// Tries again after a failure, with a fresh conversation, as often as the agent may.
    async fn attempts(&self) -> Result<End> {
        let run = &self.context.run;
        let options = &run.start.request.options;
        let allowed = options.attempts.unwrap_or(self.agent.attempts).max(1);
        let (mut pause, ceiling) = options.backoff.unwrap_or(DEFAULT_BACKOFF);
        loop {
            match self.attempt().await? {
                // The count includes earlier resumes. Testing for a multiple gives each resume a full set of attempts.
                End::Failed(after) if !run.state().attempts.is_multiple_of(allowed) => {
                    run.record(Event::Restarted { after });
                }
                end => return Ok(end),
            }
            self.context.show_waiting("trying again", Some(pause));
            run.unless_stopped(tokio::time::sleep(pause)).await?;
            pause = pause.saturating_mul(2).min(ceiling);
        }
    }
}

/// Puts together an agent's model, tools and input, and runs its loop to the end.
pub async fn run(context: &RunContext, agent: Arc<Agent>, role: &Role, assignment: Option<&Assignment>) -> Result<End> {
    let RunContext { family, run, .. } = context;
    // A missing API key halts the family without failing the run, so it can be resumed where the key is set.
    let model = family.models.get(&agent.model, agent.reasoning_effort);
    let model = model.inspect_err(|problem| family.halt.abort(problem.clone().into()))?;
    let tools = Toolset::open(ToolContext::new(context, agent.clone(), assignment)?, role);
    let tools = &run.unless_stopped(tools).await?;

    let is_fresh = run.state().setup.is_none();
    let input = &ModelInput::new(tools, Prefix::load_or_record(tools, &model, assignment).await?)?;
    if is_fresh {
        context.hooks().run_start().await?;
    }
    let completer = Completer { context, model: &model, input };
    let judge = Judge { tools, input, assignment };
    AgentLoop { context, agent: &agent, tools, input, completer, judge }.attempts().await
}

//! The agent loop. It reads what to do next from the run's state, so resuming is no different from going on.

pub mod answer;
pub mod calls;
pub mod completion;
pub mod context;
pub mod prefix;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use self::answer::Contract;
use self::prefix::Prefix;
use super::execution::RunContext;
use crate::config::Agent;
use crate::model::Model;
use crate::tools::Toolbox;
use crate::types::event::{Event, Nudge, Sender};
use crate::types::finish::{End, TerminationReason};
use crate::types::job::{Assignment, Role};
use crate::types::message::Turn;

const DEFAULT_BACKOFF: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

pub struct AgentRun<'a> {
    pub context: &'a RunContext,
    pub agent: Arc<Agent>,
    pub role: &'a Role,
    pub assignment: Option<&'a Assignment>,
    pub model: Arc<Model>,
    pub toolbox: Toolbox,
    pub contract: Contract,
    pub prefix: Prefix,
    /// The conversation that this run continues.
    pub history: Vec<Turn>,
}

pub async fn run(context: &RunContext, agent: Arc<Agent>, role: &Role, assignment: Option<&Assignment>) -> Result<End> {
    let RunContext { family, run, loaded, workdir, .. } = context;
    let options = &context.run.start.request.options;
    // A key that is missing from this shell is no reason to end a run that another shell could finish.
    let model =
        family.models.get(&agent.model, agent.reasoning_effort).inspect_err(|it| family.abort(it.clone().into()))?;
    let output_path = assignment.map(|assignment| assignment.output_path.as_str());
    let toolbox = loaded.tools.toolbox(&agent, &workdir.workspace, output_path, family.temporary_dir(run.id));
    let toolbox = run.unless_stopped(toolbox).await?;
    let contract = Contract::of(&agent, options)?;
    let history = context::history(&family.journal, options.continues)?;
    let prefix = Prefix::default();
    let mut this = AgentRun { context, agent, role, assignment, model, toolbox, contract, prefix, history };

    let fresh = run.state().setup.is_none();
    this.prefix = this.settle_prefix()?;
    if fresh {
        context.hooks().run_start().await?;
    }
    this.attempts().await
}

impl AgentRun<'_> {
    async fn attempts(&self) -> Result<End> {
        let run = &self.context.run;
        let options = &self.context.run.start.request.options;
        let allowed = options.attempts.unwrap_or(self.agent.attempts).max(1);
        let (mut pause, ceiling) = options.backoff.unwrap_or(DEFAULT_BACKOFF);
        loop {
            match self.attempt().await? {
                // A resume that tries a failed run afresh gives it a whole round of attempts again.
                End::Failed(after) if !run.state().attempts.is_multiple_of(allowed) => {
                    run.record(Event::Restarted { after });
                }
                end => return Ok(end),
            }
            self.show_waiting("trying again", Some(pause));
            run.unless_stopped(tokio::time::sleep(pause)).await?;
            pause = pause.saturating_mul(2).min(ceiling);
        }
    }

    async fn attempt(&self) -> Result<End> {
        let run = &self.context.run;
        let told_more = || !run.state().inbox.is_empty();
        loop {
            self.context.take_slot().await?;
            let step = run.state().open_step().cloned();
            if let Some(step) = step {
                self.run_calls(&step).await?;
                self.context.take_slot().await?;
                if !step.reply.paused
                    && !told_more()
                    && let Some(end) = self.judge().await?
                    && !told_more()
                {
                    return Ok(end);
                }
            }
            let steps = run.state().attempt().iter().filter_map(|item| item.step()).count();
            if steps >= self.agent.max_steps as usize {
                let error = format!("it used all {steps} of its steps (max_steps) without finishing");
                return Ok(End::failed(TerminationReason::MaxSteps, error));
            }
            if let Some(end) = self.next_step().await? {
                return Ok(end);
            }
        }
    }

    /// Has omni say something before the agent's next step.
    pub fn nudge(&self, why: Nudge, text: impl Into<Arc<str>>) {
        self.context.run.record(Event::MessageAdded { text: text.into(), from: Sender::Omni(why) });
    }

    pub fn show_waiting(&self, why: &str, delay: Option<Duration>) {
        self.context.family.show(crate::runtime::family::Update::Waiting { run: self.context.run.id, why, delay });
    }
}

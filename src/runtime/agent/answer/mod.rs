//! Decides whether an agent is done: its answer, its schema, its output file and `verify`.

mod failed_children;
mod repetition;
mod written_call;

use std::cell::LazyCell;

use anyhow::{Context, Result};

use self::failed_children::all_children_failed;
use super::input::ModelInput;
use crate::runtime::family::Run;
use crate::runtime::tools::{MergeSubagent, Tool, ToolContext, Toolset, has_written_output, unmerged};
use crate::state::{Item, Step};
use crate::types::builtin::{CANNOT_ANSWER, FINAL_ANSWER, MERGE};
use crate::types::event::{Event, Nudge, Sender};
use crate::types::finish::{End, TerminationReason, Verification};
use crate::types::job::Assignment;
use crate::types::message::{Outcome, ToolCall, ToolResult, Turn};

/// How many times an agent is asked to fix a schema violation or a failed `verify`.
const REPAIRS: usize = 3;

const EMPTY: &str = "Your reply was empty. Go on with the task, or give your answer.";
const NOTHING_RAN: &str = "Nothing ran: you wrote a tool call as text. Make it as a real tool call. \
                           If you only meant to quote one, begin each of its lines with `> `.";
const STILL_NOTHING_RAN: &str = "You have still called no tool, so nothing has been done. Make the call, or call \
                                 cannot_answer. If you only meant to quote a call, begin each of its lines with `> `, \
                                 and say in your own words what it is.";
const KEPT_WRITING_CALLS: &str = "the model kept writing tool calls as text, so they did not run; \
                                  use a model, and a chat template on its server, that support tool calling";

pub struct Judge<'a> {
    pub tools: &'a Toolset<'a>,
    pub input: &'a ModelInput<'a>,
    pub assignment: Option<&'a Assignment>,
}

impl Judge<'_> {
    /// Returns how the run ends after its latest step, or `None` if it goes on. May add a message that tells the agent
    /// what to fix.
    pub async fn judge(&self) -> Result<Option<End>> {
        let step = self.run().state().open_step().cloned().context("there is no step to judge")?;
        if let Some(call) = accepted(&step, CANNOT_ANSWER) {
            let reason = call.arguments["reason"].as_str().filter(|reason| !reason.trim().is_empty());
            return Ok(Some(End::failed(TerminationReason::Incomplete, reason.unwrap_or("it gave up"))));
        }
        let end = if self.tools.context.schema.is_some() { self.typed_answer(&step) } else { self.plain_answer(&step) };
        match end {
            Some(end @ End::Succeeded { .. }) => self.check_claim(end).await,
            end => Ok(end),
        }
    }

    fn plain_answer(&self, step: &Step) -> Option<End> {
        if !step.calls.is_empty() {
            return self.check_for_loop();
        }
        let response = step.reply.text();
        if step.reply.cut_off {
            return Some(End::failed(
                TerminationReason::Length,
                "the answer was cut off by the output limit; raise max_tokens",
            ));
        }
        if response.trim().is_empty() {
            return self
                .nudge_unless_spent_in_a_row(Nudge::Empty, 1, EMPTY)
                .then(|| End::failed(TerminationReason::Incomplete, "the model's replies were empty"));
        }
        if self.holds_written_call(&response) {
            return self
                .nudge_unless_spent_in_a_row(Nudge::WrittenCall, 2, NOTHING_RAN)
                .then(|| End::failed(TerminationReason::Incomplete, KEPT_WRITING_CALLS));
        }
        // "I have written the file" is a common reply to being told that nothing ran.
        if self.nudges_in_a_row(Nudge::WrittenCall) > 0 && !explains_a_quotation(&response) {
            return self
                .nudge_unless_spent_in_a_row(Nudge::WrittenCall, 2, STILL_NOTHING_RAN)
                .then(|| End::failed(TerminationReason::Incomplete, KEPT_WRITING_CALLS));
        }
        Some(End::Succeeded { response, output: None })
    }

    /// Warns a looping agent once, and fails its run the next time.
    fn check_for_loop(&self) -> Option<End> {
        let warning = "You keep making the same calls and getting the same results. Do something else, or answer.";
        let is_looping = repetition::is_looping(&self.run().state());
        (is_looping && self.nudge_unless_spent(Nudge::Repeating, 1, warning.to_owned()))
            .then(|| End::failed(TerminationReason::ToolLoop, "it kept repeating the same calls, though it was told"))
    }

    fn holds_written_call(&self, text: &str) -> bool {
        let turns = LazyCell::new(|| self.input.conversation().turns);
        let was_read = |line: &str| {
            let gave_it = |turn: &Turn| match turn {
                Turn::Step { results, .. } => results.iter().any(|result| result.text.contains(line)),
                Turn::User(_) => false,
            };
            turns.iter().any(gave_it)
        };
        written_call::is_in(text, &self.input.tools(), was_read)
    }

    fn typed_answer(&self, step: &Step) -> Option<End> {
        if let Some(ToolCall { arguments, .. }) = accepted(step, FINAL_ANSWER) {
            return Some(End::Succeeded { response: arguments.to_string(), output: Some(arguments.clone()) });
        }
        let wrote_call = step.calls.is_empty() && self.holds_written_call(&step.reply.text());
        let violation = match answers(step, FINAL_ANSWER).next() {
            Some((_, result)) => result.text.to_string(),
            None if wrote_call => format!("{NOTHING_RAN} Answer by calling {FINAL_ANSWER}."),
            None if step.calls.is_empty() => {
                format!("Answer by calling {FINAL_ANSWER}, or give up with {CANNOT_ANSWER}.")
            }
            None => return self.check_for_loop(),
        };
        let violates = |step: &&Step| {
            step.calls.is_empty() || answers(step, FINAL_ANSWER).any(|(_, result)| result.outcome != Outcome::Success)
        };
        let violations = self.run().state().attempt_steps().filter(violates).count();
        if violations > REPAIRS {
            let error = match wrote_call {
                true => KEPT_WRITING_CALLS.to_owned(),
                false => format!("its answer never met the schema. {violation}"),
            };
            return Some(End::failed(TerminationReason::SchemaUnmet, error));
        }
        if step.calls.is_empty() {
            self.run().nudge(Nudge::SchemaUnmet, violation);
        }
        None
    }

    /// Checks the agent's claim to be done: its output file, its children's unmerged work, and `verify`.
    async fn check_claim(&self, claimed: End) -> Result<Option<End>> {
        if let Some(assignment) = self.assignment
            && !has_written_output(&self.tools.context)?
        {
            let Assignment { name, output_path, .. } = assignment;
            let error = format!("Subagent '{name}' did not create the requested output: {output_path}");
            return Ok(Some(End::failed(TerminationReason::MissingOutput, error)));
        }
        if self.remind_of_unmerged()? {
            return Ok(None);
        }
        let ToolContext { caller, agent, .. } = &self.tools.context;
        let command = caller.run.start.request.options.verify.as_ref().or(agent.verify.as_ref());
        let Some(command) = command.cloned() else { return self.accept(claimed).map(Some) };
        caller.show_waiting("verifying", None);
        let result = self.tools.verify(&command).await?;
        let output = result.text[result.text.ceil_char_boundary(result.text.len().saturating_sub(4000))..].to_owned();
        let passed = result.outcome == Outcome::Success;
        let failure = format!("`{command}` failed:\n{output}");
        self.run().record(Event::Verified(Verification { command, passed, output }));
        if passed {
            return self.accept(claimed).map(Some);
        }
        let spent = result.outcome == Outcome::Denied
            || self.nudge_unless_spent(
                Nudge::VerifyFailed,
                REPAIRS,
                format!("The check {failure}\nFix the cause, then answer again."),
            );
        Ok(spent.then(|| End::failed(TerminationReason::VerifyFailed, failure)))
    }

    /// Accepts the answer, unless all of the agent's children failed. This runs after `verify`, because a failed
    /// `verify` gives the lead a chance to do the work itself.
    fn accept(&self, claimed: End) -> Result<End> {
        Ok(match (all_children_failed(self.run(), &self.tools.context.caller.family.journal)?, claimed) {
            (Some(cause), End::Succeeded { response, .. }) => {
                End::failed(TerminationReason::Incomplete, format!("{cause}\nIt answered: {response:.2000}"))
            }
            (_, claimed) => claimed,
        })
    }

    /// Reminds the agent of its children's unmerged work, and returns whether it did. It does so only once, and only if
    /// the agent has steps left to act on it.
    fn remind_of_unmerged(&self) -> Result<bool> {
        let steps = self.run().state().attempt_steps().count();
        if steps + 2 > self.tools.context.agent.max_steps as usize || self.run().state().nudges(Nudge::Unmerged) > 0 {
            return Ok(false);
        }
        if !MergeSubagent.is_implied(&self.tools.context) {
            return Ok(false);
        }
        let Some(children) = unmerged(self.tools.context.caller)? else { return Ok(false) };
        let choice = format!("Merge what you want with {MERGE}, then give your whole answer again.");
        self.run().nudge(Nudge::Unmerged, format!("This work is not in your workspace: {children}. {choice}"));
        Ok(true)
    }

    /// Sends the agent back to work with `text`. Returns true instead if that has happened `most` times already.
    fn nudge_unless_spent(&self, why: Nudge, most: usize, text: String) -> bool {
        let spent = self.run().state().nudges(why) >= most;
        if !spent {
            self.run().nudge(why, text);
        }
        spent
    }

    /// Like [`Self::nudge_unless_spent`], but counts only since the agent's last real call, so that occasional slips do not end a
    /// long run.
    fn nudge_unless_spent_in_a_row(&self, why: Nudge, most: usize, text: &str) -> bool {
        let spent = self.nudges_in_a_row(why) >= most;
        if !spent {
            self.run().nudge(why, text);
        }
        spent
    }

    /// How many nudges of this kind the agent has had since its last real call.
    fn nudges_in_a_row(&self, why: Nudge) -> usize {
        let state = self.run().state();
        let since = state.attempt().iter().rev().take_while(|it| it.step().is_none_or(|step| step.calls.is_empty()));
        since.filter(|item| matches!(item, Item::Message { from, .. } if *from == Sender::Omni(why))).count()
    }

    fn run(&self) -> &Run {
        &self.tools.context.caller.run
    }
}

/// Whether a reply quotes something, and has words of its own too.
fn explains_a_quotation(reply: &str) -> bool {
    let mut lines = reply.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("```"));
    lines.clone().any(|line| line.starts_with('>')) && lines.any(|line| !line.starts_with('>'))
}

fn accepted<'a>(step: &'a Step, tool: &'a str) -> Option<&'a ToolCall> {
    answers(step, tool).find(|(_, result)| result.outcome == Outcome::Success).map(|(call, _)| call)
}

fn answers<'a>(step: &'a Step, tool: &'a str) -> impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> {
    let calls = step.reply.calls().zip(&step.calls).filter(move |(call, _)| call.name == tool);
    calls.filter_map(|(call, ran)| Some((call, ran.result.as_ref()?)))
}

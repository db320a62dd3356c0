//! Decides whether an agent is done: its answer, its schema, its output file and `verify`.

pub mod written_call;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::AgentRun;
use crate::config::Agent;
use crate::runtime::tools::merge_subagent;
use crate::state::{Item, Step};
use crate::types::builtin::{CANNOT_ANSWER, FILE_TOOLS, FINAL_ANSWER, MERGE};
use crate::types::event::{Event, Nudge, Sender};
use crate::types::finish::{End, TerminationReason, Verification};
use crate::types::job::{Assignment, Options};
use crate::types::message::{Outcome, ToolCall, ToolResult, ToolSpec, Turn};
use crate::types::problem::Problem;
use crate::types::schema::Validator;

/// How often a violation or a failed check goes back to the agent.
const REPAIRS: usize = 3;

const EMPTY: &str = "Your reply was empty. Go on with the task, or give your answer.";
const NOTHING_RAN: &str = "Nothing ran: you wrote a tool call as text. Make it as a real tool call. \
                           If you only meant to quote one, begin each of its lines with `> `.";
const KEPT_WRITING_CALLS: &str = "the model kept writing tool calls as text, so they did not run; \
                                  use a model, and a chat template on its server, that support tool calling";

/// What an answer has to meet.
pub struct Contract {
    schema: Option<(Arc<Value>, Validator)>,
    verify: Option<String>,
}

impl Contract {
    pub fn of(agent: &Agent, options: &Options) -> Result<Self, Problem> {
        let schema = options.schema.clone().or_else(|| agent.output_schema.clone().map(Arc::new));
        let schema = schema.map(|schema| Validator::new(&schema).map(|validator| (schema, validator)));
        let verify = options.verify.clone().or_else(|| agent.verify.clone());
        Ok(Self { schema: schema.transpose().map_err(Problem::new)?, verify })
    }

    /// Every word here is sent with every request of every agent.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let spec =
            |name: &str, text: &str, parameters| ToolSpec { name: name.into(), description: text.into(), parameters };
        let answer = self.schema.as_ref().map(|(schema, _)| {
            spec(FINAL_ANSWER, "Give your answer. This is the only way to finish.", Value::clone(schema))
        });
        let reason = json!({"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]});
        answer.into_iter().chain([spec(CANNOT_ANSWER, "Call this if you could not do the task.", reason)]).collect()
    }

    /// The result of a call that answers. `None` for any other call.
    pub fn take(&self, call: &ToolCall) -> Option<ToolResult> {
        match (call.name.as_str(), &self.schema) {
            (CANNOT_ANSWER, _) => Some(ToolResult::success("Noted.")),
            (FINAL_ANSWER, Some((_, validator))) => Some(match validator.check(&call.arguments) {
                Ok(()) => ToolResult::success("Accepted."),
                Err(why) => ToolResult::error(format!("The answer does not match the schema: {why}")),
            }),
            _ => None,
        }
    }
}

impl AgentRun<'_> {
    /// How the run ends after its latest step. `None` if it goes on, perhaps having been told why.
    pub async fn judge(&self) -> Result<Option<End>> {
        let step = self.context.run.state().open_step().cloned().context("there is no step to judge")?;
        if let Some(call) = accepted(&step, CANNOT_ANSWER) {
            let reason = call.arguments["reason"].as_str().filter(|reason| !reason.trim().is_empty());
            return Ok(Some(End::failed(TerminationReason::Incomplete, reason.unwrap_or("it gave up"))));
        }
        let end = if self.contract.schema.is_some() { self.typed_answer(&step) } else { self.plain_answer(&step) };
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
                .again_in_a_row(Nudge::Empty, 1, EMPTY)
                .then(|| End::failed(TerminationReason::Incomplete, "the model's replies were empty"));
        }
        if self.holds_written_call(&response) {
            return self
                .again_in_a_row(Nudge::WrittenCall, 2, NOTHING_RAN)
                .then(|| End::failed(TerminationReason::Incomplete, KEPT_WRITING_CALLS));
        }
        Some(End::Succeeded { response, output: None })
    }

    fn holds_written_call(&self, text: &str) -> bool {
        let turns = LazyCell::new(|| self.conversation().turns);
        let was_read = |line: &str| {
            let gave_it = |turn: &Turn| match turn {
                Turn::Step { results, .. } => results.iter().any(|result| result.text.contains(line)),
                Turn::User(_) => false,
            };
            turns.iter().any(gave_it)
        };
        written_call::is_in(text, &self.tools_on_offer(), was_read)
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
        let violations = self.context.run.state().attempt().iter().filter_map(Item::step).filter(violates).count();
        if violations > REPAIRS {
            let error = match wrote_call {
                true => KEPT_WRITING_CALLS.to_owned(),
                false => format!("its answer never met the schema. {violation}"),
            };
            return Some(End::failed(TerminationReason::SchemaUnmet, error));
        }
        if step.calls.is_empty() {
            self.nudge(Nudge::SchemaUnmet, violation);
        }
        None
    }

    /// "Done" is only a claim until omni has looked.
    async fn check_claim(&self, claimed: End) -> Result<Option<End>> {
        if let Some(assignment) = self.assignment
            && !self.wrote(assignment)?
        {
            let Assignment { name, output_path, .. } = assignment;
            let error = format!("Subagent '{name}' did not create the requested output: {output_path}");
            return Ok(Some(End::failed(TerminationReason::MissingOutput, error)));
        }
        if self.remind_of_unmerged()? {
            return Ok(None);
        }
        let Some(command) = self.contract.verify.clone() else { return self.accept(claimed).map(Some) };
        self.show_waiting("verifying", None);
        let result = self.verify(&command).await?;
        let output = result.text[result.text.ceil_char_boundary(result.text.len().saturating_sub(4000))..].to_owned();
        let passed = result.outcome == Outcome::Success;
        let failure = format!("`{command}` failed:\n{output}");
        self.context.run.record(Event::Verified(Verification { command, passed, output }));
        if passed {
            return self.accept(claimed).map(Some);
        }
        let spent = result.outcome == Outcome::Denied
            || self.again(
                Nudge::VerifyFailed,
                REPAIRS,
                format!("The check {failure}\nFix the cause, then answer again."),
            );
        Ok(spent.then(|| End::failed(TerminationReason::VerifyFailed, failure)))
    }

    /// This comes after `verify`, whose failure sends a lead back to do the work itself.
    fn accept(&self, claimed: End) -> Result<End> {
        Ok(match (self.all_children_failed()?, claimed) {
            (Some(cause), End::Succeeded { response, .. }) => {
                End::failed(TerminationReason::Incomplete, format!("{cause}\nIt answered: {response:.2000}"))
            }
            (_, claimed) => claimed,
        })
    }

    /// Once, and not when there is no step left to act on it.
    fn remind_of_unmerged(&self) -> Result<bool> {
        let steps = self.context.run.state().attempt().iter().filter_map(Item::step).count();
        if steps + 2 > self.agent.max_steps as usize || self.context.run.state().nudges(Nudge::Unmerged) > 0 {
            return Ok(false);
        }
        let Some(children) = merge_subagent::unmerged(self)? else { return Ok(false) };
        let choice = format!("Merge what you want with {MERGE}, then give your whole answer again.");
        self.nudge(Nudge::Unmerged, format!("This work is not in your workspace: {children}. {choice}"));
        Ok(true)
    }

    /// Sends the agent back to work, unless it has been sent back `most` times already; then gives true.
    fn again(&self, why: Nudge, most: usize, text: String) -> bool {
        let spent = self.context.run.state().nudges(why) >= most;
        if !spent {
            self.nudge(why, text);
        }
        spent
    }

    /// The same, counting only since the agent's last real call: a slip now and then does not end a long run.
    fn again_in_a_row(&self, why: Nudge, most: usize, text: &str) -> bool {
        let spent = {
            let state = self.context.run.state();
            let since =
                state.attempt().iter().rev().take_while(|it| it.step().is_none_or(|step| step.calls.is_empty()));
            since.filter(|item| matches!(item, Item::Message { from, .. } if *from == Sender::Omni(why))).count()
                >= most
        };
        if !spent {
            self.nudge(why, text);
        }
        spent
    }

    /// Whether the output file is there, and this worker touched it: by a file tool, or while a program of its ran.
    fn wrote(&self, assignment: &Assignment) -> Result<bool> {
        let workspace = &self.context.workdir.workspace;
        let path = workspace.output_path(&assignment.output_path).map_err(anyhow::Error::msg)?;
        let Some(file) = workspace.host_path(&path).metadata().ok().filter(|file| file.is_file()) else {
            return Ok(false);
        };
        // File times come from a coarser clock than the journal's.
        let modified = file.modified()? + Duration::from_millis(10);
        let state = self.context.run.state();
        let touched = state.all_steps().flat_map(|step| step.reply.calls().zip(&step.calls)).any(|(call, ran)| {
            if FILE_TOOLS.contains(&call.name.as_str()) {
                ran.changed
                    && ran.intended.iter().any(|change| workspace.identity(&change.path) == workspace.identity(&path))
            } else {
                ran.started_at.is_some_and(|at| modified >= SystemTime::UNIX_EPOCH + Duration::from_millis(at))
            }
        });
        Ok(touched)
    }
}

fn accepted<'a>(step: &'a Step, tool: &'a str) -> Option<&'a ToolCall> {
    answers(step, tool).find(|(_, result)| result.outcome == Outcome::Success).map(|(call, _)| call)
}

fn answers<'a>(step: &'a Step, tool: &'a str) -> impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> {
    let calls = step.reply.calls().zip(&step.calls).filter(move |(call, _)| call.name == tool);
    calls.filter_map(|(call, ran)| Some((call, ran.result.as_ref()?)))
}

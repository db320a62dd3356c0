//! What the display needs to know about one run. Its text has had escape sequences and control characters removed.

use std::sync::Arc;
use std::time::Duration;

use super::format;
use super::gauge::Tally;
use super::text::one_line;
use crate::state::{Item, RunState, Status};
use crate::types::event::{self, Approval, Entry, Event, Millis, Pause, Setup};
use crate::types::finish::{End, Finish};
use crate::types::id::{CallId, RunId};
use crate::types::job::{Job, Start};
use crate::types::message::Reply;
use crate::view::naming::Naming;

pub(super) enum Kind {
    Agent,
    Map(Tally),
    Program { done: usize },
}

pub(super) struct Row {
    pub id: RunId,
    pub parent: Option<RunId>,
    pub call: Option<CallId>,
    pub depth: usize,
    pub kind: Kind,
    pub in_map: bool,
    /// For a map, its template, which is used to work out a label for each item.
    template: Option<Arc<str>>,
    pub name: String,
    pub profile: String,
    pub model: String,
    pub output_path: Option<String>,
    /// The number of steps in the current attempt.
    pub steps: usize,
    pub max_steps: u32,
    pub attempts: u32,
    pub tokens: u64,
    /// When it began to work, or this process began to follow it. `None` while it is queued.
    pub since: Option<Millis>,
    pub model_call: Option<ModelCall>,
    /// The calls of the latest step.
    pub calls: Vec<ToolCall>,
    pub asks: Vec<Arc<Approval>>,
    /// Why it waits, and until when.
    pub delay: Option<(String, Option<Millis>)>,
    pub pause: Option<Pause>,
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ModelCall {
    Thinking,
    Writing,
}

pub(super) struct ToolCall {
    pub label: String,
    pub running: bool,
}

pub(super) struct Ending {
    pub at: Millis,
    pub status: Status,
    pub error: String,
    /// How many files changed in its worktree.
    pub changed: Option<usize>,
}

impl Row {
    pub fn new(id: RunId, start: &Start, parent: Option<&Self>, at: Millis) -> Self {
        let naming = Naming::of(start, parent.and_then(|parent| parent.template.as_deref()));
        let (kind, template) = match &start.request.job {
            Job::Agent { .. } => (Kind::Agent, None),
            Job::Map(map) => (Kind::Map(Tally::new(map.count)), Some(start.request.message.clone())),
            Job::Program { .. } => (Kind::Program { done: 0 }, None),
        };
        Self {
            id,
            parent: start.parent,
            call: start.call,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            since: (parent.is_none() || !matches!(kind, Kind::Agent)).then_some(at),
            kind,
            in_map: parent.is_some_and(|parent| parent.in_map || parent.template.is_some()),
            template,
            name: one_line(naming.label),
            profile: naming.profile.or(naming.about).map(one_line).unwrap_or_default(),
            model: String::new(),
            output_path: naming.output_path.map(one_line),
            steps: 0,
            max_steps: 0,
            attempts: 1,
            tokens: 0,
            model_call: None,
            calls: Vec::new(),
            asks: Vec::new(),
            delay: None,
            pause: None,
            ending: None,
        }
    }

    /// Brings the row up to date with a run that was loaded from the journal.
    pub fn restore(&mut self, state: &RunState) {
        let now = event::now();
        state.setup.iter().for_each(|setup| self.prepare(setup, now));
        let earlier = state.all_steps().count() - state.attempt().iter().filter_map(Item::step).count();
        self.steps = (state.steps as usize).saturating_sub(earlier);
        self.attempts = state.attempts;
        self.tokens = state.usage.tokens();
        self.model_call = state.requested.map(|_| ModelCall::Thinking);
        if let Some(step) = state.open_step() {
            let shown = step.reply.calls().zip(&step.calls).map(|(request, call)| ToolCall {
                label: format::call(&request.name, call.arguments(request)),
                running: call.started_at.is_some() && call.result.is_none(),
            });
            self.calls = shown.collect();
        }
        self.asks = state.undecided().cloned().collect();
        state.finish.iter().for_each(|finish| self.finish(finish, now));
    }

    pub fn apply(&mut self, Entry { at, event, .. }: &Entry) {
        self.delay = None;
        match event {
            Event::Prepared(setup) => self.prepare(setup, *at),
            Event::ModelRequested { .. } => {
                self.model_call = Some(ModelCall::Thinking);
                self.pause = None;
                self.calls.clear();
            }
            Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } | Event::Compacted { usage, .. } => {
                self.model_call = None;
                self.tokens = self.tokens.saturating_add(usage.tokens());
                if let Event::ModelReplied { reply, .. } = event {
                    self.steps += 1;
                    self.list_calls(reply);
                }
            }
            Event::ApprovalRequested(approval) => self.asks.push(approval.clone()),
            Event::ApprovalDecided { approval, .. } => self.asks.retain(|ask| ask.id != *approval),
            Event::CallEdited { call, tool_name, arguments } => {
                self.calls.get_mut(call.index).into_iter().for_each(|it| it.label = format::call(tool_name, arguments));
            }
            Event::CallStarted { call, .. } => {
                self.pause = None;
                self.set_running(*call, true);
            }
            Event::CallFinished { call, .. } => {
                self.asks.retain(|ask| ask.call != *call);
                self.set_running(*call, false);
            }
            Event::Restarted { .. } => {
                self.steps = 0;
                self.attempts += 1;
                self.ending = None;
            }
            Event::Finished(finish) => self.finish(finish, *at),
            Event::Paused(pause) => self.pause = Some(pause.clone()),
            Event::Driven { .. } => self.pause = None,
            _ => {}
        }
    }

    pub fn receive_text(&mut self) {
        self.model_call = Some(ModelCall::Writing);
        self.delay = None;
    }

    pub fn wait(&mut self, why: &str, delay: Option<Duration>) {
        let until = delay.map(|delay| event::now().saturating_add(delay.as_millis() as Millis));
        self.delay = Some((one_line(why), until));
    }

    fn prepare(&mut self, setup: &Setup, at: Millis) {
        self.model = one_line(&format::model(&setup.model, setup.effort.map(|effort| effort.name())));
        self.max_steps = setup.max_steps;
        self.since.get_or_insert(at);
    }

    fn list_calls(&mut self, reply: &Reply) {
        let labels = reply.calls().map(|call| format::call(&call.name, &call.arguments));
        self.calls = labels.map(|label| ToolCall { label, running: false }).collect();
    }

    fn set_running(&mut self, call: CallId, running: bool) {
        if let Some(call) = self.calls.get_mut(call.index) {
            call.running = running;
        }
    }

    fn finish(&mut self, finish: &Finish, at: Millis) {
        let error = if let End::Failed(failure) = &finish.end { one_line(&failure.error) } else { String::new() };
        let changed = finish.receipt.as_ref().map(|receipt| receipt.changes.len());
        self.ending = Some(Ending { at, status: Status::of_end(&finish.end), error, changed });
        self.asks.clear();
    }

    pub fn status(&self) -> Status {
        match (&self.ending, &self.pause) {
            (Some(ending), _) => ending.status,
            _ if !self.asks.is_empty() => Status::AwaitingApproval,
            (_, Some(Pause::Budget(_))) => Status::AwaitingBudget,
            (_, Some(Pause::Signal | Pause::Timeout | Pause::Outage(_))) => Status::Interrupted,
            _ if self.since.is_none() => Status::Starting,
            _ => Status::Working,
        }
    }

    pub fn time(&self, now: Millis) -> Duration {
        let end = self.ending.as_ref().map_or(now, |ending| ending.at);
        format::between(self.since.unwrap_or(end), end)
    }

    /// How it ended, in a few words: `5 steps  → audit/tests.md`.
    pub fn result(&self) -> Option<String> {
        let Ending { status, error, changed, .. } = self.ending.as_ref()?;
        Some(match status {
            Status::Succeeded => {
                let steps = matches!(self.kind, Kind::Agent).then(|| format::count(self.steps, "step"));
                let changed = changed.map(|files| format!("{} changed", format::count(files, "file")));
                let output = self.output_path.as_ref().map(|path| format!("→ {path}"));
                format::joined([steps, changed, output].into_iter().flatten(), "  ")
            }
            Status::Failed => error.clone(),
            other => other.name().to_owned(),
        })
    }
}

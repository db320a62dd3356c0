//! A family's entries folded into a tree, which every form of the trace is read from.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::stops::{Stop, stops};
use crate::state::{Call, RunState, Status, Step};
use crate::types::event::{Approval, Decision, Entry, Event, Millis};
use crate::types::finish::{End, Failure};
use crate::types::id::{CallId, RunId};
use crate::types::job::Job;
use crate::types::message::{Outcome, ToolCall};
use crate::types::usage::Usage;
use crate::view::naming::Naming;

pub struct Family {
    /// In the order of their starts, so the root is first and parents precede children.
    members: IndexMap<RunId, Member>,
    pub driven: bool,
    pub stops: Vec<Stop>,
    /// Each with the number of times that it was given.
    pub warnings: IndexMap<String, usize>,
}

pub struct Member {
    pub state: RunState,
    pub status: Status,
    /// With its children's.
    pub total_usage: Usage,
    /// The latest event of its own or of a run below it; now, while it is working.
    pub last_at: Millis,
    /// It, or a run below it, waits for a decision.
    asking: bool,
    children: Vec<RunId>,
    children_by_call: HashMap<Option<CallId>, Vec<RunId>>,
}

/// How a call ended, or why it has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// It, or a child that it started, waits for a person.
    AwaitingApproval,
    /// A call that has not ended yet is `unknown`.
    #[serde(untagged)]
    Ended(Outcome),
}

impl CallOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "awaiting_approval",
            Self::Ended(Outcome::Success) => "success",
            Self::Ended(Outcome::Error) => "error",
            Self::Ended(Outcome::Denied) => "denied",
            Self::Ended(Outcome::Timeout) => "timeout",
            Self::Ended(Outcome::Cancelled) => "cancelled",
            Self::Ended(Outcome::Unknown) => "unknown",
        }
    }
}

/// Everything about one tool call.
pub struct CallView<'a> {
    pub id: CallId,
    pub request: &'a ToolCall,
    pub record: &'a Call,
    pub outcome: CallOutcome,
    pub approvals: Vec<&'a (Arc<Approval>, Option<Arc<Decision>>)>,
    pub children: Vec<&'a Member>,
}

impl CallView<'_> {
    pub fn arguments(&self) -> &Value {
        self.record.arguments(self.request)
    }
}

impl Family {
    /// `None` if the entries start no run. `driven_at` is the time, if a process holds the family now.
    pub fn fold(entries: &[Entry], driven_at: Option<Millis>) -> Option<Self> {
        let mut members: IndexMap<RunId, Member> = IndexMap::new();
        let mut warnings = IndexMap::new();
        for entry in entries {
            if let Event::Warned(text) = &entry.event {
                *warnings.entry(text.clone()).or_default() += 1;
            } else if let Event::Started(start) = &entry.event {
                members.insert(entry.run, Member::new(RunState::new(entry.run, start.clone(), entry.at)));
                if let Some(parent) = start.parent.and_then(|parent| members.get_mut(&parent)) {
                    parent.children.push(entry.run);
                    parent.children_by_call.entry(start.call).or_default().push(entry.run);
                }
            } else if let Some(member) = members.get_mut(&entry.run) {
                member.state.apply(entry);
            }
        }
        let pause = members.first()?.1.state.pause.clone();
        let driven = driven_at.is_some();
        for index in (0..members.len()).rev() {
            let Member { state, status, total_usage, last_at, asking, .. } = &mut members[index];
            *total_usage += state.usage;
            *last_at = driven_at.filter(|_| state.finish.is_none()).unwrap_or(state.updated_at.max(*last_at));
            *asking |= state.undecided().next().is_some();
            let is_agent = matches!(state.start.request.job, Job::Agent { .. });
            let admitted = state.admitted_at.is_some() || index == 0 || !is_agent;
            *status = match &state.finish {
                Some(finish) => Status::of_end(&finish.end),
                None => Status::of_unfinished(admitted, *asking, pause.as_ref(), driven),
            };
            let parent = state.start.parent;
            let usage = *total_usage;
            let last_at = *last_at;
            let asking = *asking;
            if let Some(parent) = parent.and_then(|parent| members.get_mut(&parent)) {
                parent.total_usage += usage;
                parent.last_at = parent.last_at.max(last_at);
                parent.asking = parent.asking || asking;
            }
        }
        let stops = stops(entries, !driven && members[0].state.finish.is_none());
        Some(Self { members, driven, stops, warnings })
    }

    /// For how long the family had run by then, without its stops.
    pub fn clock(&self, at: Millis) -> Millis {
        let stopped = self.stops.iter().map(|stop| at.clamp(stop.from_ms, stop.to_ms) - stop.from_ms);
        at.saturating_sub(self.root().state.started_at + stopped.sum::<Millis>())
    }

    pub fn root(&self) -> &Member {
        &self.members[0]
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.values()
    }

    pub fn parent(&self, member: &Member) -> Option<&Member> {
        self.members.get(&member.state.start.parent?)
    }

    pub fn children(&self, member: &Member) -> Vec<&Member> {
        member.children.iter().map(|child| &self.members[child]).collect()
    }

    /// The children that one call started or, with `None`, that a map or a program did.
    pub fn started_by(&self, member: &Member, call: Option<CallId>) -> Vec<&Member> {
        member.children_by_call.get(&call).into_iter().flatten().map(|child| &self.members[child]).collect()
    }

    pub fn naming<'a>(&self, member: &'a Member) -> Naming<'a> {
        let parent = self.parent(member).map(|parent| &parent.state.start.request);
        let template = parent.filter(|request| matches!(request.job, Job::Map(_))).map(|request| &*request.message);
        Naming::of(&member.state.start, template)
    }

    pub fn calls<'a>(&'a self, member: &'a Member, step: &'a Step) -> impl Iterator<Item = CallView<'a>> {
        step.reply.calls().zip(&step.calls).enumerate().map(move |(index, (request, record))| {
            let id = CallId { step: step.number, index };
            let approvals: Vec<_> = member.state.approvals.values().filter(|(asked, _)| asked.call == id).collect();
            let children = self.started_by(member, Some(id));
            let asking = approvals.iter().any(|(_, decision)| decision.is_none());
            let outcome = match &record.result {
                Some(result) => CallOutcome::Ended(result.outcome),
                None if member.state.finish.is_some() => CallOutcome::Ended(Outcome::Cancelled),
                None if asking || children.iter().any(|child| child.asking) => CallOutcome::AwaitingApproval,
                None => CallOutcome::Ended(Outcome::Unknown),
            };
            CallView { id, request, record, outcome, approvals, children }
        })
    }
}

impl Member {
    fn new(state: RunState) -> Self {
        Self {
            state,
            status: Status::Starting,
            total_usage: Usage::default(),
            last_at: 0,
            asking: false,
            children: Vec::new(),
            children_by_call: HashMap::new(),
        }
    }

    pub fn model(&self) -> Option<&str> {
        self.state.setup.as_ref().map(|setup| &*setup.model)
    }

    pub fn effort(&self) -> Option<&'static str> {
        Some(self.state.setup.as_ref()?.effort?.name())
    }

    pub fn response(&self) -> Option<&str> {
        if let End::Succeeded { response, .. } = &self.state.finish.as_ref()?.end { Some(response) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let End::Failed(failure) = &self.state.finish.as_ref()?.end { Some(failure) } else { None }
    }
}

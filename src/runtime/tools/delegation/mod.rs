//! The tools by which a model starts children: `delegate_<name>` and `spawn_subagents`.

pub mod arguments;
pub mod failure;
pub mod results;
pub mod specs;

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use self::results::{delegated, spawned};
use crate::config::Agent;
use crate::runtime::agent::AgentRun;
use crate::runtime::execution::{Child, Deadline, RunContext};
use crate::runtime::family::Activity;
use crate::runtime::gate::Verdict;
use crate::state::Step;
use crate::types::action::{Action, Capability, Preview};
use crate::types::builtin::{SPAWN, starts_children};
use crate::types::finish::Finish;
use crate::types::id::{CallId, RunId};
use crate::types::job::{Job, Request, Role};
use crate::types::message::{ToolCall, ToolResult};

const MOST_WORKERS: usize = 15;

/// The children that one call would start.
pub struct Batch {
    call: CallId,
    deadline: Option<Deadline>,
    pub members: Vec<Member>,
}

pub struct Member {
    pub action: Action,
    pub arguments: Value,
    pub preview: Preview,
    name: String,
    request: Request,
}

impl AgentRun<'_> {
    fn declared(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.agent.sub_agents.iter().filter_map(|name| self.context.loaded.team.agents.get(name))
    }
}

impl Member {
    fn new(tool: &str, name: String, agent: &Agent, arguments: &Value, request: Request) -> Self {
        let (profile, assignment) = match &request.job {
            Job::Agent { role: Role::Worker { profile, .. }, assignment } => (profile.clone(), assignment.as_ref()),
            _ => (None, None),
        };
        let resource = Some(profile.clone().unwrap_or_else(|| name.clone()));
        let preview = Preview::Child {
            name: name.clone(),
            profile,
            model: agent.model.model.clone(),
            effort: agent.reasoning_effort.map(|effort| effort.name().to_owned()),
            task: request.message.to_string(),
            role: assignment.map(|assignment| assignment.role.clone()),
            output_path: assignment.map(|assignment| assignment.output_path.clone()),
        };
        let action = Action { resource, ..Action::new(Capability::Spawn, tool) };
        Self { action, arguments: arguments.clone(), preview, name, request }
    }

    fn output_path(&self) -> Option<&str> {
        if let Preview::Child { output_path, .. } = &self.preview { output_path.as_deref() } else { None }
    }
}

/// What a child is found by: the call that started it, and its place in that call.
pub fn child_key(call: CallId, part: usize) -> String {
    format!("call {call} {part}")
}

/// The ids that the children of one of `parent`'s steps can have. Not all of them need exist.
pub fn children_of(parent: RunId, step: &Step) -> impl Iterator<Item = RunId> {
    let calls = step.reply.calls().enumerate().filter(|(_, call)| starts_children(&call.name));
    calls.flat_map(move |(index, call)| {
        let parts = if call.name == SPAWN { MOST_WORKERS } else { 1 };
        (0..parts).map(move |part| parent.child(&child_key(CallId { step: step.number, index }, part)))
    })
}

type Ended = Result<(RunId, Arc<Finish>), String>;

impl Batch {
    /// A call's arguments with a person's edit of each part laid over them. `None` if no part was edited.
    pub fn edited(call: &ToolCall, edit: impl Fn(usize) -> Option<Value>) -> Option<Value> {
        if call.name != SPAWN {
            return edit(0).filter(|edited| *edited != call.arguments);
        }
        let mut arguments = call.arguments.clone();
        for (part, worker) in arguments.get_mut("subagents")?.as_array_mut()?.iter_mut().enumerate() {
            if let Some(edited) = edit(part) {
                *worker = edited;
            }
        }
        (arguments != call.arguments).then_some(arguments)
    }

    /// How many children the budget has yet to be charged for.
    pub fn new_children(&self, parent: &RunContext, verdicts: &[Verdict]) -> Result<usize> {
        let allowed = (0..self.members.len()).filter(|part| verdicts[*part].is_ok());
        allowed
            .map(|part| {
                Ok(usize::from(parent.family.find(parent.run.id.child(&child_key(self.call, part)))?.is_none()))
            })
            .sum()
    }

    pub async fn run(self, parent: &RunContext, activity: &Activity, verdicts: &[Verdict]) -> Result<ToolResult> {
        // The call counts as working until all have started, however quickly the first one parks.
        let starting = activity.fork();
        let start = |(part, (member, verdict)): (usize, (&Member, &Verdict))| {
            let key = child_key(self.call, part);
            let call = Some(self.call);
            let loaded = parent.loaded.clone();
            let request = member.request.clone();
            let child = Child { key, call, loaded, request, deadline: self.deadline, afresh: false, slot: None };
            let started = verdict.clone().map(|_| parent.start_child(activity, child));
            async move {
                Ok(match started {
                    Ok(child) => {
                        let child = child?;
                        Ok((child.id(), child.finish().await?))
                    }
                    Err(denial) => Err(denial),
                })
            }
        };
        let children: Vec<_> = self.members.iter().zip(verdicts).enumerate().map(start).collect();
        drop(starting);
        parent.release_slot();
        let ended = join_all(children).await.into_iter().collect::<Result<Vec<Ended>>>()?;
        Ok(match (self.members.as_slice(), ended.as_slice()) {
            ([member], [Ok((id, finish))]) if member.output_path().is_none() => delegated(&member.name, *id, finish),
            (members, ended) => spawned(members, ended),
        })
    }
}

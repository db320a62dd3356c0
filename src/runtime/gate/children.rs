//! The children that one call would start.

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::clearance::Verdict;
use crate::config::Agent;
use crate::runtime::execution::{Child, ChildRun, Deadline, RunContext, start_child};
use crate::runtime::family::Activity;
use crate::types::action::{Action, Capability, Preview};
use crate::types::finish::Finish;
use crate::types::id::{CallId, RunId};
use crate::types::job::{Job, Request, Role};
use crate::types::message::ToolResult;

pub struct Batch {
    pub children: Vec<ProposedChild>,
    pub deadline: Option<Deadline>,
    /// Builds the call's result from how each child ended.
    pub report: fn(&[ProposedChild], &[Ended]) -> ToolResult,
}

/// A child's id and its end, or why it was denied.
pub type Ended = Result<(RunId, Arc<Finish>), String>;

pub struct ProposedChild {
    pub name: String,
    pub(super) action: Action,
    pub(super) arguments: Value,
    pub(super) preview: Preview,
    request: Request,
}

impl ProposedChild {
    /// `arguments` are those of the call, or of its part, that asks for this child.
    pub fn new(tool: &str, name: String, agent: &Agent, arguments: &Value, request: Request) -> Self {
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

    pub fn output_path(&self) -> Option<&str> {
        if let Preview::Child { output_path, .. } = &self.preview { output_path.as_deref() } else { None }
    }
}

/// The stable key of a child: the call that started it, and its index in that call.
pub fn child_key(call: CallId, part: usize) -> String {
    format!("call {call} {part}")
}

impl Batch {
    /// How many of the allowed children the budget has yet to be charged for.
    pub(super) fn count_new(&self, parent: &RunContext, call: CallId, verdicts: &[Verdict]) -> Result<usize> {
        let allowed = (0..self.children.len()).filter(|part| verdicts[*part].is_ok());
        let ids = allowed.map(|part| parent.run.id.child(&child_key(call, part)));
        ids.map(|id| Ok(usize::from(parent.family.find(id)?.is_none()))).sum()
    }

    /// Starts the allowed children, and waits for all of them.
    pub(super) async fn run(
        self,
        parent: &RunContext,
        call: CallId,
        activity: &Activity,
        verdicts: &[Verdict],
    ) -> Result<ToolResult> {
        // The call counts as working until all have started, however quickly the first one parks.
        let starting = activity.fork();
        let start = |(part, (proposed, verdict)): (usize, (&ProposedChild, &Verdict))| {
            let child = Child {
                key: child_key(call, part),
                call: Some(call),
                team: parent.team.clone(),
                request: proposed.request.clone(),
                deadline: self.deadline,
                afresh: false,
                slot: None,
            };
            wait_for(verdict.clone().map(|_| start_child(parent, activity, child)))
        };
        let children: Vec<_> = self.children.iter().zip(verdicts).enumerate().map(start).collect();
        drop(starting);
        parent.release_slot();
        let ended = join_all(children).await.into_iter().collect::<Result<Vec<Ended>>>()?;
        Ok((self.report)(&self.children, &ended))
    }
}

async fn wait_for(started: Result<Result<ChildRun>, String>) -> Result<Ended> {
    let child = match started {
        Ok(child) => child?,
        Err(denial) => return Ok(Err(denial)),
    };
    Ok(Ok((child.id(), child.finish().await?)))
}

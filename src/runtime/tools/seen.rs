//! Tells the file tools what an agent has seen, and whose work a file is.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use crate::changes::{self, TreeId};
use crate::config::{Agent, AgentPolicy};
use crate::policy;
use crate::runtime::agent::{AgentRun, context};
use crate::runtime::family::{Family, LoadedTeam, Run};
use crate::state::{Item, RunState};
use crate::tools::{Caller, FileCall};
use crate::types::action::Action;
use crate::types::builtin::FILE_TOOLS;
use crate::types::change::{Durability, FileChange, Version};
use crate::types::event::Event;
use crate::types::id::RunId;
use crate::types::message::Outcome;
use crate::workspace::Masker;

struct CallingAgent {
    family: Arc<Family>,
    run: Arc<Run>,
    loaded: Arc<LoadedTeam>,
    agent: Arc<Agent>,
    tree: TreeId,
}

impl AgentRun<'_> {
    pub fn masker(&self, tool: &str) -> Masker {
        Masker::new(&self.context.family.secrets, &AgentPolicy::new(&self.context.loaded.team, &self.agent), tool)
    }

    pub fn as_caller(&self) -> Arc<dyn Caller> {
        Arc::new(CallingAgent {
            family: self.context.family.clone(),
            run: self.context.run.clone(),
            loaded: self.context.loaded.clone(),
            agent: self.agent.clone(),
            tree: self.context.workdir.tree,
        })
    }
}

impl Caller for CallingAgent {
    fn file_calls(&self) -> Vec<FileCall> {
        // If the chat cannot be read, the agent is merely asked to read the file again.
        let chat = context::chat(&self.family.journal, self.run.start.request.options.continues).unwrap_or_default();
        let mut calls = Vec::from_iter(chat.iter().flat_map(file_calls));
        calls.extend(file_calls(&self.run.state()));
        calls
    }

    fn is_agents_file(&self, path: &str, version: Version) -> bool {
        is_agents_file(&self.family, self.tree, path, version).unwrap_or(false)
    }

    fn may(&self, action: &Action) -> bool {
        policy::decide(&self.loaded.team.policy, &self.agent.governance, action).effect == policy::Effect::Allow
    }
}

fn file_calls(state: &RunState) -> Vec<FileCall> {
    let mut calls = Vec::new();
    for step in state.attempt().iter().filter_map(Item::step) {
        // The latest reply was written before the model had the results of its calls.
        let is_read_back = step.number < state.steps;
        for (request, call) in step.reply.calls().zip(&step.calls) {
            let Some(result) = call.result.as_ref().filter(|result| result.outcome == Outcome::Success) else {
                continue;
            };
            let arguments = call.arguments(request);
            if request.name == "read_file" && is_read_back {
                calls.push(FileCall::Read { arguments: arguments.clone(), result: result.text.clone() });
            } else if call.changed && FILE_TOOLS.contains(&request.name.as_str()) {
                let is_whole = request.name == "write_file" && arguments["mode"] != "append";
                calls.push(FileCall::Change { changes: call.intended.clone(), is_whole });
            }
        }
    }
    calls
}

/// Whether an agent created the file at `path`, in this family or an earlier one, and only agents have changed it.
pub fn is_agents_file(family: &Family, tree: TreeId, path: &str, mut version: Version) -> Result<bool> {
    family.log().wait(Durability::Committed)?;
    let mut visited = HashSet::new();
    'back: loop {
        // A worktree begins with the workspace's files.
        let earlier = family.journal.families_with(version.contents, &family.workspace)?;
        for (maker, tree) in [(family.id, tree)].into_iter().chain(earlier.into_iter().map(|maker| (maker, None))) {
            let Some(last) = last_change(family, maker, tree, path)? else { continue };
            if changes::alike(last.after, Some(version)) && visited.insert((maker, tree)) {
                let Some(before) = last.before else { return Ok(true) };
                version = before;
                continue 'back;
            }
        }
        return Ok(false);
    }
}

/// What the family `maker` did to a file since anyone else last changed it.
fn last_change(family: &Family, maker: RunId, tree: TreeId, path: &str) -> Result<Option<FileChange>> {
    let entries = family.journal.change_entries(maker)?;
    let by_agents = entries.iter().filter(|entry| !matches!(entry.event, Event::ChangesAccepted { .. }));
    let changes = by_agents.flat_map(|entry| changes::changes_in(&entry.event, tree));
    Ok(changes::net(changes.filter(|change| change.path == path)).pop())
}

//! The tool with which a parent brings a child's worktree into its own workspace.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::fs::tree::Tree;
use crate::runtime::agent::AgentRun;
use crate::runtime::family::Run;
use crate::runtime::service::role_of;
use crate::runtime::workdir::blocking;
use crate::state::RunState;
use crate::tools::Plan;
use crate::types::builtin::MERGE;
use crate::types::change::Durability;
use crate::types::event::Event;
use crate::types::finish::{End, Receipt};
use crate::types::message::{Outcome, ToolResult, ToolSpec};
use crate::view::status::Unmerged;
use crate::{changes, git};

/// Offered to an agent that can start a child with a worktree.
pub fn merge_spec(parent: &AgentRun<'_>) -> Option<ToolSpec> {
    let team = &parent.context.loaded.team;
    let agent = &parent.agent;
    let declared = agent.sub_agents.iter().filter_map(|name| team.agents.get(name));
    let mut children = declared.chain(agent.workers.iter().flat_map(|workers| workers.profiles.values()));
    (parent.context.run.start.depth < team.max_depth && children.any(|child| child.worktree)).then(|| ToolSpec {
        name: MERGE.to_owned(),
        description: "Apply the changes in a finished child's worktree to your workspace.".to_owned(),
        parameters: json!({"type": "object", "properties": {"run_id": {"type": "string"}}, "required": ["run_id"]}),
    })
}

/// `None` for any other tool.
pub async fn plan_merge(parent: &AgentRun<'_>, tool: &str, arguments: &Value) -> Option<Result<Plan, String>> {
    if tool != MERGE || merge_spec(parent).is_none() {
        return None;
    }
    Some(plan(parent, arguments).await.map_err(|error| format!("Nothing was merged: {error:#}")))
}

async fn plan(parent: &AgentRun<'_>, arguments: &Value) -> Result<Plan> {
    let (child, receipt) = child_named(parent, arguments)?;
    let family = parent.context.family.clone();
    let workspace = &parent.context.workdir.workspace;
    let tree = Tree::open(workspace.root())?;
    let name = &child.start.name;
    ensure!(
        !is_unverified(parent, &child.state()),
        "the work of {name} failed its verify command, or did not get as far. Have a new worker redo it, or \
         read {} and make the changes yourself.",
        receipt.diff_path.as_deref().unwrap_or("its report"),
    );
    // Merging twice would bring back what the parent has since taken out.
    let wanted = if child.state().merged { Vec::new() } else { receipt.changes };
    let changes::Merge { changes, conflicts, .. } =
        blocking(move || changes::merge(&tree, &wanted, family.log())).await?;
    ensure!(
        conflicts.is_empty(),
        "the work of {name} conflicts with your workspace in {}. Read {} and make the changes yourself, or have a \
         new worker redo them from the workspace as it is now.",
        changes::listed(&conflicts),
        receipt.diff_path.unwrap_or_default(),
    );
    let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    let result = match paths.as_slice() {
        [] => format!("Your workspace already has the work of {name}."),
        paths => format!("Merged the work of {name}: {}", changes::listed(paths)),
    };
    workspace.plan_changes(MERGE, format!("merge the work of {name}"), changes, result).map_err(anyhow::Error::msg)
}

/// A child that has a `verify` succeeds only by passing it.
fn is_unverified(parent: &AgentRun<'_>, child: &RunState) -> bool {
    let agent = role_of(&child.start.request.job).and_then(|role| parent.context.loaded.team.agent(role));
    let succeeded = child.finish.as_ref().is_some_and(|finish| matches!(finish.end, End::Succeeded { .. }));
    !succeeded && agent.is_some_and(|agent| agent.verify.is_some())
}

fn child_named(parent: &AgentRun<'_>, arguments: &Value) -> Result<(Arc<Run>, Receipt)> {
    let family = &parent.context.family;
    let named = arguments["run_id"].as_str().unwrap_or_default();
    let mut children = Vec::new();
    for id in family.journal.runs_like(named)? {
        let is_child = family.journal.start_of(id)?.is_some_and(|start| start.parent == Some(parent.context.run.id));
        children.extend(is_child.then_some(id));
    }
    let &[child] = children.as_slice() else {
        let others = match parent.context.run.start.request.options.continues {
            Some(_) => "Work from an earlier turn of this chat is for the user to merge, with `omni merge RUN_ID`.",
            None => "None is left to merge.",
        };
        let waiting = unmerged(parent)?.map_or(others.to_owned(), |list| format!("Unmerged: {list}."));
        anyhow::bail!("`{named:.100}` is not the run_id of a child of this run. {waiting}");
    };
    let child = family.run(child)?;
    let receipt = child.state().receipt().cloned();
    Ok((child, receipt.context("that child has no worktree, so its work is already in your workspace.")?))
}

/// Called with the result of every call. After a merge, notes it on the child and removes the child's worktree.
pub async fn note_merge(parent: &AgentRun<'_>, tool: &str, arguments: &Value, result: &ToolResult) -> Result<()> {
    if tool != MERGE || result.outcome != Outcome::Success || merge_spec(parent).is_none() {
        return Ok(());
    }
    let family = &parent.context.family;
    let (child, receipt) = child_named(parent, arguments)?;
    child.record_if(|state| (!state.merged).then_some(Event::Merged));
    child.flush(Durability::Committed).await?;
    let family_dir = family.journal.family_dir(family.id);
    if let Some(kept) = blocking(move || Ok(git::tidy(&family_dir, &receipt))).await? {
        family.warn(&kept);
    }
    Ok(())
}

/// Names the children whose work can be merged and has not been, if there are any.
pub fn unmerged(parent: &AgentRun<'_>) -> Result<Option<String>> {
    let family = &parent.context.family;
    let run = &parent.context.run;
    let mut found = Vec::new();
    if run.state().usage.tool_calls > 0 && merge_spec(parent).is_some() {
        family.journal.outline(family.id, |state| {
            if state.start.parent == Some(run.id) && !is_unverified(parent, &state) {
                found.extend(Unmerged::of(&state));
            }
        })?;
    }
    let named: Vec<String> =
        found.iter().map(|child| format!("{} (run_id {})", child.agent_id, child.run_id)).collect();
    Ok((!named.is_empty()).then(|| named.join(", ")))
}

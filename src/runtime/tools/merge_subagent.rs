//! `merge_subagent`: brings the work in a child's worktree into its parent's workspace.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::arguments::{object, string};
use super::tool::{Tool, ToolContext};
use crate::fs::tree::Tree;
use crate::runtime::execution::RunContext;
use crate::runtime::family::Run;
use crate::runtime::gate::Effect;
use crate::runtime::workdir::blocking_here;
use crate::state::RunState;
use crate::tools::Plan;
use crate::tools::files::change::Change;
use crate::types::action::Capability;
use crate::types::builtin::MERGE;
use crate::types::change::{Durability, FileChange};
use crate::types::event::Event;
use crate::types::finish::{End, Receipt};
use crate::workspace::Workspace;
use crate::{changes, git};

pub struct MergeSubagent;

impl Tool for MergeSubagent {
    fn name(&self) -> &str {
        MERGE
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Apply the changes in a finished child's worktree to your workspace.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"run_id": string()}), &["run_id"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        plan(context.caller, arguments).map(Effect::Plan).map_err(|error| format!("Nothing was merged: {error:#}"))
    }

    fn can_be_listed(&self) -> bool {
        false
    }

    /// An agent gets this tool if it can start a child that has a worktree.
    fn is_implied(&self, context: &ToolContext<'_>) -> bool {
        let profiles = context.agent.workers.iter().flat_map(|workers| workers.profiles.values());
        context.may_start_children() && context.declared_children().chain(profiles).any(|child| child.worktree)
    }

    /// Notes the merge on the child, and removes the child's worktree.
    fn after_success(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<()> {
        let family = &context.caller.family;
        let (child, receipt) = child_named(context.caller, arguments)?;
        child.record_if(|state| (!state.merged).then_some(Event::Merged));
        blocking_here(|| {
            child.wait(Durability::Committed)?;
            git::tidy(&family.journal.family_dir(family.id), &receipt).into_iter().for_each(|kept| family.warn(&kept));
            Ok(())
        })
    }
}

fn plan(parent: &RunContext, arguments: &Value) -> Result<Plan> {
    let (child, receipt) = child_named(parent, arguments)?;
    let family = &parent.family;
    let workspace = &parent.workdir.workspace;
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
    let changes::Merge { changes, conflicts, .. } = blocking_here(|| changes::merge(&tree, &wanted, family.log()))?;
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
    plan_changes(workspace, format!("merge the work of {name}"), changes, result).map_err(anyhow::Error::msg)
}

/// The policy judges a merge as the writes and deletions that it makes.
fn plan_changes(
    workspace: &Workspace,
    summary: String,
    changes: Vec<FileChange>,
    result: String,
) -> Result<Plan, String> {
    let files = changes.iter().map(|change| workspace.recorded(&change.path)).collect::<Result<Vec<_>, _>>()?;
    let capability = |change: &FileChange| if change.after.is_some() { Capability::Write } else { Capability::Delete };
    let actions = files.iter().zip(&changes).map(|(file, change)| file.action(capability(change), MERGE)).collect();
    Ok(Plan::change(actions, Change::ready(summary, workspace.tree(), files, changes, result)))
}

/// Whether the child has a `verify` command and did not succeed, which means that its work has not passed it.
fn is_unverified(parent: &RunContext, child: &RunState) -> bool {
    let agent = child.start.request.job.role().and_then(|role| parent.team.config.agent(role));
    let succeeded = child.finish.as_ref().is_some_and(|finish| matches!(finish.end, End::Succeeded { .. }));
    !succeeded && agent.is_some_and(|agent| agent.verify.is_some())
}

fn child_named(parent: &RunContext, arguments: &Value) -> Result<(Arc<Run>, Receipt)> {
    let family = &parent.family;
    let named = arguments["run_id"].as_str().unwrap_or_default();
    let mut children = Vec::new();
    for id in family.journal.runs_like(named)? {
        let is_child = family.journal.start_of(id)?.is_some_and(|start| start.parent == Some(parent.run.id));
        children.extend(is_child.then_some(id));
    }
    let &[child] = children.as_slice() else {
        let others = match parent.run.start.request.options.continues {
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

/// Names the children whose work can be merged and has not been, if there are any.
pub fn unmerged(parent: &RunContext) -> Result<Option<String>> {
    if parent.run.state().usage.tool_calls == 0 {
        return Ok(None);
    }
    let is_waiting = |run: &RunState| run.start.parent == Some(parent.run.id) && run.unmerged_work().is_some();
    let family = parent.family.journal.family_state(parent.family.id, is_waiting)?;
    let waiting =
        family.members().map(|member| &member.state).filter(|run| is_waiting(run) && !is_unverified(parent, run));
    let named = Vec::from_iter(waiting.map(|child| format!("{} (run_id {})", child.start.name, child.id)));
    Ok((!named.is_empty()).then(|| named.join(", ")))
}

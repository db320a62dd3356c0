//! `spawn_subagents`: runs workers in parallel, each of which writes its result to a file.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::{object, string};
use super::children::{MOST_WORKERS, error_of, parse_child};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::config::{Agent, Workers};
use crate::runtime::execution::Deadline;
use crate::runtime::gate::{Batch, Effect, Ended, ProposedChild};
use crate::types::builtin::SPAWN;
use crate::types::finish::End;
use crate::types::job::{Assignment, Job, Options, Request, Role};
use crate::types::message::{Outcome, ToolResult};
use crate::view::status::ReceiptReport;

const LIST: &str = "subagents";
const SUMMARY_CHARS: usize = 500;

pub struct SpawnSubagents;

#[derive(Deserialize)]
struct Worker {
    name: String,
    role: String,
    task: String,
    output_path: String,
    profile: Option<String>,
}

impl Tool for SpawnSubagents {
    fn name(&self) -> &str {
        SPAWN
    }

    fn description(&self, context: &ToolContext<'_>) -> String {
        let mut description = "Run workers in parallel and wait for them. A worker sees only its task, and writes its \
                           result to its output_path for you to read. Put reports under /omni/out/."
            .to_owned();
        let profiles = Vec::from_iter(profiles(context));
        if !profiles.is_empty() {
            description.push_str(" Profiles:");
        }
        for (name, agent) in profiles {
            let effort = agent.reasoning_effort.map(|effort| format!(", {} effort", effort.name())).unwrap_or_default();
            let model = &agent.model.model;
            let steps = agent.max_steps;
            let tools = tool_list(agent);
            _ = write!(
                description,
                "\n- {name} ({model}{effort}, {steps} steps; {tools}): {}",
                agent.description.trim()
            );
        }
        description
    }

    fn parameters(&self, context: &ToolContext<'_>) -> Value {
        let mut fields = json!({"name": string(), "role": string(), "task": string(), "output_path": string()});
        let profiles = Vec::from_iter(profiles(context).map(|(name, _)| name));
        if !profiles.is_empty() {
            fields["profile"] = json!({"type": "string", "enum": profiles});
        }
        let required: Vec<&String> = fields.as_object().into_iter().flat_map(Map::keys).collect();
        let worker = json!({"type": "object", "properties": fields, "required": required});
        object(json!({LIST: {"type": "array", "minItems": 1, "maxItems": MOST_WORKERS, "items": worker}}), &[LIST])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let children = propose(context, arguments).map_err(|why| format!("No worker was started: {why}"))?;
        let limit = context.agent.subagent_timeout.map(Duration::from_secs);
        let deadline = limit.map(|limit| Deadline { limit, setting: "subagent_timeout" });
        Ok(Effect::Children(Batch { children, deadline, report }))
    }

    fn kind(&self) -> ToolKind {
        ToolKind::StartsChildren
    }

    fn can_be_listed(&self) -> bool {
        false
    }

    fn is_implied(&self, context: &ToolContext<'_>) -> bool {
        context.agent.workers.is_some() && context.may_start_children()
    }

    fn list_of_parts(&self) -> Option<&'static str> {
        Some(LIST)
    }

    fn can_be_offloaded(&self) -> bool {
        false
    }
}

fn profiles<'a>(context: &'a ToolContext<'_>) -> impl Iterator<Item = (&'a String, &'a Arc<Agent>)> {
    context.agent.workers.iter().flat_map(|workers| &workers.profiles)
}

fn tool_list(agent: &Agent) -> String {
    let servers = agent.mcp_servers.iter().map(String::as_str);
    agent.tools_in_brief("all file tools").chain(servers).collect::<Vec<_>>().join(", ")
}

/// An error means that no worker starts.
fn propose(context: &ToolContext<'_>, arguments: &Value) -> Result<Vec<ProposedChild>, String> {
    let workers = context.agent.workers.as_ref().ok_or("this agent has no workers")?;
    let listed = arguments.get(LIST).and_then(Value::as_array).ok_or("`subagents` must be a list")?;
    if !(1..=MOST_WORKERS).contains(&listed.len()) {
        return Err(format!("`subagents` takes 1 to {MOST_WORKERS} workers, not {}", listed.len()));
    }
    let mut names = HashSet::new();
    let mut paths = HashSet::new();
    let mut child = |arguments| {
        let Worker { name, role, task, output_path, profile } = parse_child(arguments)?;
        let fields = [("name", &name), ("role", &role), ("task", &task), ("output_path", &output_path)];
        if let Some((field, _)) = fields.iter().find(|(_, text)| text.trim().is_empty()) {
            return Err(format!("`{field}` is empty"));
        }
        if name.chars().count() > 100 {
            return Err("`name` is longer than 100 characters".to_owned());
        }
        let profile = profile.filter(|profile| !profile.is_empty());
        let agent = kind_of_worker(workers, profile.as_deref())?;
        if !names.insert(name.clone()) {
            return Err(format!("the name `{name}` is used twice; each worker needs its own"));
        }
        let resolved = context.workspace().output_path(&output_path)?;
        if !paths.insert(context.workspace().identity(&resolved)) {
            return Err(format!("the output_path `{output_path}` is used twice; each worker needs its own"));
        }
        // Use the relative path in a worktree, since an absolute one would point into the lead's workspace.
        let output_path = if agent.worktree { resolved } else { output_path };
        let assignment = Some(Assignment { name: name.clone(), role, output_path });
        let job = Job::Agent { role: Role::Worker { lead: context.agent.name.clone(), profile }, assignment };
        let request = Request { job, message: task.into(), options: Options::default() };
        Ok(ProposedChild::new(SPAWN, name, agent, arguments, request))
    };
    let numbered = listed.iter().enumerate();
    numbered.map(|(index, it)| child(it).map_err(|why: String| format!("subagents[{index}]: {why}"))).collect()
}

fn kind_of_worker<'a>(workers: &'a Workers, profile: Option<&str>) -> Result<&'a Agent, String> {
    let names = || workers.profiles.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    match profile {
        None if workers.profiles.is_empty() => Ok(&workers.plain),
        None => Err(format!("`profile` is missing; use one of: {}", names())),
        Some(_) if workers.profiles.is_empty() => Err("there are no profiles; leave `profile` out".to_owned()),
        Some(name) => match workers.profiles.get(name) {
            Some(agent) => Ok(agent),
            None => Err(format!("there is no profile `{name:.100}`; use one of: {}", names())),
        },
    }
}

fn report(children: &[ProposedChild], ended: &[Ended]) -> ToolResult {
    let row = |(child, ended): (&ProposedChild, &Ended)| {
        let (status, field, text) = match ended.as_ref().map(|(_, finish)| &finish.end) {
            Ok(End::Succeeded { response, .. }) => {
                ("success", "summary", response.chars().take(SUMMARY_CHARS).collect())
            }
            Ok(end) => ("error", "error", error_of(&child.name, end)),
            Err(denial) => ("error", "error", denial.clone()),
        };
        let mut row = json!({
            "subagent_name": child.name, "status": status, "output_path": child.output_path(),
            "run_id": ended.as_ref().ok().map(|(id, _)| id), field: text,
        });
        if let Some(receipt) = ended.as_ref().ok().and_then(|(_, finish)| ReceiptReport::of(finish)) {
            row["receipt"] = json!(receipt);
        }
        row
    };
    let results: Vec<Value> = children.iter().zip(ended).map(row).collect();
    let total = results.len();
    let successful = results.iter().filter(|row| row["status"] == "success").count();
    let (outcome, status) = match successful {
        0 => (Outcome::Error, "error"),
        _ => (Outcome::Success, if successful == total { "success" } else { "partial" }),
    };
    let failed = total - successful;
    let result =
        json!({"status": status, "total": total, "successful": successful, "failed": failed, "results": results});
    ToolResult::new(outcome, result.to_string())
}

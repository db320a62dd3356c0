//! The tools by which a model starts children: `delegate_<name>` and `spawn_subagents`.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::agent::AgentRun;
use super::child::{Active, Child, Deadline};
use super::gate::Verdict;
use super::strand::Strand;
use crate::action::{Action, Capability, Preview};
use crate::config::{Agent, Role, Workers};
use crate::event::{Assignment, End, Finish, Job, Options, Request, TerminationReason};
use crate::id::{CallId, RunId};
use crate::message::{Outcome, ToolCall, ToolResult, ToolSpec, wire_name};
use crate::view::status::ReceiptReport;

pub const SPAWN: &str = "spawn_subagents";
const MOST_WORKERS: usize = 15;
const SUMMARY_CHARS: usize = 500;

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

#[derive(Deserialize)]
struct Delegation {
    query: String,
    tags: Option<Vec<String>>,
    provenance: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Worker {
    name: String,
    role: String,
    task: String,
    output_path: String,
    profile: Option<String>,
}

impl AgentRun<'_> {
    pub fn delegation_specs(&self) -> Vec<ToolSpec> {
        if self.active.run.start.depth >= self.active.crew.team.max_depth {
            return Vec::new();
        }
        self.declared().map(|child| delegate_spec(child)).chain(self.agent.workers.as_ref().map(spawn_spec)).collect()
    }

    fn declared(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.agent.sub_agents.iter().filter_map(|name| self.active.crew.team.agents.get(name))
    }

    /// `None` if the tool starts no children. An error is for the model, and means that nothing starts.
    pub fn batch(&self, call: CallId, tool: &str, arguments: &Value) -> Option<Result<Batch, String>> {
        let deadline = |seconds, setting| Deadline { limit: Duration::from_secs(seconds), setting };
        let (members, deadline) = match self.agent.workers.as_ref().filter(|_| tool == SPAWN) {
            Some(workers) => (
                self.workers(workers, arguments).map_err(|why| format!("No worker was started: {why}")),
                self.agent.subagent_timeout.map(|seconds| deadline(seconds, "subagent_timeout")),
            ),
            None => (
                self.delegate(self.declared().find(|child| delegate_name(child) == tool)?, tool, arguments),
                Some(deadline(self.agent.tool_call_timeout, "tool_call_timeout")),
            ),
        };
        Some(members.map(|members| Batch { call, deadline, members }))
    }

    fn delegate(&self, child: &Agent, tool: &str, arguments: &Value) -> Result<Vec<Member>, String> {
        let Delegation { query, tags, provenance } = parse(arguments).map_err(|why| format!("Bad arguments: {why}"))?;
        if query.trim().is_empty() {
            return Err("Bad arguments: `query` is empty".to_owned());
        }
        if self.agent.governance.enabled && !child.governance.enabled {
            return Err(format!(
                "Delegation refused: agent '{}' is not governed. A governed agent can only delegate to agents with \
                 governance enabled.",
                child.name
            ));
        }
        let (tags, provenance) = (tags.unwrap_or_default(), provenance.unwrap_or_default());
        let job = Job::Agent { role: Role::Agent(child.name.clone()), assignment: None };
        let request =
            Request { job, message: query.into(), options: Options { tags, provenance, ..Options::default() } };
        Ok(vec![Member::new(tool, child.name.clone(), child, arguments, request)])
    }

    fn workers(&self, workers: &Workers, arguments: &Value) -> Result<Vec<Member>, String> {
        let listed = arguments.get("subagents").and_then(Value::as_array).ok_or("`subagents` must be a list")?;
        if !(1..=MOST_WORKERS).contains(&listed.len()) {
            return Err(format!("`subagents` takes 1 to {MOST_WORKERS} workers, not {}", listed.len()));
        }
        let (mut names, mut paths) = (HashSet::new(), HashSet::new());
        let mut member = |arguments| {
            let Worker { name, role, task, output_path, profile } = parse(arguments)?;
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
            let resolved = self.active.place.workspace.output_path(&output_path)?;
            if !paths.insert(resolved.clone()) {
                return Err(format!("the output_path `{output_path}` is used twice; each worker needs its own"));
            }
            // A path in the lead's workspace must name the same file in a worktree.
            let output_path = if agent.worktree { resolved } else { output_path };
            let assignment = Some(Assignment { name: name.clone(), role, output_path });
            let job = Job::Agent { role: Role::Worker { lead: self.agent.name.clone(), profile }, assignment };
            let request = Request { job, message: task.into(), options: Options::default() };
            Ok(Member::new(SPAWN, name, agent, arguments, request))
        };
        let numbered = listed.iter().enumerate();
        numbered.map(|(index, it)| member(it).map_err(|why: String| format!("subagents[{index}]: {why}"))).collect()
    }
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

fn parse<'a, T: Deserialize<'a>>(arguments: &'a Value) -> Result<T, String> {
    let object = Some(arguments).filter(|it| it.is_object()).ok_or("expected an object")?;
    serde_path_to_error::deserialize(object).map_err(|error| format!("{:.300}", error.to_string()))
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

type Ended = Result<(RunId, Arc<Finish>), String>;

impl Batch {
    /// A call's arguments with a person's edit of each part laid over them. `None` if no part was edited.
    pub fn edited(call: &ToolCall, edit: impl Fn(usize) -> Option<Value>) -> Option<Value> {
        if call.name != SPAWN {
            return edit(0);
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
    pub fn new_children(&self, parent: &Active, verdicts: &[Verdict]) -> Result<usize> {
        let allowed = (0..self.members.len()).filter(|part| verdicts[*part].is_ok());
        allowed
            .map(|part| {
                Ok(usize::from(parent.family.find(parent.run.id.child(&child_key(self.call, part)))?.is_none()))
            })
            .sum()
    }

    pub async fn run(self, parent: &Active, strand: &Strand, verdicts: &[Verdict]) -> Result<ToolResult> {
        // The call counts as working until all have started, however quickly the first one parks.
        let starting = strand.fork();
        let start = |(part, (member, verdict)): (usize, (&Member, &Verdict))| {
            let (key, call, crew, request) =
                (child_key(self.call, part), Some(self.call), parent.crew.clone(), member.request.clone());
            let child = Child { key, call, crew, request, deadline: self.deadline, afresh: false, slot: None };
            let started = verdict.clone().map(|_| parent.start_child(strand, child));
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
        parent.stand_aside();
        let ended = join_all(children).await.into_iter().collect::<Result<Vec<Ended>>>()?;
        Ok(match (self.members.as_slice(), ended.as_slice()) {
            ([member], [Ok((id, finish))]) if member.output_path().is_none() => delegated(&member.name, *id, finish),
            (members, ended) => spawned(members, ended),
        })
    }
}

fn delegated(name: &str, id: RunId, finish: &Finish) -> ToolResult {
    let (outcome, mut text) = match &finish.end {
        End::Succeeded { response, .. } => (Outcome::Success, response.clone()),
        End::Failed(failure) if failure.reason == Some(TerminationReason::Timeout) => {
            (Outcome::Timeout, error_of(name, &finish.end))
        }
        End::Failed(_) => (Outcome::Error, error_of(name, &finish.end)),
        End::Cancelled => (Outcome::Cancelled, error_of(name, &finish.end)),
    };
    if let Some(receipt) = ReceiptReport::of(finish) {
        _ = write!(text, "\n\nMeasured by omni: {}", json!({"run_id": id, "receipt": receipt}));
    }
    ToolResult::new(outcome, text)
}

fn spawned(members: &[Member], ended: &[Ended]) -> ToolResult {
    let row = |(member, ended): (&Member, &Ended)| {
        let (status, field, text) = match ended.as_ref().map(|(_, finish)| &finish.end) {
            Ok(End::Succeeded { response, .. }) => {
                ("success", "summary", response.chars().take(SUMMARY_CHARS).collect())
            }
            Ok(end) => ("error", "error", error_of(&member.name, end)),
            Err(denial) => ("error", "error", denial.clone()),
        };
        let mut row = json!({
            "subagent_name": member.name, "status": status, "output_path": member.output_path(),
            "run_id": ended.as_ref().ok().map(|(id, _)| id), field: text,
        });
        if let Some(receipt) = ended.as_ref().ok().and_then(|(_, finish)| ReceiptReport::of(finish)) {
            row["receipt"] = json!(receipt);
        }
        row
    };
    let results: Vec<Value> = members.iter().zip(ended).map(row).collect();
    let (total, successful) = (results.len(), results.iter().filter(|row| row["status"] == "success").count());
    let (outcome, status) = match successful {
        0 => (Outcome::Error, "error"),
        _ => (Outcome::Success, if successful == total { "success" } else { "partial" }),
    };
    let failed = total - successful;
    let result =
        json!({"status": status, "total": total, "successful": successful, "failed": failed, "results": results});
    ToolResult::new(outcome, result.to_string())
}

fn error_of(name: &str, end: &End) -> String {
    match end {
        End::Failed(failure) if failure.reason == Some(TerminationReason::MissingOutput) => failure.error.clone(),
        End::Failed(failure) => format!("Subagent '{name}' failed: {:.2000}", failure.error),
        _ => format!("Subagent '{name}' was cancelled."),
    }
}

fn delegate_name(child: &Agent) -> String {
    wire_name(&format!("delegate_{}", child.name))
}

fn delegate_spec(child: &Agent) -> ToolSpec {
    let description = match child.description.trim() {
        "" => format!("Hand a task to the agent {} and get its answer.", child.name),
        description => description.to_owned(),
    };
    let properties = json!({
        "query": {"type": "string", "description": "The whole task. The agent does not see your conversation."},
        "tags": {"type": "array", "items": {"type": "string"}},
        "provenance": {"type": "object"},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": ["query"]});
    ToolSpec { name: delegate_name(child), description, parameters }
}

fn spawn_spec(workers: &Workers) -> ToolSpec {
    let mut description = "Run workers in parallel and wait for them. A worker sees only its task, and writes its \
                           result to its output_path for you to read. Put reports under /omni/out/."
        .to_owned();
    let text = json!({"type": "string"});
    let mut fields = json!({"name": text, "role": text, "task": text, "output_path": text});
    if !workers.profiles.is_empty() {
        fields["profile"] = json!({"type": "string", "enum": workers.profiles.keys().collect::<Vec<_>>()});
        description.push_str(" Profiles:");
    }
    for (name, agent) in &workers.profiles {
        let effort = agent.reasoning_effort.map(|effort| format!(", {} effort", effort.name())).unwrap_or_default();
        let (model, steps, tools) = (&agent.model.model, agent.max_steps, tool_list(agent));
        _ = write!(description, "\n- {name} ({model}{effort}, {steps} steps; {tools}): {}", agent.description.trim());
    }
    let required: Vec<&String> = fields.as_object().into_iter().flat_map(Map::keys).collect();
    let worker = json!({"type": "object", "properties": fields, "required": required});
    let subagents = json!({"type": "array", "minItems": 1, "maxItems": MOST_WORKERS, "items": worker});
    let parameters = json!({"type": "object", "properties": {"subagents": subagents}, "required": ["subagents"]});
    ToolSpec { name: SPAWN.to_owned(), description, parameters }
}

fn tool_list(agent: &Agent) -> String {
    let file_tools = crate::tools::FILE_TOOLS;
    let has_all = file_tools.iter().all(|tool| agent.tools.iter().any(|own| own == tool));
    let named = agent.tools.iter().chain(&agent.mcp_servers).map(String::as_str);
    let named = named.filter(|tool| !(has_all && file_tools.contains(tool)));
    has_all.then_some("all file tools").into_iter().chain(named).collect::<Vec<_>>().join(", ")
}

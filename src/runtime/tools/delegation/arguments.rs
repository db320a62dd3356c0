//! Reads a model's call into the children that it would start.

use std::collections::HashSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::specs::delegate_name;
use super::{Batch, MOST_WORKERS, Member};
use crate::config::{Agent, Workers};
use crate::runtime::agent::AgentRun;
use crate::runtime::execution::Deadline;
use crate::types::builtin::SPAWN;
use crate::types::id::CallId;
use crate::types::job::{Assignment, Job, Options, Request, Role};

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
        let tags = tags.unwrap_or_default();
        let provenance = provenance.unwrap_or_default();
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
        let mut names = HashSet::new();
        let mut paths = HashSet::new();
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
            let resolved = self.context.workdir.workspace.output_path(&output_path)?;
            if !paths.insert(self.context.workdir.workspace.identity(&resolved)) {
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

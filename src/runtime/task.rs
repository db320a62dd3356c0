//! A task as code gives it: over HTTP, from a program, or through the library.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::Team;
use crate::git;
use crate::journal::Journal;
use crate::types::id::RunId;
use crate::types::job::{Job, MAX_TASK_BYTES, Options, Request, Role};
use crate::types::problem::Problem;
use crate::types::schema;

const MOST_ATTEMPTS: u32 = 100;

/// What an agent is to do, and what it is held to.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// What the agent is told.
    #[schemars(length(min = 1))]
    pub query: String,
    /// An agent or a profile. The default is the chat's agent, or else the lead.
    pub agent: Option<String>,
    /// Go on with this conversation, as a new run.
    pub chat_id: Option<RunId>,
    /// The shape of the answer: a JSON Schema, or the short form.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub schema: Option<Value>,
    /// A shell command that must pass. It never comes from the network.
    #[serde(skip)]
    pub verify: Option<String>,
    /// The total number of tries.
    #[schemars(range(min = 1, max = MOST_ATTEMPTS))]
    pub attempts: Option<u32>,
    /// The first pause between tries and the longest, in seconds.
    #[serde(default, deserialize_with = "crate::types::number::with_fractions")]
    pub backoff: Option<[f64; 2]>,
    /// Work in a git worktree beside the checkout, on the branch of this name.
    pub worktree: Option<String>,
    /// Recorded in the trace.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Where the task came from; recorded in the trace.
    #[serde(default)]
    pub provenance: Map<String, Value>,
}

impl From<&str> for Task {
    fn from(query: &str) -> Self {
        query.to_owned().into()
    }
}

impl From<String> for Task {
    fn from(query: String) -> Self {
        Self { query, ..Self::default() }
    }
}

impl Task {
    pub(crate) fn request(self, team: &Team, journal: &Journal) -> Result<Request> {
        follow_chat(self.request_in_chat(team, journal)?, journal)
    }

    /// Builds the request with `continues` set to the chat's first run, which stays the same as the chat grows.
    pub fn request_in_chat(self, team: &Team, journal: &Journal) -> Result<Request> {
        self.check()?;
        let Self { query, agent, chat_id, schema, verify, attempts, backoff, worktree, tags, provenance } = self;
        let no_chat = |id| Problem::new(format!("there is no chat {id}")).fix("give the `chat_id` of an earlier run");
        let chat = chat_id.map(|id| anyhow::Ok(journal.start_of(id)?.ok_or_else(|| no_chat(id))?)).transpose()?;
        let role = match chat.as_ref().and_then(|chat| chat.request.job.role()) {
            Some(role) if agent.is_none() && team.agent(role).is_some() => role.clone(),
            _ => team.role(agent.as_deref())?,
        };
        let expand = |it| schema::expand(&it).map_err(|why| Problem::new(format!("the schema is not valid: {why}")));
        let schema = schema.map(expand).transpose()?.map(Arc::new);
        let backoff = backoff.map(pauses).transpose()?;
        let continues = chat.map(|start| start.chat);
        let options = Options { schema, verify, attempts, backoff, worktree, continues, jobs: None, tags, provenance };
        Ok(Request { job: Job::Agent { role, assignment: None }, message: query.into(), options })
    }

    fn check(&self) -> Result<()> {
        let refusal = match self.query.len() {
            _ if self.query.trim().is_empty() => "the task is empty",
            length if length > MAX_TASK_BYTES => "the task is over the limit of 16 MiB",
            _ if self.attempts.is_some_and(|attempts| !(1..=MOST_ATTEMPTS).contains(&attempts)) => {
                "`attempts` is the total number of tries, from 1 to 100"
            }
            _ => return self.worktree.as_deref().map_or(Ok(()), git::check_name),
        };
        Err(Problem::new(refusal).into())
    }
}

/// Points the request's `continues` at the latest run of its chat.
pub fn follow_chat(mut request: Request, journal: &Journal) -> Result<Request> {
    if let Some(chat) = &mut request.options.continues {
        *chat = chat_to_continue(journal, *chat)?.0;
    }
    Ok(request)
}

fn pauses([start, ceiling]: [f64; 2]) -> Result<(Duration, Duration), Problem> {
    let start = seconds("backoff", start)?;
    let ceiling = seconds("backoff", ceiling)?;
    if start <= ceiling {
        Ok((start, ceiling))
    } else {
        Err(Problem::new("the ceiling of `backoff` is below its start"))
    }
}

pub fn seconds(field: &str, seconds: f64) -> Result<Duration, Problem> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Problem::new(format!("`{field}` must be a number of seconds, 0 or more")))
}

/// The run that a new message in `run`'s chat would follow, and its agent.
pub fn chat_to_continue(journal: &Journal, run: RunId) -> Result<(RunId, Role)> {
    let last = journal.state(journal.latest_in_chat(run)?)?.with_context(|| format!("there is no run {run}"))?;
    let id = last.id.short();
    let root = last.start.family.short();
    let Job::Agent { role, .. } = &last.start.request.job else {
        let problem = Problem::new(format!("run {id} is a {}, and has no conversation", last.start.name));
        return Err(problem
            .fix(format!("name one of its agents' runs with --chat; `omni trace {id}` lists them"))
            .into());
    };
    if last.finish.is_none() {
        let fix =
            format!("finish it with `omni resume {root}`, add to it with `omni steer {id}`, or `omni cancel {id}`");
        return Err(Problem::new(format!("the chat's last run, {id}, has not ended")).fix(fix).into());
    }
    Ok((last.id, role.clone()))
}

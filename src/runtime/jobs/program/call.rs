//! A script's calls: their request and status types, and how a call is recognised again after a resume.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::Team;
use crate::journal::Journal;
use crate::runtime::jobs::map::MapItems;
use crate::runtime::task::{Task, seconds};
use crate::state::Status;
use crate::types::finish::{End, TerminationReason};
use crate::types::id::{Digest, RunId};
use crate::types::job::{Options, Request};
use crate::types::problem::Problem;

/// A program's call of an agent, or of a map.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramCall {
    #[serde(flatten)]
    pub task: Task,
    /// Another team file than the program's.
    pub team: Option<PathBuf>,
    /// The team's default model, as `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// A shell command that must pass.
    pub verify: Option<String>,
    /// Seconds of work after which the run fails.
    pub timeout: Option<f64>,
    /// Makes it a map, with `query` as the template.
    pub map: Option<Items>,
    /// A fresh start of the script may take this run up again.
    #[serde(default)]
    pub capture: bool,
}

/// What a map goes through.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Items {
    pub items: Vec<Value>,
    /// The fraction that must have a result.
    pub min_coverage: f64,
    /// Seconds of work after which an item fails.
    pub item_timeout: Option<f64>,
}

impl Items {
    pub fn encode(self) -> Result<MapItems, Problem> {
        Ok(MapItems {
            lines: self.items.iter().flat_map(|item| format!("{item}\n").into_bytes()).collect(),
            count: self.items.len(),
            min_coverage: self.min_coverage,
            item_timeout: self.item_timeout.map(|limit| seconds("item_timeout", limit)).transpose()?,
        })
    }
}

/// Identifies a call by its contents. Calls with equal signatures are told apart by the order in which they are made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallSignature {
    pub call: Digest,
    /// Which start of the script the call belongs to. Captured calls all belong to the first.
    pub launch: u32,
}

impl CallSignature {
    pub fn key(self, occurrence: u32) -> String {
        format!("call {} {} {occurrence}", self.call, self.launch)
    }
}

/// Hashes what identifies a call. It leaves out what may differ on a resume, such as the workspace's path and the
/// chat's latest run.
pub fn digest(request: &Request, chat: Option<RunId>, team: &Team, workspace: &Path) -> Digest {
    let file = team.file.as_deref().map(|file| file.strip_prefix(workspace).unwrap_or(file).to_string_lossy());
    let model = request.job.role().and_then(|role| team.agent(role)).map(|agent| &agent.model.model);
    let options = Options { continues: chat, ..request.options.clone() };
    let mut call = json!([file, model, request.job, request.message, options]);
    call.sort_all_objects();
    Digest::of(call.to_string().as_bytes())
}

/// Where one run stands. Unlike its report, this takes no longer to read in a large family.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CallStatus {
    pub run_id: RunId,
    pub chat_id: RunId,
    pub agent_id: String,
    /// A paused run reads `working`.
    pub status: Status,
    pub termination_reason: Option<TerminationReason>,
    pub response: Option<String>,
    /// The answer as a value, when there is a schema.
    pub output: Option<Value>,
    pub error: Option<String>,
    /// How many tries it took, once it has ended.
    pub attempts: u32,
    /// The folder of its worktree, once it has ended.
    pub worktree: Option<String>,
}

impl CallStatus {
    pub fn read(journal: &Journal, run: RunId) -> Result<Self> {
        let start = journal.start_of(run)?.ok_or_else(|| Problem::new(format!("there is no run {run}")))?;
        let finish = journal.finish_of(run)?;
        let status = match &finish {
            Some(finish) => Status::of_end(&finish.end),
            None if journal.state(run)?.is_some_and(|state| state.admitted_at.is_some()) => Status::Working,
            None => Status::Starting,
        };
        let (response, output, failure) = match finish.as_ref().map(|finish| finish.end.clone()) {
            Some(End::Succeeded { response, output }) => (Some(response), output, None),
            Some(End::Failed(failure)) => (None, None, Some(failure)),
            Some(End::Cancelled) | None => (None, None, None),
        };
        Ok(Self {
            run_id: run,
            chat_id: start.chat,
            agent_id: start.name.clone(),
            status,
            termination_reason: failure.as_ref().and_then(|failure| failure.reason),
            response,
            output,
            error: failure.map(|failure| failure.error),
            attempts: finish.as_ref().map_or(0, |finish| finish.attempts),
            worktree: finish.and_then(|finish| Some(finish.receipt.as_ref()?.path.to_string_lossy().into_owned())),
        })
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Starting | Status::Working)
    }
}

//! What a run is asked to do, and how it begins. The serde forms are stored format.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::id::{CallId, Digest, RunId};
use super::usage::Budget;

pub const MAX_TASK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub family: RunId,
    pub parent: Option<RunId>,
    /// The parent's call that started this run. `None` when a map or a program did.
    pub call: Option<CallId>,
    /// The public `agent_id`.
    pub name: String,
    pub session: RunId,
    /// The first run of this conversation.
    pub chat: RunId,
    /// How many delegations by models lie above this run.
    pub depth: u32,
    /// The recorded team.
    pub team: Digest,
    pub request: Request,
    /// Set only on a root. It is part of the first event, so that a crash cannot leave a family without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Where a family began, and under what limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub workspace: PathBuf,
    pub budget: Budget,
}

/// What every way of starting a run builds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    /// The task; a map's template; a program's command line, as people are shown it.
    pub message: Arc<str>,
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Agent {
        role: Role,
        assignment: Option<Assignment>,
    },
    Map(MapJob),
    /// `input` is what was piped in, which a resume gives the script again.
    Program {
        file: PathBuf,
        args: Vec<String>,
        input: Option<Digest>,
    },
}

/// What a lead tells a worker beside its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub role: String,
    pub output_path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapJob {
    pub role: Role,
    /// The items, as JSON Lines.
    pub items: Digest,
    pub count: usize,
    pub min_coverage: f64,
    pub item_timeout: Option<Duration>,
}

/// A caller's overrides of an agent's own settings. A map passes them on to its items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// A JSON Schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// The first pause between attempts, and the longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<(Duration, Duration)>,
    /// The name of a worktree beside the checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// The run whose conversation this one goes on with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continues: Option<RunId>,
    /// On a root: the cap on live children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub provenance: Map<String, Value>,
}

/// Which of a team's agents a run is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent(String),
    Worker { lead: String, profile: Option<String> },
}

impl Job {
    /// The agent that does it, or that does each of its items. A program has none.
    pub fn role(&self) -> Option<&Role> {
        match self {
            Self::Agent { role, .. } => Some(role),
            Self::Map(map) => Some(&map.role),
            Self::Program { .. } => None,
        }
    }
}

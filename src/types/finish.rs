//! How a run ends. The serde forms are stored format.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::FileChange;
use super::usage::Usage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub command: String,
    pub passed: bool,
    /// The end of what it printed.
    pub output: String,
}

/// What omni measured in a worktree when its agent ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub branch: String,
    pub base: String,
    /// The commit that holds all of the changes, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub path: PathBuf,
    pub changes: Vec<FileChange>,
    /// Where the parent can read the diff, under `/omni/results/`.
    pub diff_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finish {
    pub end: End,
    /// The run's own, without its children's.
    pub usage: Usage,
    /// What stays reserved for requests that were never answered.
    pub forfeited: Usage,
    pub steps: u32,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// `output` is the value that met the schema, and `response` is then its JSON.
    Succeeded {
        response: String,
        output: Option<Value>,
    },
    Failed(Failure),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: Option<TerminationReason>,
    pub error: String,
}

impl End {
    pub fn failed(reason: TerminationReason, error: impl Into<String>) -> Self {
        Self::Failed(Failure { reason: Some(reason), error: error.into() })
    }
}

/// Why a run ended without a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminationReason {
    /// It used all of its steps.
    MaxSteps,
    /// It ran out of time.
    Timeout,
    /// It kept making the same calls.
    ToolLoop,
    /// Its answer, or its conversation, was too long for the model.
    Length,
    /// The provider refused, or could not be reached.
    ProviderError,
    /// A worker did not write its file.
    MissingOutput,
    /// Its answer never met the schema.
    SchemaUnmet,
    /// Its work never passed `verify`.
    VerifyFailed,
    /// It gave up or gave no answer, its children all failed, or a map's coverage fell short.
    Incomplete,
}

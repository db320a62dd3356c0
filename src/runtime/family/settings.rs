//! How one process drives a family. A resume may choose differently.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::frontend::{Frontend, Silent};
use crate::tools::Closure;
use crate::types::usage::Budget;

#[derive(Clone)]
pub struct Settings {
    pub frontend: Arc<dyn Frontend>,
    pub approvals: ApprovalMode,
    /// Whether to keep waiting for approvals from other processes instead of pausing the family.
    pub linger: bool,
    pub timeout: Option<Duration>,
    pub jobs: Option<usize>,
    /// These limits replace the family's own on the same meters.
    pub budget: Budget,
    /// The code of the tools that a Rust program has added, by name.
    pub closures: HashMap<String, Closure>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            frontend: Arc::new(Silent),
            approvals: ApprovalMode::Pause,
            linger: false,
            timeout: None,
            jobs: None,
            budget: Budget::new(),
            closures: HashMap::new(),
        }
    }
}

/// What happens when the policy asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    /// Prompt at the terminal
    Ask,
    /// Do all that can be done, then pause
    Pause,
    /// Approve everything but commands without a sandbox
    Approve,
    /// Deny everything
    Deny,
}

//! What runs spend, and the limits on it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a run used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Tokens sent, the cached ones included.
    pub input_tokens: u64,
    /// The part of the input that the provider read from its cache.
    pub cached_tokens: u64,
    /// Tokens received, reasoning included.
    pub output_tokens: u64,
    /// Requests to a model.
    pub model_calls: u64,
    /// Tool calls that ran.
    pub tool_calls: u64,
    /// Dollars, unless a price is unknown.
    pub cost_usd: Option<f64>,
}

impl Default for Usage {
    fn default() -> Self {
        Self { input_tokens: 0, cached_tokens: 0, output_tokens: 0, model_calls: 0, tool_calls: 0, cost_usd: Some(0.0) }
    }
}

impl Usage {
    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    // The counts come from servers, so they saturate rather than overflow.
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.model_calls += other.model_calls;
        self.tool_calls += other.tool_calls;
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b);
    }
}

/// Something that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Meter {
    /// Dollars spent on models.
    ModelCostUsd,
    /// Input and output tokens.
    ModelTokens,
    /// Requests to models.
    ModelCalls,
    /// Tool calls.
    ToolCalls,
    /// Children that models start.
    SubagentRuns,
}

impl Meter {
    pub(crate) const ALL: [Self; 5] =
        [Self::ModelCostUsd, Self::ModelTokens, Self::ModelCalls, Self::ToolCalls, Self::SubagentRuns];

    /// The name that team files and `--budget` use.
    pub fn name(self) -> &'static str {
        match self {
            Self::ModelCostUsd => "model_cost_usd",
            Self::ModelTokens => "model_tokens",
            Self::ModelCalls => "model_calls",
            Self::ToolCalls => "tool_calls",
            Self::SubagentRuns => "subagent_runs",
        }
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The most that a family may spend on each meter.
pub type Budget = BTreeMap<Meter, f64>;

/// A meter that has too little left for the next step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shortfall {
    /// Which meter.
    pub meter: Meter,
    /// Its limit.
    pub limit: f64,
    /// What the family has been charged.
    pub spent: f64,
    /// The most that the next step could take.
    pub needed: f64,
}

impl Shortfall {
    /// A limit worth proposing: double the last, or enough for the next step if that is more.
    pub fn proposal(&self) -> f64 {
        let unit = if self.meter == Meter::ModelCostUsd { 100.0 } else { 1.0 };
        ((self.limit * 2.0).max(self.spent + self.needed) * unit).ceil() / unit
    }
}

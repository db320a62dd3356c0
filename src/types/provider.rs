//! The providers that omni speaks to, and what it assumes about each when the team file does not say.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::{Problem, suggest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Openai,
    Anthropic,
    Gemini,
    Openrouter,
    Ollama,
    Azure,
    OpenaiCompatible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl Provider {
    /// Holds a bearer token for Anthropic's API, mostly a gateway's, in place of a key or beside one.
    pub const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
    /// The `base_url` of an Anthropic model that names none, if this variable is set.
    pub const ANTHROPIC_GATEWAY: &str = "${ANTHROPIC_BASE_URL}";

    /// In the order in which their keys are looked for.
    pub const ALL: [Self; 7] = [
        Self::Openai,
        Self::Anthropic,
        Self::Gemini,
        Self::Openrouter,
        Self::Ollama,
        Self::Azure,
        Self::OpenaiCompatible,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Openai => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Openrouter => "openrouter",
            Self::Ollama => "ollama",
            Self::Azure => "azure",
            Self::OpenaiCompatible => "openai-compatible",
        }
    }

    pub fn named(name: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|provider| provider.name() == name).ok_or_else(|| {
            Problem::new(format!("unknown provider `{name:.80}`")).fix(suggest(name, Self::ALL.map(Self::name)))
        })
    }

    /// The variables that may hold the key for its usual endpoint, in the order in which its own clients read them.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Openai => &["OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY", Self::ANTHROPIC_TOKEN],
            Self::Gemini => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
            Self::Openrouter => &["OPENROUTER_API_KEY"],
            Self::Azure => &["AZURE_OPENAI_API_KEY"],
            Self::Ollama | Self::OpenaiCompatible => &[],
        }
    }

    /// The first of [`Self::key_variables`] that is set, or else the one that the user should be asked to set.
    pub fn key_variable(self) -> Option<&'static str> {
        let mut variables = self.key_variables().iter().copied();
        let usual = variables.clone().find(|name| *name != "GOOGLE_API_KEY");
        variables.find(|name| is_set(name)).or(usual)
    }

    /// A current general model, whose price omni knows.
    pub fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Openai => Some("gpt-6.1-sol"),
            Self::Anthropic => Some("claude-sonnet-5-5"),
            Self::Gemini => Some("gemini-3.8-flash"),
            Self::Openrouter => Some("anthropic/claude-sonnet-5.5"),
            Self::Ollama | Self::Azure | Self::OpenaiCompatible => None,
        }
    }

    /// The first provider with a default model whose key is set.
    pub fn with_key() -> Option<Self> {
        Self::ALL.into_iter().find(|p| p.default_model().is_some() && p.key_variable().is_some_and(is_set))
    }
}

pub fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}

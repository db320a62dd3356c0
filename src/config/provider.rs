//! What omni assumes about each provider when the team file does not say.

use super::Provider;
use crate::problem::{Problem, suggest};

impl Provider {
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

    pub(super) fn named(name: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|provider| provider.name() == name).ok_or_else(|| {
            Problem::new(format!("unknown provider `{name:.80}`")).fix(suggest(name, Self::ALL.map(Self::name)))
        })
    }

    /// The variable that holds the key for its usual endpoint.
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Openai => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Openrouter => Some("OPENROUTER_API_KEY"),
            Self::Azure => Some("AZURE_OPENAI_API_KEY"),
            Self::Ollama | Self::OpenaiCompatible => None,
        }
    }

    /// A current general model, whose price omni knows.
    pub(super) fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Openai => Some("gpt-6.1-sol"),
            Self::Anthropic => Some("claude-sonnet-5-5"),
            Self::Gemini => Some("gemini-3.8-flash"),
            Self::Openrouter => Some("anthropic/claude-sonnet-5.5"),
            Self::Ollama | Self::Azure | Self::OpenaiCompatible => None,
        }
    }

    /// The first provider with a default model whose key is set.
    pub(super) fn with_key() -> Option<Self> {
        Self::ALL.into_iter().find(|p| p.default_model().is_some() && p.key_variable().is_some_and(is_set))
    }
}

pub(super) fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}

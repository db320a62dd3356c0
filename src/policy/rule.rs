//! One rule, as it is written and recorded.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::pattern::Pattern;
use super::ruling::{Effect, Ruling};
use crate::types::action::{Action, Capability};

/// Matches the actions that fit all of its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Such as `workspace.files.delete`, `subagent.spawn` or `process.*`.
    pub capability: Pattern,
    /// The name that prompts and traces show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_id: Option<String>,
    /// Shown to the person who is asked, or to the model that is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub command: Option<Command>,
}

/// What the action is done with, or to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// For an MCP tool, the name that its server gives it.
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<Pattern>,
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub mcp_server: Option<Pattern>,
    /// Relative to the workspace.
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub path: Option<Pattern>,
    /// A worker's profile, or else the child's name.
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "Option::is_none")]
    pub resource: Option<Pattern>,
}

/// Which shell commands the rule is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The first words, such as `[git, status]`.
    pub prefix: Vec<String>,
}

/// Refuses a blank value. Treating it as an absent key would make the rule match everything.
fn not_blank<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Rule {
    pub fn prefix(&self) -> Option<&[String]> {
        self.command.as_ref().map(|command| command.prefix.as_slice())
    }

    /// The parts of its target that are set, by key.
    pub fn targets(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
        let parts = self.target.iter().flat_map(|Target { tool_name, mcp_server, path, resource }| {
            [("tool_name", tool_name), ("mcp_server", mcp_server), ("path", path), ("resource", resource)]
        });
        parts.filter_map(|(key, pattern)| Some((key, pattern.as_ref()?)))
    }

    /// Whether the rule matches the action, leaving aside its `command`. On a disk that ignores case, `deny` and `ask`
    /// rules match paths in any case.
    pub(super) fn applies(&self, effect: Effect, capability: Capability, action: &Action) -> bool {
        let path_test = if action.ignores_case && effect != Effect::Allow {
            Pattern::matches_path_in_any_case
        } else {
            Pattern::matches_path
        };
        let fits = |pattern: &Option<Pattern>, value: Option<&str>, test: fn(&Pattern, &str) -> bool| {
            pattern.as_ref().is_none_or(|pattern| value.is_some_and(|value| test(pattern, value)))
        };
        // A restriction on reading or writing also covers moves. Otherwise an agent could move a file out to read it,
        // or write one elsewhere and move it in.
        let is_way_round = capability == Capability::Move
            && effect != Effect::Allow
            && [Capability::Read, Capability::Write].iter().any(|other| self.capability.matches(other.name()));
        (self.capability.matches(capability.name()) || is_way_round)
            && self.target.as_ref().is_none_or(|target| {
                fits(&target.tool_name, Some(&action.tool_name), Pattern::matches)
                    && fits(&target.mcp_server, action.mcp_server.as_deref(), Pattern::matches)
                    && fits(&target.path, action.path.as_deref(), path_test)
                    && fits(&target.resource, action.resource.as_deref(), Pattern::matches)
            })
    }

    pub(super) fn ruling(&self, effect: Effect) -> Ruling {
        Ruling { effect, by: self.label(), reason: self.reason.clone() }
    }

    /// An `Ask` ruling, for a command line that cannot be checked against the rule with certainty.
    pub(super) fn ask_because(&self, why: &str) -> Ruling {
        Ruling { effect: Effect::Ask, by: self.label(), reason: Some(why.to_owned()) }
    }

    fn label(&self) -> String {
        self.rule_id.as_ref().map_or_else(|| format!("rule on {self}"), |id| format!("rule {id}"))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.capability.as_str())?;
        self.targets().try_for_each(|(key, pattern)| write!(f, " {key}={}", pattern.as_str()))?;
        self.prefix().map_or(Ok(()), |prefix| write!(f, " `{}`", prefix.join(" ")))
    }
}

//! What a call would do, in the terms that policy and people judge it by.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Capability {
    #[serde(rename = "workspace.files.read")]
    Read,
    #[serde(rename = "workspace.files.write")]
    Write,
    #[serde(rename = "workspace.files.move")]
    Move,
    #[serde(rename = "workspace.files.delete")]
    Delete,
    #[serde(rename = "secret.read")]
    SecretRead,
    #[serde(rename = "process.exec")]
    Exec,
    #[serde(rename = "process.exec.host")]
    HostExec,
    #[serde(rename = "tool.local.call")]
    LocalTool,
    #[serde(rename = "tool.mcp.call")]
    McpTool,
    #[serde(rename = "subagent.spawn")]
    Spawn,
}

impl Capability {
    pub const ALL: [Self; 10] = [
        Self::Read,
        Self::Write,
        Self::Move,
        Self::Delete,
        Self::SecretRead,
        Self::Exec,
        Self::HostExec,
        Self::LocalTool,
        Self::McpTool,
        Self::Spawn,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "workspace.files.read",
            Self::Write => "workspace.files.write",
            Self::Move => "workspace.files.move",
            Self::Delete => "workspace.files.delete",
            Self::SecretRead => "secret.read",
            Self::Exec => "process.exec",
            Self::HostExec => "process.exec.host",
            Self::LocalTool => "tool.local.call",
            Self::McpTool => "tool.mcp.call",
            Self::Spawn => "subagent.spawn",
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One use of one capability. A call may make several: a move names two paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub capability: Capability,
    /// For an MCP tool, the name that its server gives it.
    pub tool_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcp_server: Option<String>,
    /// With `..` and links resolved: relative to the workspace, or under `/omni/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether the disk ignores the case of `path`. It is not stored, since the run may be resumed on another disk.
    #[serde(skip)]
    pub ignores_case: bool,
    /// A spawn's profile, or else the child's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// A shell command line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The agent works in a worktree, not in the user's checkout.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_worktree: bool,
}

impl Action {
    pub fn new(capability: Capability, tool_name: impl Into<String>) -> Self {
        let tool_name = tool_name.into();
        Self {
            capability,
            tool_name,
            mcp_server: None,
            path: None,
            ignores_case: false,
            resource: None,
            command: None,
            in_worktree: false,
        }
    }

    /// Whether this action is in `actions`, disregarding `ignores_case`.
    pub fn is_among(&self, actions: &[Self]) -> bool {
        actions.iter().any(|other| *other == Self { ignores_case: other.ignores_case, ..self.clone() })
    }
}

/// Exactly what would happen, for the person who decides. All of its text is untrusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preview {
    Child {
        name: String,
        profile: Option<String>,
        model: String,
        effort: Option<String>,
        task: String,
        /// A worker has a role and an output path; a declared child has neither.
        role: Option<String>,
        output_path: Option<String>,
    },
    /// `summary` completes "<agent> wants to ...", as in "edit src/api.rs".
    Diff { summary: String, unified: String },
    /// `unconfined` says why there is no sandbox.
    Command { line: String, unconfined: Option<String> },
    /// Any other call. The person is shown its arguments.
    Call { summary: String },
}

impl Preview {
    /// Whether an approval of this preview still holds for `now`. A diff must add and remove the same lines, or be
    /// empty.
    pub fn covers(&self, now: &Self) -> bool {
        match now {
            Self::Diff { unified, .. } => unified.is_empty() || self.changed_lines().eq(now.changed_lines()),
            Self::Call { .. } => self == now,
            Self::Child { .. } | Self::Command { .. } => true,
        }
    }

    fn changed_lines(&self) -> impl Iterator<Item = &str> {
        let diff = if let Self::Diff { unified, .. } = self { unified } else { "" };
        diff.lines().filter(|line| line.starts_with(['+', '-']))
    }
}

//! The file tools.

mod change;
mod matching;
mod queue;
mod read;
mod search;
mod seen;
mod shown;
mod text;
mod write;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::change::Change;
pub use self::read::first_page;
pub use self::seen::{Caller, FileCall};
pub use self::write::plan_changes;
use super::arguments::parse;
use super::plan::Plan;
use crate::types::message::ToolSpec;
use crate::workspace::{Link, Masker, ResolvedPath, Skill, Workspace};

pub const READING_TOOLS: [&str; 4] = ["ls", "read_file", "glob", "grep"];

/// These know which file their text is from, and mask it before they cut it into pages or lines.
pub fn masks_own_result(tool: &str) -> bool {
    tool == "read_file" || tool == "grep"
}

/// The files as one agent sees them.
pub struct Files<'a> {
    pub workspace: &'a Arc<Workspace>,
    pub skills: &'a [Arc<Skill>],
    pub timeout: Duration,
    pub caller: &'a Arc<dyn Caller>,
    pub masker: Masker,
    /// It is a worker that has no `write_file` of its own, and is lent one for its output.
    pub writes_only_output: bool,
}

impl Files<'_> {
    pub fn plan(&self, tool: &str, arguments: &Value) -> Result<Plan, String> {
        match tool {
            "ls" => self.ls(parse(arguments)?),
            "read_file" => self.read_file(parse(arguments)?),
            "glob" => self.glob(parse(arguments)?),
            "grep" => self.grep(parse(arguments)?),
            "write_file" => self.write_file(parse(arguments)?),
            "edit_file" => self.edit_file(parse(arguments)?),
            "move_file" => self.move_file(parse(arguments)?),
            "delete_file" => self.delete_file(parse(arguments)?),
            _ => Err(format!("There is no tool named {tool}.")),
        }
    }

    fn locate(&self, written: Option<&str>) -> Result<ResolvedPath, String> {
        self.workspace.locate(written.unwrap_or("."), Link::Follow, self.skills)
    }
}

pub fn read_file_spec() -> ToolSpec {
    let text = json!({"type": "string"});
    let whole = json!({"type": "integer"});
    ToolSpec {
        name: "read_file".into(),
        description: "Read a text file, a page at a time: `limit` lines from line `offset` (the first is 1).".into(),
        parameters: object(json!({"path": text, "offset": whole, "limit": whole, "column": whole}), &["path"]),
    }
}

/// Every word here is sent with every request of every agent.
pub fn spec(tool: &str) -> Option<ToolSpec> {
    let text = json!({"type": "string"});
    let (description, parameters) = match tool {
        "read_file" => return Some(read_file_spec()),
        "ls" => ("List a folder. Paths are relative to the workspace.", object(json!({"path": text}), &[])),
        "glob" => (
            "Find files by a glob such as *.md (at any depth) or src/**/*.rs.",
            object(json!({"pattern": text, "path": text}), &["pattern"]),
        ),
        "grep" => (
            "Search files for a regex. `include` is a glob. Gives path:line:text.",
            object(json!({"pattern": text, "path": text, "include": text}), &["pattern"]),
        ),
        "write_file" => {
            let mode = json!({"type": "string", "enum": ["create", "overwrite", "append"]});
            (
                "Write a file, making its folders. The default mode, create, refuses an existing file. Read all of a \
                 file before you overwrite it.",
                object(json!({"path": text, "content": text, "mode": mode}), &["path", "content"]),
            )
        }
        "edit_file" => (
            "Replace exact text in a file. old_str must occur once, unless replace_all.",
            object(
                json!({"path": text, "old_str": text, "new_str": text, "replace_all": {"type": "boolean"}}),
                &["path", "old_str", "new_str"],
            ),
        ),
        "move_file" => {
            ("Move or rename a file.", object(json!({"old_path": text, "new_path": text}), &["old_path", "new_path"]))
        }
        "delete_file" => ("Delete a file.", object(json!({"path": text}), &["path"])),
        _ => return None,
    };
    Some(ToolSpec { name: tool.into(), description: description.into(), parameters })
}

fn object(properties: Value, required: &[&str]) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

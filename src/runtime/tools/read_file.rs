//! `read_file`: reads a text file, a page at a time.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{integer, number, object, parse, string};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::fs::blocking::QUICK;
use crate::runtime::gate::Effect;
use crate::tools::files::page::{Window, page};
use crate::tools::{Plan, within};
use crate::types::action::Capability;
use crate::types::builtin::READ_FILE;
use crate::workspace::{Area, RESULTS, SKILLS};

pub struct ReadFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub path: String,
    #[serde(default, deserialize_with = "number")]
    offset: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    limit: Option<f64>,
    /// The byte of the first line to start at, for a line that is longer than a page.
    #[serde(default, deserialize_with = "number")]
    column: Option<f64>,
}

impl Arguments {
    pub fn window(&self) -> Window {
        let count = |number: Option<f64>, or| number.map(|number| number as usize).filter(|&n| n > 0).unwrap_or(or);
        let Window { line, column, lines } = Window::default();
        Window { line: count(self.offset, line), column: count(self.column, column), lines: count(self.limit, lines) }
    }
}

impl Tool for ReadFile {
    fn name(&self) -> &str {
        READ_FILE
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Read a text file, a page at a time: `limit` lines from line `offset` (the first is 1).".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        object(json!({"path": string(), "offset": integer(), "limit": integer(), "column": integer()}), &["path"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let arguments: Arguments = parse(arguments)?;
        let file = context.locate(Some(&arguments.path))?;
        if !context.lists(READ_FILE) && !matches!(file.area, Area::Results | Area::Skill) {
            return Err(format!("You can read only under {RESULTS}/ and {SKILLS}/."));
        }
        // A secret file is not masked: the gate lets this call through only if reading the secret is allowed.
        let masker =
            Some(context.masker(READ_FILE)).filter(|masker| !file.secret && !masker.may_see_secrets(Some(&file.path)));
        let window = arguments.window();
        let timeout = context.timeout();
        let plan = Plan::reading(file.actions(Capability::Read, READ_FILE), format!("read {}", file.path), move |_| {
            within(timeout, READ_FILE, QUICK.run(move || page(&file, window, masker.as_ref())))
        });
        Ok(plan.into())
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Reads
    }

    /// An agent with skills gets this tool without listing it, but can then read only skills and offloaded results.
    fn is_implied(&self, context: &ToolContext<'_>) -> bool {
        !context.skills.is_empty()
    }

    fn masks_own_result(&self) -> bool {
        true
    }

    fn can_be_offloaded(&self) -> bool {
        false
    }
}

//! `edit_file`: replaces exact text in a file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::tool::{Tool, ToolContext};
use crate::runtime::gate::Effect;
use crate::tools::Plan;
use crate::tools::files::change::Change;
use crate::tools::files::checks::text_of;
use crate::tools::files::matching::nearest_lines;
use crate::tools::files::shown::{Quotes, Shown};
use crate::types::action::Capability;
use crate::types::builtin::READ_FILE;
use crate::workspace::Link;

pub struct EditFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    old_str: String,
    new_str: String,
    replace_all: Option<bool>,
}

impl Tool for EditFile {
    fn name(&self) -> &str {
        "edit_file"
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Replace exact text in a file. old_str must occur once, unless replace_all.".into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        let properties =
            json!({"path": string(), "old_str": string(), "new_str": string(), "replace_all": {"type": "boolean"}});
        object(properties, &["path", "old_str", "new_str"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let edit: Arguments = parse(arguments)?;
        let file = context.workspace().writable(&edit.path, Link::Follow)?;
        if edit.old_str.is_empty() || edit.old_str == edit.new_str {
            return Err("old_str must be text that is in the file, and new_str must differ from it.".to_owned());
        }
        let actions = file.actions(Capability::Write, "edit_file");
        // Being allowed to change a file does not mean being allowed to read it.
        let may_read = file.actions(Capability::Read, READ_FILE).iter().all(|action| context.policy.allows(action));
        let masker = context.masker(self.name());
        let change = Change::of_one(context.workspace().tree(), "edit", file, move |file, before| {
            let (mut text, mode) = text_of(file, before)?;
            let old = masker.restore(&edit.old_str, text.body())?;
            let new = masker.restore(&edit.new_str, text.body())?;
            let result = match text.replace(&old, &new, edit.replace_all == Some(true))? {
                0 => {
                    let shown = || Shown::of(&masker.mask_bytes(text.body()), Quotes::AsTheyAre).text;
                    let nearest = may_read.then(|| nearest_lines(&shown(), &edit.old_str)).flatten();
                    let advice = nearest.unwrap_or_else(|| "Read the file, and copy the text exactly.".to_owned());
                    return Err(format!("old_str was not found. {advice}"));
                }
                1 => format!("Edited {}.", file.path),
                count => format!("Edited {} in {count} places.", file.path),
            };
            Ok((Some((text.into_bytes(), mode)), result))
        });
        Ok(Plan::change(actions, change).into())
    }
}

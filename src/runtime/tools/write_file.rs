//! `write_file`: creates, overwrites or appends to a file.

use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{object, parse, string};
use super::seen::SeenFiles;
use super::tool::{Tool, ToolContext};
use crate::fs::tree::REGULAR;
use crate::runtime::gate::Effect;
use crate::runtime::workdir::is_agents_file;
use crate::tools::Plan;
use crate::tools::files::change::{Change, Contents, Guard, version};
use crate::tools::files::checks::text_of;
use crate::tools::files::page::decoded;
use crate::types::action::Capability;
use crate::types::builtin::WRITE_FILE;
use crate::types::change::Blobs;
use crate::types::id::Digest;
use crate::workspace::{Area, Link, ResolvedPath};

static NEW_FILE_MODE: LazyLock<u32> = LazyLock::new(|| {
    // The umask can only be read by setting it, so it is briefly set to the usual 022.
    let mask = umask(Mode::WGRP | Mode::WOTH);
    umask(mask);
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
    let mask = u32::from(mask.bits());
    REGULAR | (0o666 & !mask)
});

pub struct WriteFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    content: String,
    mode: Option<WriteMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WriteMode {
    Create,
    Overwrite,
    Append,
}

impl Tool for WriteFile {
    fn name(&self) -> &str {
        WRITE_FILE
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        "Write a file, making its folders. The default mode, create, refuses an existing file. Read all of a file \
         before you overwrite it."
            .into()
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        let mode = json!({"type": "string", "enum": ["create", "overwrite", "append"]});
        object(json!({"path": string(), "content": string(), "mode": mode}), &["path", "content"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let Arguments { path, content, mode } = parse(arguments)?;
        let file = context.workspace().writable(&path, Link::Follow)?;
        let mode = mode.unwrap_or(WriteMode::Create);
        let guard = match context.output_path.filter(|_| !context.lists(WRITE_FILE)) {
            Some(output_path) => guard_output(context, &file, output_path)?,
            None => guard_unseen(context, &file, mode, Digest::of(content.as_bytes())),
        };
        let (verb, done, actions) = match mode {
            WriteMode::Create => ("create", "Created", vec![file.action(Capability::Write, WRITE_FILE)]),
            WriteMode::Overwrite => ("overwrite", "Wrote", file.actions(Capability::Write, WRITE_FILE)),
            WriteMode::Append => ("append to", "Appended to", file.actions(Capability::Write, WRITE_FILE)),
        };
        let masker = context.masker(self.name());
        let change = Change::of_one(context.workspace().tree(), verb, file, move |file, before| {
            let after = match (before, mode) {
                (None, _) => (masker.restore(&content, &[])?.into_owned().into_bytes(), *NEW_FILE_MODE),
                (Some(_), WriteMode::Create) => {
                    return Err(format!("{} exists. Use edit_file, or mode \"overwrite\" or \"append\".", file.path));
                }
                (Some(_), _) => {
                    let (mut text, file_mode) = text_of(file, before)?;
                    let content = masker.restore(&content, text.body())?;
                    if mode == WriteMode::Overwrite { text.overwrite(&content) } else { text.append(&content) }?;
                    (text.into_bytes(), file_mode)
                }
            };
            Ok((Some(after), format!("{done} {}.", file.path)))
        });
        Ok(Plan::change(actions, change.guarded(guard)).into())
    }

    /// A worker gets this tool without listing it, but can then write only its output file.
    fn is_implied(&self, context: &ToolContext<'_>) -> bool {
        context.output_path.is_some()
    }
}

/// Keeps an overwrite from replacing what the agent has not seen.
fn guard_unseen(context: &ToolContext<'_>, file: &ResolvedPath, mode: WriteMode, new: Digest) -> Box<Guard> {
    let seen = SeenFiles::of(context);
    let path = file.path.clone();
    Box::new(move |now: &Contents, blobs: &dyn Blobs| {
        let (bytes, _) = now.as_ref()?;
        if mode != WriteMode::Overwrite || Digest::of(bytes) == new || seen.has_all_of(&path, bytes, blobs) {
            return None;
        }
        if decoded(bytes).contains(&0) {
            return Some(format!("Nothing was written: {path} is not text. To replace it, delete it first."));
        }
        Some(format!(
            "Nothing was written: you have not seen all that {path} holds now. Read all of it, and overwrite it in a \
             later step; or use edit_file."
        ))
    })
}

/// Keeps a worker that may write only its output from writing anything else, or from replacing a person's work.
fn guard_output(context: &ToolContext<'_>, file: &ResolvedPath, output_path: &str) -> Result<Box<Guard>, String> {
    let output = context.workspace().output_path(output_path);
    if output.as_ref() != Ok(&file.path) {
        return Err(format!("You can write only your output path, {}.", output.as_deref().unwrap_or(output_path)));
    }
    let family = context.caller.family.clone();
    let tree = context.caller.workdir.tree;
    let ResolvedPath { path, area, .. } = file.clone();
    Ok(Box::new(move |now: &Contents, _: &dyn Blobs| {
        let version = version(now)?;
        let is_persons = area != Area::Out && !is_agents_file(&family, tree, &path, version).unwrap_or(false);
        is_persons
            .then(|| format!("{path} holds a person's work, which your output may not replace. Say so in your answer."))
    }))
}

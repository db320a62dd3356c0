//! The tools that change files.

use std::io::ErrorKind;
use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;
use serde::Deserialize;

use super::Files;
use super::change::{Change, Contents, version};
use super::matching::nearest_lines;
use super::seen::has_seen;
use super::shown::{Quotes, Shown};
use super::text::Text;
use crate::fs::case::{composed, same};
use crate::fs::tree::{REGULAR, is_link, is_read_only};
use crate::tools::plan::Plan;
use crate::types::action::{Action, Capability};
use crate::types::change::{Blobs, FileChange};
use crate::types::id::Digest;
use crate::workspace::{Area, Link, ResolvedPath, Workspace, join};

static NEW_FILE_MODE: LazyLock<u32> = LazyLock::new(|| {
    // The mask can only be read by setting it. The usual one stands in meanwhile.
    let mask = umask(Mode::WGRP | Mode::WOTH);
    umask(mask);
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
    let mask = u32::from(mask.bits());
    REGULAR | (0o666 & !mask)
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    old_str: String,
    new_str: String,
    replace_all: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoveFile {
    old_path: String,
    new_path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

impl Files<'_> {
    pub fn write_file(&self, WriteFile { path, content, mode }: WriteFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&path, Link::Follow)?;
        let mode = mode.unwrap_or(WriteMode::Create);
        let (verb, done, actions) = match mode {
            WriteMode::Create => ("create", "Created", vec![place.action(Capability::Write, "write_file")]),
            WriteMode::Overwrite => ("overwrite", "Wrote", place.actions(Capability::Write, "write_file")),
            WriteMode::Append => ("append to", "Appended to", place.actions(Capability::Write, "write_file")),
        };
        let guard = self.guard(&place, mode, Digest::of(content.as_bytes()));
        let masker = self.masker.clone();
        let change = self.change_one(verb, place, move |place, before| {
            let after = match (before, mode) {
                (None, _) => (masker.restore(&content, &[])?.into_owned().into_bytes(), *NEW_FILE_MODE),
                (Some(_), WriteMode::Create) => {
                    return Err(format!("{} exists. Use edit_file, or mode \"overwrite\" or \"append\".", place.path));
                }
                (Some(_), _) => {
                    let (mut text, file_mode) = text_of(place, before)?;
                    let content = masker.restore(&content, text.body())?;
                    if mode == WriteMode::Overwrite { text.overwrite(&content) } else { text.append(&content) }?;
                    (text.into_bytes(), file_mode)
                }
            };
            Ok((Some(after), format!("{done} {}.", place.path)))
        });
        Ok(Plan::change(actions, change.guarded(guard)))
    }

    /// Keeps `write_file` from replacing what is not this agent's to replace.
    fn guard(
        &self,
        place: &ResolvedPath,
        mode: WriteMode,
        new: Digest,
    ) -> impl Fn(&Contents, &dyn Blobs) -> Option<String> + use<> {
        let caller = self.caller.clone();
        let workspace = self.workspace.clone();
        let masker = self.masker.clone();
        let writes_only_output = self.writes_only_output;
        let ResolvedPath { path, area, .. } = place.clone();
        move |now, blobs| {
            let (bytes, _) = now.as_ref()?;
            if writes_only_output {
                let is_persons = area != Area::Out && !caller.is_agents_file(&path, version(now)?);
                return is_persons.then(|| {
                    format!("{path} holds a person's work, which your output may not replace. Say so in your answer.")
                });
            }
            let is_safe = mode != WriteMode::Overwrite
                || Digest::of(bytes) == new
                || has_seen(&*caller, &workspace, &path, bytes, blobs, |text| masker.mask_bytes(text).into_owned())
                || has_seen(&*caller, &workspace, &path, bytes, blobs, <[u8]>::to_vec);
            (!is_safe).then(|| {
                format!(
                    "Nothing was written: you have not seen all that {path} holds now. Read all of it, and overwrite \
                     it in a later step; or use edit_file."
                )
            })
        }
    }

    pub fn edit_file(&self, edit: EditFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&edit.path, Link::Follow)?;
        if edit.old_str.is_empty() || edit.old_str == edit.new_str {
            return Err("old_str must be text that is in the file, and new_str must differ from it.".to_owned());
        }
        let actions = place.actions(Capability::Write, "edit_file");
        // Leave to change a file is not leave to read it.
        let may_read = place.actions(Capability::Read, "read_file").iter().all(|action| self.caller.may(action));
        let masker = self.masker.clone();
        let change = self.change_one("edit", place, move |place, before| {
            let (mut text, mode) = text_of(place, before)?;
            let old = masker.restore(&edit.old_str, text.body())?;
            let new = masker.restore(&edit.new_str, text.body())?;
            let result = match text.replace(&old, &new, edit.replace_all == Some(true))? {
                0 => {
                    let shown = || Shown::of(&masker.mask_bytes(text.body()), Quotes::AsTheyAre).text;
                    let nearest = may_read.then(|| nearest_lines(&shown(), &edit.old_str)).flatten();
                    let advice = nearest.unwrap_or_else(|| "Read the file, and copy the text exactly.".to_owned());
                    return Err(format!("old_str was not found. {advice}"));
                }
                1 => format!("Edited {}.", place.path),
                count => format!("Edited {} in {count} places.", place.path),
            };
            Ok((Some((text.into_bytes(), mode)), result))
        });
        Ok(Plan::change(actions, change))
    }

    pub fn move_file(&self, MoveFile { old_path, new_path }: MoveFile) -> Result<Plan, String> {
        let from = self.workspace.writable(&old_path, Link::Keep)?;
        let to = self.workspace.writable(&new_path, Link::Keep)?;
        if from.path == to.path {
            return change_case(self.workspace, from, &new_path);
        }
        let (actions, paths) = moving(&from, &to);
        let places = vec![to.clone(), from.clone()];
        let change = Change::new(format!("move {paths}"), self.workspace.tree(), places, move |before| match before {
            [None, Some(file)] => Ok((vec![Some(file.clone()), None], format!("Moved {paths}."))),
            [_, None] => Err(absent(&from)),
            _ => Err(format!("{} exists. Delete it first, or choose another path.", to.path)),
        });
        Ok(Plan::change(actions, change))
    }

    pub fn delete_file(&self, DeleteFile { path }: DeleteFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&path, Link::Keep)?;
        let actions = place.actions(Capability::Delete, "delete_file");
        let change = self.change_one("delete", place, |place, before| match before {
            Some((_, mode)) if is_read_only(*mode) => Err(read_only(place)),
            Some(_) => Ok((None, format!("Deleted {}.", place.path))),
            None => Err(absent(place)),
        });
        Ok(Plan::change(actions, change))
    }

    fn change_one(
        &self,
        verb: &str,
        place: ResolvedPath,
        transform: impl Fn(&ResolvedPath, &Contents) -> Result<(Contents, String), String> + Send + Sync + 'static,
    ) -> Change {
        Change::new(format!("{verb} {}", place.path), self.workspace.tree(), vec![place.clone()], move |before| {
            let (after, result) = transform(&place, before.first().unwrap_or(&None))?;
            Ok((vec![after], result))
        })
    }
}

fn moving(from: &ResolvedPath, to: &ResolvedPath) -> (Vec<Action>, String) {
    let mut actions = from.actions(Capability::Move, "move_file");
    actions.push(to.action(Capability::Move, "move_file"));
    (actions, format!("{} to {}", from.path, to.path))
}

/// A move to another spelling of the same name, on a disk that takes both for one file.
fn change_case(workspace: &Workspace, mut from: ResolvedPath, new_path: &str) -> Result<Plan, String> {
    let name = new_path.rsplit('/').next().unwrap_or_default();
    let renamed = |path: &str| join(path.rsplit_once('/').map_or("", |(folder, _)| folder), &composed(name));
    let inner = renamed(&from.inner);
    let path = renamed(&from.path);
    if path == from.path || !same(&path, &from.path) {
        return Err(format!("{new_path} is {} itself.", from.path));
    }
    from.tree = from.tree.among([&*from.inner, &inner]);
    let to = ResolvedPath { inner, path, ..from.clone() };
    let (actions, paths) = moving(&from, &to);
    let change =
        Change::new(format!("move {paths}"), workspace.tree(), vec![from.clone(), to], move |before| match before {
            [Some(file), None] => Ok((vec![None, Some(file.clone())], format!("Moved {paths}."))),
            _ => Err(absent(&from)),
        });
    Ok(Plan::change(actions, change))
}

pub fn plan_changes(
    workspace: &Workspace,
    tool: &str,
    summary: String,
    changes: Vec<FileChange>,
    result: String,
) -> Result<Plan, String> {
    let places = changes.iter().map(|change| workspace.recorded(&change.path)).collect::<Result<Vec<_>, _>>()?;
    let capability = |change: &FileChange| if change.after.is_some() { Capability::Write } else { Capability::Delete };
    let actions = places.iter().zip(&changes).map(|(place, change)| place.action(capability(change), tool)).collect();
    Ok(Plan::change(actions, Change::ready(summary, workspace.tree(), places, changes, result)))
}

fn text_of(place: &ResolvedPath, contents: &Contents) -> Result<(Text, u32), String> {
    match contents {
        Some((_, mode)) if is_link(*mode) => Err(format!("{} became a link just now. Try again.", place.path)),
        Some((_, mode)) if is_read_only(*mode) => Err(read_only(place)),
        Some((bytes, mode)) => Ok((Text::new(bytes)?, *mode)),
        None => Err(absent(place)),
    }
}

fn read_only(place: &ResolvedPath) -> String {
    format!("{} is read-only, and so is left as it is.", place.path)
}

fn absent(place: &ResolvedPath) -> String {
    place.explain(&if place.host().is_dir() { ErrorKind::IsADirectory } else { ErrorKind::NotFound }.into())
}

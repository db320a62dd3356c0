//! The tools that change files.

use std::io::ErrorKind;
use std::sync::LazyLock;

use rustix::fs::Mode;
use rustix::process::umask;
use serde::Deserialize;

use super::Files;
use super::change::{Change, Contents, version};
use super::text::Text;
use crate::action::{Action, Capability};
use crate::change::{self, Blobs, FileChange};
use crate::spelling::{composed, same};
use crate::tools::place::{Area, Link, Place, join};
use crate::tools::{Plan, Workspace};
use crate::tree::{REGULAR, is_link};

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
    pub(super) fn write_file(&self, WriteFile { path, content, mode }: WriteFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&path, Link::Follow)?;
        let mode = mode.unwrap_or(WriteMode::Create);
        let (verb, done, actions) = match mode {
            WriteMode::Create => ("create", "Created", vec![place.action(Capability::Write, "write_file")]),
            WriteMode::Overwrite => ("overwrite", "Wrote", place.actions(Capability::Write, "write_file")),
            WriteMode::Append => ("append to", "Appended to", place.actions(Capability::Write, "write_file")),
        };
        let change = change_one(verb, place, move |place, before| {
            let after = match (before, mode) {
                (None, _) => (content.clone().into_bytes(), *NEW_FILE_MODE),
                (Some(_), WriteMode::Create) => {
                    return Err(format!("{} exists. Use edit_file, or mode \"overwrite\" or \"append\".", place.path));
                }
                (Some(_), _) => {
                    let (mut text, file_mode) = text_of(place, before)?;
                    if mode == WriteMode::Overwrite {
                        text.clear();
                    }
                    text.append(&content)?;
                    (text.into_bytes(), file_mode)
                }
            };
            Ok((Some(after), format!("{done} {}.", place.path)))
        });
        Ok(Plan::change(actions, change))
    }

    pub(super) fn edit_file(&self, edit: EditFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&edit.path, Link::Follow)?;
        if edit.old_str.is_empty() || edit.old_str == edit.new_str {
            return Err("old_str must be text that is in the file, and new_str must differ from it.".to_owned());
        }
        let actions = place.actions(Capability::Write, "edit_file");
        let change = change_one("edit", place, move |place, before| {
            let (mut text, mode) = text_of(place, before)?;
            let result = match text.replace(&edit.old_str, &edit.new_str, edit.replace_all == Some(true))? {
                1 => format!("Edited {}.", place.path),
                count => format!("Edited {} in {count} places.", place.path),
            };
            Ok((Some((text.into_bytes(), mode)), result))
        });
        Ok(Plan::change(actions, change))
    }

    pub(super) fn move_file(&self, MoveFile { old_path, new_path }: MoveFile) -> Result<Plan, String> {
        let from = self.workspace.writable(&old_path, Link::Keep)?;
        let to = self.workspace.writable(&new_path, Link::Keep)?;
        if from.path == to.path {
            return respell(from, &new_path);
        }
        let (actions, paths) = moving(&from, &to);
        // The copy is made first, so that at no moment is there neither.
        let change =
            Change::new(format!("move {paths}"), vec![to.clone(), from.clone()], move |before, _| match before {
                [None, Some(file)] => Ok((vec![Some(file.clone()), None], format!("Moved {paths}."))),
                [_, None] => Err(absent(&from)),
                _ => Err(format!("{} exists. Delete it first, or choose another path.", to.path)),
            });
        Ok(Plan::change(actions, change))
    }

    pub(super) fn delete_file(&self, DeleteFile { path }: DeleteFile) -> Result<Plan, String> {
        let place = self.workspace.writable(&path, Link::Keep)?;
        let actions = place.actions(Capability::Delete, "delete_file");
        let change = change_one("delete", place, |place, before| match before {
            Some(_) => Ok((None, format!("Deleted {}.", place.path))),
            None => Err(absent(place)),
        });
        Ok(Plan::change(actions, change))
    }
}

fn moving(from: &Place, to: &Place) -> (Vec<Action>, String) {
    let mut actions = from.actions(Capability::Move, "move_file");
    actions.push(to.action(Capability::Move, "move_file"));
    (actions, format!("{} to {}", from.path, to.path))
}

/// A move to another spelling of the same name, on a disk that takes both for one file.
fn respell(mut from: Place, new_path: &str) -> Result<Plan, String> {
    let name = new_path.rsplit('/').next().unwrap_or_default();
    let renamed = |path: &str| join(path.rsplit_once('/').map_or("", |(folder, _)| folder), &composed(name));
    let (inner, path) = (renamed(&from.inner), renamed(&from.path));
    if path == from.path || !same(&path, &from.path) {
        return Err(format!("{new_path} is {} itself.", from.path));
    }
    from.tree = from.tree.among([&*from.inner, &inner]);
    let to = Place { inner, path, ..from.clone() };
    let (actions, paths) = moving(&from, &to);
    let change = Change::new(format!("move {paths}"), vec![from.clone(), to], move |before, _| match before {
        [Some(file), None] => Ok((vec![None, Some(file.clone())], format!("Moved {paths}."))),
        _ => Err(absent(&from)),
    });
    Ok(Plan::change(actions, change))
}

pub fn plan_changes(
    workspace: &Workspace,
    tool: &str,
    summary: String,
    mut changes: Vec<FileChange>,
    result: String,
) -> Result<Plan, String> {
    // Removals come first: a file may give way to a folder of the same name.
    changes.sort_by_key(|change| change.after.is_some());
    let mut places = changes.iter().map(|change| workspace.recorded(&change.path)).collect::<Result<Vec<_>, _>>()?;
    let tree = workspace.tree().among(change::paths(&changes));
    places.iter_mut().filter(|place| place.area == Area::Workspace).for_each(|place| place.tree = tree.clone());
    let capability = |change: &FileChange| if change.after.is_some() { Capability::Write } else { Capability::Delete };
    let actions = places.iter().zip(&changes).map(|(place, change)| place.action(capability(change), tool)).collect();
    let transform = move |before: &[Contents], blobs: &dyn Blobs| {
        let after = changes.iter().zip(before).map(|(change, before)| {
            if version(before) != change.before {
                return Err(format!("{} has changed meanwhile, so nothing was done. Try again.", change.path));
            }
            let load = change.after.map(|after| blobs.get(after.contents).map(|bytes| (bytes, after.mode)));
            load.transpose().map_err(|error| format!("{}: {error:#}.", change.path))
        });
        Ok((after.collect::<Result<_, String>>()?, result.clone()))
    };
    Ok(Plan::change(actions, Change::new(summary, places, transform)))
}

fn change_one(
    verb: &str,
    place: Place,
    transform: impl Fn(&Place, &Contents) -> Result<(Contents, String), String> + Send + Sync + 'static,
) -> Change {
    Change::new(format!("{verb} {}", place.path), vec![place.clone()], move |before, _| {
        let (after, result) = transform(&place, before.first().unwrap_or(&None))?;
        Ok((vec![after], result))
    })
}

fn text_of(place: &Place, contents: &Contents) -> Result<(Text, u32), String> {
    match contents {
        Some((_, mode)) if is_link(*mode) => Err(format!("{} became a link just now. Try again.", place.path)),
        Some((bytes, mode)) => Ok((Text::new(bytes)?, *mode)),
        None => Err(absent(place)),
    }
}

fn absent(place: &Place) -> String {
    place.explain(&if place.host().is_dir() { ErrorKind::IsADirectory } else { ErrorKind::NotFound }.into())
}

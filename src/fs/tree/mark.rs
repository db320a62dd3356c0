//! Tells one copy of a workspace from another, such as a fresh clone at the same path.
//!
//! The mark is a random name. A checkout keeps it in its git folder, which no clone copies and no agent writes. Any
//! other folder keeps it in an extended attribute. A folder inside a checkout has the checkout's mark, followed by a
//! slash and its path.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::checkout_around;
use crate::types::id::RunId;

const FILE: &str = "omni-mark";
const ATTRIBUTE: &str = "user.omni.mark";

pub fn read(workspace: &Path) -> Option<String> {
    let mark = match git_dir(workspace).and_then(|folder| fs::read_to_string(folder.join(FILE)).ok()) {
        Some(mark) if mark.is_empty() => return None,
        Some(mark) => match workspace.strip_prefix(checkout_around(workspace)?).ok()?.to_string_lossy() {
            below if below.is_empty() => mark,
            below => format!("{mark}/{below}"),
        },
        None => attribute(workspace)?,
    };
    (!mark.is_empty()).then_some(mark)
}

/// Whether two marks are those of different folders of one checkout.
pub fn are_of_other_folders(a: &str, b: &str) -> bool {
    a != b && a.split('/').next() == b.split('/').next()
}

/// `None` if the workspace has no mark and cannot be given one.
pub fn read_or_make(workspace: &Path) -> Option<String> {
    read(workspace).or_else(|| {
        let mark = RunId::random().to_string();
        match git_dir(workspace) {
            Some(folder) => {
                _ = File::create_new(folder.join(FILE)).and_then(|mut file| file.write_all(mark.as_bytes()))
            }
            None => _ = setxattr(workspace, ATTRIBUTE, mark.as_bytes(), XattrFlags::CREATE),
        }
        // Another process may have been first.
        read(workspace)
    })
}

fn attribute(folder: &Path) -> Option<String> {
    let mut value = [0; 64];
    let length = getxattr(folder, ATTRIBUTE, &mut value).ok()?;
    String::from_utf8(value[..length].to_vec()).ok()
}

fn git_dir(workspace: &Path) -> Option<PathBuf> {
    let top = checkout_around(workspace)?;
    let folder = match fs::read_to_string(top.join(".git")) {
        Ok(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => top.join(".git"),
    };
    folder.join("HEAD").is_file().then_some(folder)
}

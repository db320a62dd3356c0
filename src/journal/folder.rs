//! The layout of the state folder.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::types::id::RunId;

pub fn family_dir(state_dir: &Path, family: RunId) -> PathBuf {
    state_dir.join("families").join(family.to_string())
}

pub fn private_folder(dir: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

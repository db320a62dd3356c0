//! The Python module `omni`, carried in the binary.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use anyhow::Result;

use crate::types::id::Digest;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../python/omni/", $name)))),*] };
}

const MODULE: [(&str, &str); 6] =
    sources!("__init__.py", "_agents.py", "_errors.py", "_link.py", "_parallel.py", "_schema.py");

/// A `PYTHONPATH` that finds the module. Each version is written once, so that Python can keep its bytecode.
pub fn search_path(state_dir: &Path) -> Result<OsString> {
    let versions = state_dir.join("python");
    let folder = versions.join(Digest::of(MODULE.map(|(_, source)| source).concat().as_bytes()).to_string());
    if !folder.is_dir() {
        fs::create_dir_all(&versions)?;
        let draft = tempfile::tempdir_in(&versions)?;
        fs::create_dir(draft.path().join("omni"))?;
        MODULE.iter().try_for_each(|(name, source)| fs::write(draft.path().join("omni").join(name), source))?;
        // Another process may have been quicker.
        fs::rename(draft.path(), &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    first_in("PYTHONPATH", &folder)
}

/// The search path in `variable`, with `folder` ahead of the rest.
pub fn first_in(variable: &str, folder: &Path) -> Result<OsString> {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    Ok(env::join_paths(std::iter::once(folder.to_owned()).chain(rest.iter().flat_map(env::split_paths)))?)
}

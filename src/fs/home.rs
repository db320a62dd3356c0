//! Where omni keeps things for a user.

use std::path::PathBuf;

use directories::ProjectDirs;

use crate::types::problem::Problem;

/// The folder of the journal and of everything else that runs leave behind. It may not exist yet.
pub fn state_dir() -> Result<PathBuf, Problem> {
    let named = std::env::var_os("OMNI_STATE_DIR").and_then(|dir| std::path::absolute(dir).ok());
    named
        .or_else(|| Some(folders()?.data_dir().to_owned()))
        .ok_or_else(|| Problem::new("there is no home folder to keep runs in").fix("set OMNI_STATE_DIR"))
}

pub fn config_dir() -> Option<PathBuf> {
    Some(folders()?.config_dir().to_owned())
}

/// The name recorded for a person's decision when they do not give one.
pub fn user_name() -> String {
    ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "the user".to_owned())
}

fn folders() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "omni")
}

//! How to know the folders that tools fill again by themselves.

pub const BYTECODE: &str = "__pycache__";
/// Folders that are caches by their name.
pub const NAMES: [&str; 2] = [BYTECODE, "node_modules"];
/// Marks the folder that holds it as a cache.
pub const TAG: &str = "CACHEDIR.TAG";
/// Marks a Python virtual environment, which may have a [`TAG`] too.
pub const VENV_TAG: &str = "pyvenv.cfg";
/// What belongs to a virtual environment. After `python -m venv .`, the rest of its folder is the project.
pub const VENV_PARTS: [&str; 9] = ["bin", "include", "lib", "lib32", "lib64", "share", ".lock", TAG, VENV_TAG];

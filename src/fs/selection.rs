//! Selects the files of a search: by its glob, and without those that are ignored, unless it names them.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{IncrementalIgnore, WalkBuilder};

use super::case::composed;
use super::tree::checkout_around;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// As in `.gitignore`, a pattern without a slash matches a name at any depth.
pub fn compile(pattern: &str) -> Result<GlobMatcher, String> {
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    // The glob crate panics on a pattern whose regex is too large or too deep.
    if pattern.len() > 1000 || pattern.matches('{').count() > 20 {
        return Err("The glob is too long.".to_owned());
    }
    let glob = GlobBuilder::new(&composed(&anchored)).literal_separator(true).empty_alternates(true).build();
    Ok(glob.map_err(|error| format!("The glob is not valid: {}.", error.kind()))?.compile_matcher())
}

/// A walk of `base`, in the workspace at `root`, that leaves out what is ignored.
pub fn walk(root: &Path, base: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(base);
    // In a repository, the ignore files of the folders above it must not count.
    walk.hidden(false).current_dir(root).require_git(checkout_around(root).is_some());
    walk
}

/// The paths that a search of `base` for `glob` names explicitly, relative to the workspace.
pub fn named_by(base: &str, glob: Option<&str>) -> Vec<PathBuf> {
    let base = Path::new(base);
    let mut named = Vec::new();
    // A glob that is a plain name names that file, at any depth.
    if base != Path::new("") || glob.is_some_and(|glob| !glob.contains(WILDCARDS)) {
        named.push(base.to_owned());
    }
    let plain = glob.and_then(|glob| glob.trim_start_matches("./").split(WILDCARDS).next());
    if let Some((folder, _)) = plain.and_then(|plain| plain.rsplit_once('/')) {
        // The glob may be relative to `base` or to the workspace.
        named.extend([base.join(folder), folder.into()]);
    }
    named
}

#[derive(Clone)]
pub struct Ignored {
    rules: IncrementalIgnore,
    named: Vec<PathBuf>,
}

impl Ignored {
    pub fn new(root: &Path, named: Vec<PathBuf>) -> Option<Self> {
        walk(root, root).build_matchers().pop().map(|rules| Self { rules, named })
    }

    /// Whether the search skips `path`. In a folder that the search names, ignored files are searched. Ignored
    /// subfolders are searched only if that folder is ignored itself: naming `web` does not ask for `web/node_modules`.
    pub fn leaves_out(&mut self, path: &Path, is_folder: bool) -> bool {
        let Self { rules, named } = self;
        let Ok(path) = path.strip_prefix(rules.root()) else { return false };
        rules.matched(path, is_folder).is_ignore()
            && !named.iter().any(|named| {
                named.starts_with(path)
                    || path.starts_with(named) && (!is_folder || rules.matched(named, true).is_ignore())
            })
    }
}

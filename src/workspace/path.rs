//! Resolves paths, and represents those that an agent is allowed to reach.

use std::env;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::fs::tree::Tree;
use crate::types::action::{Action, Capability};

pub const OUT: &str = "/omni/out";
pub const RESULTS: &str = "/omni/results";
pub const SKILLS: &str = "/omni/skills";
pub const WORKSPACE: &str = "/workspace";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Workspace,
    Out,
    Results,
    Skill,
}

/// Whether to follow a symlink that is the last component of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Follow,
    Keep,
}

#[derive(Clone, Debug)]
pub struct ResolvedPath {
    pub area: Area,
    /// The area's folder.
    pub tree: Tree,
    /// The path within the tree; empty for its root.
    pub inner: String,
    /// The path that rules match and the journal records: relative to the workspace, or under `/omni/`.
    pub path: String,
    /// Whether the file's name, or that of the symlink which led to it, marks it as a secret.
    pub secret: bool,
}

impl ResolvedPath {
    pub fn host(&self) -> PathBuf {
        self.tree.root().join(&self.inner)
    }

    pub fn action(&self, capability: Capability, tool: &str) -> Action {
        self.action_on(self.path.clone(), capability, tool)
    }

    /// Like [`Self::action`], but for `path`, which lies below this one.
    pub fn action_on(&self, path: String, capability: Capability, tool: &str) -> Action {
        Action { path: Some(path), ignores_case: self.tree.ignores_case(), ..Action::new(capability, tool) }
    }

    /// The actions to check for a call that reads the file or shows it in a diff. A secret also needs `SecretRead`.
    pub fn actions(&self, capability: Capability, tool: &str) -> Vec<Action> {
        let secret = self.secret && !self.host().is_dir();
        let capabilities = secret.then_some(Capability::SecretRead).into_iter().chain([capability]);
        capabilities.map(|capability| self.action(capability, tool)).collect()
    }

    pub fn explain(&self, error: &io::Error) -> String {
        let path = &self.path;
        match error.kind() {
            ErrorKind::NotFound => format!("{path} does not exist."),
            _ if self.host().is_dir() && error.kind() != ErrorKind::PermissionDenied => {
                format!("{path} is a folder, not a file.")
            }
            _ => format!("{path}: {error}."),
        }
    }
}

/// Joins two paths in the form of [`ResolvedPath::path`]. Either may be empty, and `folder` may be `.`.
pub fn join(folder: &str, rest: &str) -> String {
    match (folder, rest) {
        ("" | ".", "") => ".".to_owned(),
        ("" | ".", only) | (only, "") => only.to_owned(),
        _ => format!("{folder}/{rest}"),
    }
}

/// Resolves `path` from `base`, which must already be resolved. Unlike with `canonicalize`, the path need not exist.
pub fn resolve(base: &Path, path: &Path, last: Link) -> io::Result<PathBuf> {
    resolve_with(base, path, last, |link| link.read_link().ok())
}

/// Like [`resolve`], but reads symlinks with `target_of`.
pub fn resolve_with(
    base: &Path,
    path: &Path,
    last: Link,
    target_of: impl Fn(&Path) -> Option<PathBuf>,
) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut at = base.to_owned();
    let mut rest = path.to_owned();
    'links: for _ in 0..MAX_LINKS {
        let mut components = rest.components();
        while let Some(component) = components.next() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = at.pop(),
                _ => {
                    at.push(component);
                    let follow = last == Link::Follow || components.clone().next().is_some();
                    if follow && let Some(target) = target_of(&at) {
                        at.pop();
                        rest = target.join(components.as_path());
                        continue 'links;
                    }
                }
            }
        }
        return Ok(at);
    }
    Err(io::Error::other("its links form a loop"))
}

/// An absolute path with its links resolved, as far as they can be.
pub fn real(path: &Path, last: Link) -> PathBuf {
    resolve(Path::new("/"), path, last).unwrap_or_else(|_| path.to_owned())
}

pub fn home() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some())
}

/// Whether `folder` is or contains the home folder, so that exposing it would expose all of the user's files.
pub fn holds_home(folder: &Path) -> bool {
    folder.parent().is_none() || home().is_some_and(|home| real(&home, Link::Follow).starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_where_the_kernel_says() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut compared = 0;
        let mut path = |most| -> PathBuf {
            (0..random.usize(1..=most)).filter_map(|_| random.choice(["a", "b", "x", "y", "..", "."])).collect()
        };
        for _ in 0..40 {
            let folder = tempfile::tempdir().unwrap();
            let base = folder.path().canonicalize().unwrap().join("a");
            for folder in ["a/a", "a/b", "b/a", "../b"] {
                std::fs::create_dir_all(base.join(folder)).unwrap();
            }
            std::os::unix::fs::symlink(base.join(path(3)), base.join("y")).unwrap();
            for link in ["x", "a/x", "a/y", "b/x"] {
                std::os::unix::fs::symlink(path(3), base.join(link)).unwrap();
            }
            for path in (0..50).map(|_| path(5)) {
                if let Ok(expected) = base.join(&path).canonicalize() {
                    assert_eq!(resolve(&base, &path, Link::Follow).unwrap(), expected, "{}", path.display());
                    compared += 1;
                }
            }
        }
        assert!(compared > 500, "{compared}");
    }
}

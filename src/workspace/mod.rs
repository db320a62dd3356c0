//! The folder that agents work in, and the rules for which paths they can reach.

mod path;
mod repository;
mod scanner;
mod secrets;
pub mod skills;

use std::collections::BTreeSet;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use parking_lot::{Mutex, RwLock};

pub use self::path::{
    Area, Link, OUT, RESULTS, ResolvedPath, SKILLS, WORKSPACE, holds_home, home, join, real, resolve_with,
};
use self::scanner::Scanner;
pub use self::secrets::{Masker, Occasion, Secrets, refuse_masks};
pub use self::skills::Skill;
use crate::changes::OpenFiles;
use crate::fs::case::{is_within, same};
use crate::fs::tree::{REGULAR, Tree, retry_if_out_of_files};
use crate::policy::is_secret;
use crate::types::change::REPORTS;

const MAX_PATH_BYTES: usize = 4096;

pub struct Layout {
    pub root: PathBuf,
    pub state_dir: PathBuf,
    /// The family's folder in the state folder. `out/` and `results/` are made in it when first needed.
    pub family_dir: PathBuf,
    /// Absolute paths of files and folders that no agent writes.
    pub protected: Vec<PathBuf>,
    pub in_worktree: bool,
    /// The secrets to mask, shared by the whole family.
    pub secrets: Arc<Secrets>,
}

/// A folder that agents work in. All the agents in that folder share one `Workspace`.
pub struct Workspace {
    tree: Tree,
    pub out: Tree,
    pub results: Tree,
    pub state_dir: PathBuf,
    protected: RwLock<Protected>,
    pub in_worktree: bool,
    pub scanner: Arc<Scanner>,
    pub secrets: Arc<Secrets>,
    pub open_files: OpenFiles,
    /// The start of `AGENTS.md`, as it was when the first agent here read it.
    pub guidance: OnceLock<Option<String>>,
}

#[derive(Default)]
struct Protected {
    /// The paths as teams gave them, kept so that each is resolved only once.
    named: BTreeSet<PathBuf>,
    real: BTreeSet<PathBuf>,
}

impl Workspace {
    pub fn open(layout: Layout) -> anyhow::Result<Arc<Self>> {
        let Layout { root, state_dir, family_dir, protected, in_worktree, secrets } = layout;
        let tree = Tree::open(&root).with_context(|| format!("cannot open the workspace {}", root.display()))?;
        let family_dir = real(&family_dir, Link::Follow);
        let out = family_dir.join("out");
        let workspace = Self {
            open_files: OpenFiles::new(tree.clone().reaching_outside()),
            tree: tree.with_alias(REPORTS, &out),
            out: Tree::at(out),
            results: Tree::at(family_dir.join("results")),
            state_dir: real(&state_dir, Link::Follow),
            protected: RwLock::default(),
            in_worktree,
            scanner: if in_worktree { Arc::default() } else { secrets.scanner.clone() },
            secrets,
            guidance: OnceLock::new(),
        };
        workspace.protect(&protected);
        Ok(Arc::new(workspace))
    }

    /// Forbids agents here to write these absolute paths. For a symlink, both the link and its target are protected.
    pub fn protect(&self, paths: &[PathBuf]) {
        let mut protected = self.protected.write();
        for path in paths {
            if protected.named.insert(path.clone()) {
                protected.real.extend([real(path, Link::Keep), real(path, Link::Follow)]);
            }
        }
    }

    /// The real paths that are protected, for every team that has been used here.
    pub fn protected(&self) -> Vec<PathBuf> {
        self.protected.read().real.iter().cloned().collect()
    }

    pub fn root(&self) -> &Path {
        self.tree.root()
    }

    /// The workspace's files. The tree takes paths in the form of [`ResolvedPath::path`], including those of reports
    /// under `/omni/out/`.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Resolves a worker's output path to the form of [`ResolvedPath::path`], or says why no worker may write there.
    pub fn output_path(&self, written: &str) -> Result<String, String> {
        let resolved = self.writable(written, Link::Follow)?;
        if resolved.secret {
            return Err(format!("{} is a secret's name, so no output goes there. Choose another.", resolved.path));
        }
        if resolved.host().is_dir() {
            Err(format!("{} is a folder, not a file.", resolved.path))
        } else {
            Ok(resolved.path)
        }
    }

    /// Turns a path in the form of [`ResolvedPath::path`] into an absolute path on this machine.
    pub fn host_path(&self, path: &str) -> PathBuf {
        let (_, tree, inner) = self.area_of(path);
        tree.root().join(inner)
    }

    /// A key that is equal for paths that name the same file, such as `A.txt` and `a.txt` on a disk that ignores case.
    pub fn identity(&self, path: &str) -> String {
        self.area_of(path).1.identity(path)
    }

    /// Writes a file under `/omni/results/`, and gives its path.
    pub fn write_result(&self, name: &str, bytes: &[u8]) -> io::Result<String> {
        // Two agents may be storing the same result.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        make_root(&self.results)?;
        self.results.write(name, bytes, REGULAR | 0o600)?;
        Ok(format!("{RESULTS}/{name}"))
    }

    fn area_of<'a>(&self, path: &'a str) -> (Area, &Tree, &'a str) {
        match (under(path, OUT), under(path, RESULTS)) {
            (Some(inner), _) => (Area::Out, &self.out, inner),
            (_, Some(inner)) => (Area::Results, &self.results, inner),
            _ => (Area::Workspace, &self.tree, path),
        }
    }

    /// Resolves a path as a model wrote it.
    pub fn locate(&self, written: &str, last: Link, skills: &[Arc<Skill>]) -> Result<ResolvedPath, String> {
        if written.len() > MAX_PATH_BYTES || written.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL."));
        }
        let skill = skills.iter().find_map(|skill| Some((skill, under(written, &skill.path)?)));
        let (area, tree, prefix, rest) = match (skill, self.area_of(written)) {
            (Some((skill, rest)), _) => (Area::Skill, &skill.tree, skill.path.as_str(), rest),
            (_, (Area::Out, tree, rest)) => (Area::Out, tree, OUT, rest),
            (_, (Area::Results, tree, rest)) => (Area::Results, tree, RESULTS, rest),
            _ if under(written, SKILLS).is_some() => return Err(format!("{written} is in none of your skills.")),
            // In a container the workspace may really be at /workspace/app.
            (_, (area, tree, _)) if Path::new(written).starts_with(tree.root()) => (area, tree, "", written),
            (_, (area, tree, _)) => (area, tree, "", under(written, WORKSPACE).unwrap_or(written)),
        };
        let host = path::resolve(tree.root(), Path::new(rest), last).map_err(|error| format!("{written}: {error}."))?;
        let inner = host.strip_prefix(tree.root()).ok().filter(|_| under(written, "~").is_none()).ok_or_else(|| {
            format!("{written} is outside the workspace. Use a path relative to it, or one under {OUT}/.")
        })?;
        let inner = inner.to_str().ok_or_else(|| format!("{written} leads to a name that is not UTF-8."))?;
        let inner =
            retry_if_out_of_files(|| tree.names_on_disk().of(inner)).map_err(|error| format!("{written}: {error}."))?;
        let path = path::join(prefix, &inner);
        let secret = area != Area::Results && (is_secret(&path) || is_secret(written.trim_end_matches(['/', '.'])));
        self.visible(ResolvedPath { area, tree: tree.clone(), inner, path, secret })
    }

    /// Resolves a path that a model means to change.
    pub fn writable(&self, written: &str, last: Link) -> Result<ResolvedPath, String> {
        if written.is_empty() || written.ends_with('/') {
            return Err(format!("`{written}` does not name a file."));
        }
        if under(written, SKILLS).is_some() {
            return Err(format!("{written} is read-only."));
        }
        self.unprotected(self.locate(written, last, &[])?)
    }

    /// Checks that a path from the journal may be written. It was resolved when recorded, so links are not followed.
    pub fn recorded(&self, path: &str) -> Result<ResolvedPath, String> {
        let (area, tree, inner) = self.area_of(path);
        let resolved =
            ResolvedPath { area, tree: tree.clone(), inner: inner.into(), path: path.into(), secret: is_secret(path) };
        self.unprotected(self.visible(resolved)?)
    }

    /// The state folder, which must be hidden from agents. `None` if this workspace is a worktree inside it, since the
    /// rest of the state folder is then outside the workspace anyway.
    pub fn hidden(&self) -> Option<&Path> {
        (!(self.in_worktree && self.root().starts_with(&self.state_dir))).then_some(&self.state_dir)
    }

    fn visible(&self, resolved: ResolvedPath) -> Result<ResolvedPath, String> {
        if resolved.area == Area::Workspace && self.hidden().is_some_and(|state| is_within(&resolved.host(), state)) {
            return Err(format!("{} is in omni's state folder, which no agent touches.", resolved.path));
        }
        Ok(resolved)
    }

    fn unprotected(&self, resolved: ResolvedPath) -> Result<ResolvedPath, String> {
        let host = resolved.host();
        let why = if resolved.area == Area::Results {
            "is read-only"
        } else if host.iter().any(|name| same(&name.to_string_lossy(), ".git")) {
            "is protected: no agent writes .git"
        } else if self.protected.read().real.iter().any(|protected| is_within(&host, protected)) {
            "is protected: no agent writes the team file, its profiles or the files that they name"
        } else {
            return Ok(resolved);
        };
        Err(format!("{} {why}.", resolved.path))
    }
}

/// The rest of `path`, if it is `folder` or lies in it.
fn under<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_start_matches('/'))
}

/// Creates the root folder of one of the family's trees, such as `out/`, for its owner only.
pub fn make_root(tree: &Tree) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(tree.root())
}

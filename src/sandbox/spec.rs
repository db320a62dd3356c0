//! The sandbox of one command.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;

use super::bubblewrap::{Bubblewrap, ISOLATION};
use super::guard::ProtectedPathGuard;
use super::mounts::{Mount, Mounts};
use super::placeholder::Placeholder;
use super::recorder::Recorder;
use super::{scratch, system};
use crate::config::{Sandbox, WithheldVariables};
use crate::types::change::ChangeLog;
use crate::workspace::{Link, OUT, RESULTS, Skill, WORKSPACE, Workspace, home, make_root, real};

pub struct SandboxSpec {
    bubblewrap: Arc<Bubblewrap>,
    pub root: PathBuf,
    /// The user's own checkout, when `root` is in a worktree.
    pub checkout: Option<PathBuf>,
    pub mounts: Mounts,
    /// Paths that stay protected whatever the team file allows.
    pub forbidden: Vec<PathBuf>,
    placeholder: Option<Placeholder>,
    pub guard: ProtectedPathGuard,
    _caches: File,
}

impl SandboxSpec {
    pub fn build(
        bubblewrap: Arc<Bubblewrap>,
        workspace: &Workspace,
        settings: &Sandbox,
        skills: &[Arc<Skill>],
        temporary: &Path,
    ) -> io::Result<Self> {
        let root = workspace.root();
        let state_dir = &workspace.state_dir;
        if workspace.hidden().is_some_and(|state| root.starts_with(state)) {
            return Err(io::Error::other("the workspace is inside omni's state folder"));
        }
        let mut mounts = bubblewrap.system.clone();
        // From a folder of a repository, git and most builds need to see the rest of it.
        let repository = workspace.scanner.shown_repository(root);
        let top = repository.map_or(root, |repository| &repository.top);
        mounts.open(top, false);
        mounts.open(root, true);
        if settings.network {
            mounts.open(Path::new("/etc/resolv.conf"), false);
        }
        settings.readable.iter().for_each(|path| mounts.open(path, false));
        settings.writable.iter().for_each(|path| mounts.open(path, true));

        mounts.guard(state_dir, Mount::Sealed);
        if root.starts_with(state_dir) {
            mounts.open(top, false);
            mounts.open(root, true);
        }
        let found = workspace.scanner.findings(top, state_dir);
        let git_dirs = repository.iter().flat_map(|repository| [&repository.git_dir, &repository.common_dir]);
        git_dirs.clone().for_each(|folder| mounts.open(folder, false));
        let placeholder = Placeholder::within(root);
        let unwritable = git_dirs.chain(&found.dot_gits).cloned().chain(workspace.protected());
        let mut forbidden: Vec<_> = unwritable.chain([root.join(".git")]).collect();
        for path in &forbidden {
            match path.symlink_metadata() {
                Ok(found) if mounts.shows(path) && !found.is_symlink() => mounts.guard(path, Mount::ReadOnly),
                Err(error) if error.kind() == ErrorKind::PermissionDenied && mounts.is_writable(path) => {
                    return Err(io::Error::other(format!("{} cannot be protected: {error}", path.display())));
                }
                _ => {}
            }
        }
        let guard = ProtectedPathGuard::over(&workspace.protected(), &mut mounts);
        forbidden.push(state_dir.clone());

        // A secret or a socket is not masked if `readable` or `writable` names that exact file.
        let named: Vec<_> =
            settings.readable.iter().chain(&settings.writable).map(|path| real(path, Link::Follow)).collect();
        for path in found.secrets.iter().chain(&found.sockets).filter(|path| !named.contains(path)) {
            if mounts.shows(path) {
                mounts.guard(path, Mount::Masked);
            }
        }
        found.locked.iter().for_each(|folder| mounts.guard(folder, Mount::Sealed));
        add_aliases(&mut mounts, workspace, skills)?;
        add_global_ignore_file(&mut mounts, workspace);
        let _caches = scratch::mount_scratch_folders(&mut mounts, workspace, temporary)?;
        let checkout = repository.and_then(|it| it.common_dir.parent()).filter(|_| workspace.in_worktree);
        let checkout = checkout.map(Path::to_owned);
        Ok(Self { bubblewrap, root: root.to_owned(), checkout, mounts, forbidden, placeholder, guard, _caches })
    }

    /// Whether `path` is in the `.git` that stands in for a repository which the workspace lacks.
    pub fn is_placeholder(&self, path: &Path) -> bool {
        self.placeholder.as_ref().is_some_and(|placeholder| path.starts_with(placeholder.path()))
    }

    /// Bubblewrap's command line, up to the program that it is to run.
    pub fn command(&self, settings: &Sandbox, withheld: &WithheldVariables) -> Command {
        let mut command = Command::new(&self.bubblewrap.program);
        let passed = |name: &str| {
            (system::is_passed_on(name, settings.network) || settings.env.iter().any(|named| named == name))
                && !withheld.contains(name)
        };
        // Set on bubblewrap itself, whose environment a command can read as that of process 1.
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passed)));
        command.envs([("TERM", "dumb"), ("GIT_OPTIONAL_LOCKS", "0")]);
        command.args(ISOLATION).args(settings.network.then_some("--share-net")).args(self.mounts.arguments());
        command.arg("--chdir").arg(&self.root).arg("--");
        command
    }

    /// Starts to record what `command` will change. `None` where the system does not allow that.
    pub fn record(
        &self,
        command: &mut Command,
        workspace: &Arc<Workspace>,
        log: Arc<dyn ChangeLog>,
    ) -> io::Result<Option<Recorder>> {
        let attach = || Recorder::attach(command.as_std_mut(), self.mounts.clone(), workspace.clone(), log);
        self.bubblewrap.cannot_record.is_none().then(attach).transpose()
    }
}

/// The user's git settings are not mounted, so their global ignore file is mounted at git's default path for it.
fn add_global_ignore_file(mounts: &mut Mounts, workspace: &Workspace) {
    let Some(home) = home().map(|home| real(&home, Link::Follow)) else { return };
    let usual = home.join(".config/git/ignore");
    if let Some(source) = workspace.scanner.global_ignore_file(workspace.root()).filter(|_| !mounts.shows(&usual)) {
        // The repository's own settings, or the system's, may name the same file.
        mounts.open(source, false);
        mounts.set(usual, Mount::From { source: source.to_owned(), writable: false });
    }
}

/// Makes the paths that the file tools know work in commands too.
fn add_aliases(mounts: &mut Mounts, workspace: &Workspace, skills: &[Arc<Skill>]) -> io::Result<()> {
    if mounts.shows(Path::new(OUT)) {
        // The host has a real folder at this path, and omni must not create mount points in it.
        return Ok(());
    }
    make_root(&workspace.out)?;
    make_root(&workspace.results)?;
    let skills = skills.iter().map(|skill| (skill.path.as_str(), &skill.tree));
    for (path, tree) in [(OUT, &workspace.out), (RESULTS, &workspace.results)].into_iter().chain(skills) {
        mounts.set(path, Mount::From { source: tree.root().to_owned(), writable: path == OUT });
    }
    if !mounts.has_any_in(Path::new(WORKSPACE)) {
        mounts.set(WORKSPACE, Mount::Link(workspace.root().to_owned()));
    }
    Ok(())
}

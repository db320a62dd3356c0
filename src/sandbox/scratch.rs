//! Folders that omni provides for a command to write in: temporary ones for its run, and caches for its repository.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::mounts::{Mount, Mounts};
use crate::fs::tree::{remove_folder, retry_if_out_of_files};
use crate::types::id::Digest;
use crate::workspace::{Link, Workspace, home, real};

/// In the state folder. It holds one folder of caches for each repository.
const FOLDER: &str = "caches";

const TEMPORARY: [(&str, &str); 3] = [("/tmp", "tmp"), ("/var/tmp", "var-tmp"), ("/dev/shm", "shm")];

/// Relative to the home folder. If the user's own cache is mounted, as cargo's registry may be, it is used instead.
const CACHES: [&str; 10] = [
    ".cache",
    ".npm",
    ".yarn/berry",
    ".cargo/registry",
    ".cargo/git",
    "go/pkg/mod",
    "go/pkg/sumdb",
    ".m2/repository",
    ".gradle",
    ".nuget/packages",
];

/// Mounts the temporary folders and the caches. Call it after all other mounts are set. `temporary` is the run's own
/// folder. The returned file is a lock that keeps a prune from removing the caches.
pub fn mount_scratch_folders(mounts: &mut Mounts, workspace: &Workspace, temporary: &Path) -> io::Result<File> {
    for (path, name) in TEMPORARY {
        mount_one(mounts, Path::new(path), &temporary.join(name))?;
    }
    // All the worktrees of a repository share its caches.
    let repository = workspace.scanner.repository(workspace.root()).map_or(workspace.root(), |it| &it.common_dir);
    let caches = workspace.state_dir.join(FOLDER).join(Digest::of(repository.as_os_str().as_bytes()).to_string());
    let in_use = claim(&caches)?;
    if let Some(home) = home().map(|home| real(&home, Link::Follow)) {
        CACHES.iter().try_for_each(|name| mount_one(mounts, &home.join(name), &caches.join(name.replace('/', "-"))))?;
    }
    Ok(in_use)
}

/// Removes the caches of each repository in which no command has run for `unused_for`.
pub fn remove_caches(state_dir: &Path, unused_for: Duration) -> io::Result<()> {
    for caches in state_dir.join(FOLDER).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(folder) = File::open(&caches) else { continue };
        let is_old = folder.metadata()?.modified()?.elapsed().unwrap_or_default() >= unused_for;
        if is_old && !matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            remove_folder(&caches)?;
        }
    }
    Ok(())
}

fn claim(caches: &Path) -> io::Result<File> {
    make_private(caches)?;
    let folder = retry_if_out_of_files(|| File::open(caches))?;
    // Not every file system has locks.
    _ = folder.lock_shared();
    _ = folder.set_modified(SystemTime::now());
    // The state folder may be in a checkout.
    _ = File::create_new(caches.join(".gitignore")).and_then(|mut file| file.write_all(b"*\n"));
    Ok(folder)
}

fn mount_one(mounts: &mut Mounts, path: &Path, folder: &Path) -> io::Result<()> {
    if mounts.shows(path) || path.ancestors().any(|above| matches!(mounts.at(above), Some(Mount::Link(_)))) {
        return Ok(());
    }
    make_private(folder)?;
    mounts.set(path, Mount::From { source: folder.to_owned(), writable: true });
    for name in mounts.names_in(path) {
        // bubblewrap would follow a link that an earlier command left in place of a mount point.
        if folder.join(&name).is_symlink() {
            fs::remove_file(folder.join(&name))?;
        }
        // A folder that only leads to a deeper mount looks like the host's, so it is made read-only. A write there
        // would otherwise seem to succeed without reaching the host.
        if mounts.at(&path.join(&name)).is_none() {
            mounts.set(path.join(&name), Mount::Sealed);
        }
    }
    Ok(())
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

//! Guards the protected paths that no mount can: a link, and a team file that does not exist but would take the place
//! of the one in use. A command can change those, so they are put back when it ends.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Each path, with its target if it is a link.
pub struct Sentry(Vec<(PathBuf, Option<PathBuf>)>);

impl Sentry {
    pub fn over(paths: impl Iterator<Item = PathBuf>) -> Self {
        let unmounted = paths.filter(|path| path.is_symlink() || !path.exists());
        Self(unmounted.map(|path| (path.clone(), path.read_link().ok())).collect())
    }

    /// Says what it put back.
    pub fn restore(&self) -> Vec<String> {
        let changed = self.0.iter().filter(|(path, target)| match target {
            Some(target) => path.read_link().ok().as_ref() != Some(target),
            None => path.symlink_metadata().is_ok(),
        });
        let restored = changed.map(|(path, target)| {
            let moved = set_aside(path).map(|aside| format!(" What the command put there is now {}.", aside.display()));
            target.iter().for_each(|target| _ = symlink(target, path));
            format!("{} is protected, and was put back as it was.{}", path.display(), moved.unwrap_or_default())
        });
        restored.collect()
    }
}

/// It is not deleted, since a person may have written it while the command ran.
fn set_aside(path: &Path) -> Option<PathBuf> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("refused-{number}")));
    let aside = names.find(|name| name.symlink_metadata().is_err())?;
    fs::rename(path, &aside).ok().map(|()| aside)
}

impl Drop for Sentry {
    /// For a command that was stopped.
    fn drop(&mut self) {
        self.restore();
    }
}

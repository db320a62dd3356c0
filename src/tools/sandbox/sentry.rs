//! Guards the protected paths that no mount can: a link, and a team file that does not exist but would take the place
//! of the one in use. A command can change those, so they are put back when it ends.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::tree::{LINK_MODE, Tree, is_link};

/// Works through a [`Tree`], so that no link which a command made leads it out of the workspace.
pub struct Sentry {
    tree: Tree,
    paths: Vec<String>,
}

struct Watched {
    /// `None` if nothing was there.
    link: Option<Vec<u8>>,
    commands: usize,
}

/// A command that starts while another runs must not take that one's doing for the way things were.
static WATCHED: Mutex<BTreeMap<PathBuf, Watched>> = Mutex::new(BTreeMap::new());

impl Sentry {
    /// Watches those of `protected` that lie in `tree` and need it.
    pub fn over(tree: Tree, protected: &[PathBuf]) -> Self {
        let (mut watched, mut paths) = (WATCHED.lock(), Vec::new());
        for path in protected {
            let Some(inside) = path.strip_prefix(tree.root()).ok().and_then(|inside| inside.to_str()) else { continue };
            if watched.contains_key(path) || path.is_symlink() || !path.exists() {
                let first = || Watched { link: link_at(&tree, inside), commands: 0 };
                watched.entry(path.clone()).or_insert_with(first).commands += 1;
                paths.push(inside.to_owned());
            }
        }
        Self { tree, paths }
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().map(|path| self.tree.root().join(path))
    }

    /// Says what it put back.
    pub fn restore(&self) -> Vec<String> {
        let watched = WATCHED.lock();
        let restore = |(path, whole): (&String, PathBuf)| {
            let link = &watched.get(&whole)?.link;
            let is_there = self.tree.has(path);
            (is_there != link.is_some() || link_at(&self.tree, path) != *link).then(|| {
                match self.put_back(path, is_there, link.as_deref()) {
                    Ok(None) => format!("{path} is protected, and was put back."),
                    Ok(Some(aside)) => format!("{path} is protected. What the command put there is now {aside}."),
                    Err(error) => format!("{path} is protected, but was changed and cannot be put back: {error}."),
                }
            })
        };
        self.paths.iter().zip(self.paths()).filter_map(restore).collect()
    }

    /// What is there is renamed and not deleted, since a person may have written it while the command ran.
    fn put_back(&self, path: &str, is_there: bool, link: Option<&[u8]>) -> io::Result<Option<String>> {
        let mut names = (1..).map(|number| format!("{path}.refused-{number}"));
        let aside = names.find(|name| !self.tree.has(name)).filter(|_| is_there);
        aside.iter().try_for_each(|aside| self.tree.rename(path, aside))?;
        link.map_or(Ok(()), |target| self.tree.write(path, target, LINK_MODE))?;
        Ok(aside)
    }
}

fn link_at(tree: &Tree, path: &str) -> Option<Vec<u8>> {
    tree.read(path).ok().flatten().filter(|(_, mode)| is_link(*mode)).map(|(target, _)| target)
}

impl Drop for Sentry {
    fn drop(&mut self) {
        // For a command that was stopped.
        self.restore();
        let mut watched = WATCHED.lock();
        self.paths().for_each(|path| _ = watched.entry(path).and_modify(|it| it.commands -= 1));
        watched.retain(|_, it| it.commands > 0);
    }
}

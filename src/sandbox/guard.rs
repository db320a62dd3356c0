//! Guards the protected paths that a mount cannot protect: links, and team files that do not exist but would override
//! the one in use. A command can change those, so they are put back when it ends.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::mounts::{Mount, Mounts};
use crate::fs::tree::{LINK_MODE, Tree, is_link};

pub struct ProtectedPathGuard(Vec<GuardedPath>);

/// One guarded path in a writable mount. Access goes through a [`Tree`], so no link that a command made can lead out of
/// the mount.
struct GuardedPath {
    tree: Tree,
    path: String,
}

struct Watched {
    /// The link's target, or `None` if nothing was at the path.
    link: Option<Vec<u8>>,
    commands: usize,
}

/// The original state of each guarded path. It is shared, so that a command that starts while another runs does not
/// take the other's changes for the original.
static WATCHED: Mutex<BTreeMap<PathBuf, Watched>> = Mutex::new(BTreeMap::new());

impl ProtectedPathGuard {
    /// Watches those of `protected` that need it, and pins the folders above them.
    pub fn over(protected: &[PathBuf], mounts: &mut Mounts) -> Self {
        let mut watched = WATCHED.lock();
        let mut posts = Vec::new();
        for path in protected {
            let is_unmounted = watched.contains_key(path) || path.is_symlink() || !path.exists();
            if is_unmounted && let Some(post) = GuardedPath::at(path, mounts) {
                watched.entry(post.whole()).or_insert_with(|| Watched { link: post.link(), commands: 0 }).commands += 1;
                mounts.pin(path);
                posts.push(post);
            }
        }
        Self(posts)
    }

    /// Puts back the guarded paths that have changed, and returns a message for each.
    pub fn restore(&self) -> Vec<String> {
        let watched = WATCHED.lock();
        let restore = |post: &GuardedPath| {
            let whole = post.whole();
            let is_there = post.tree.has(&post.path);
            let link = &watched.get(&whole)?.link;
            let path = whole.display();
            (is_there != link.is_some() || post.link() != *link).then(|| {
                match post.put_back(is_there, link.as_deref()) {
                    Ok(None) => format!("{path} is protected, and was put back."),
                    Ok(Some(aside)) => format!("{path} is protected. What the command put there is now {aside}."),
                    Err(error) => format!("{path} is protected, but was changed and cannot be put back: {error}."),
                }
            })
        };
        self.0.iter().filter_map(restore).collect()
    }
}

impl GuardedPath {
    fn at(path: &Path, mounts: &Mounts) -> Option<Self> {
        let (root, _) = mounts.over(path.parent()?).filter(|(_, mount)| **mount == Mount::Writable)?;
        Some(Self { tree: Tree::at(root.clone()), path: path.strip_prefix(root).ok()?.to_str()?.to_owned() })
    }

    fn whole(&self) -> PathBuf {
        self.tree.root().join(&self.path)
    }

    fn link(&self) -> Option<Vec<u8>> {
        self.tree.read(&self.path).ok().flatten().filter(|(_, mode)| is_link(*mode)).map(|(target, _)| target)
    }

    /// What is there is renamed and not deleted, since a person may have written it while the command ran.
    fn put_back(&self, is_there: bool, link: Option<&[u8]>) -> io::Result<Option<String>> {
        let Self { tree, path } = self;
        let mut names = (1..).map(|number| format!("{path}.refused-{number}"));
        let aside = names.find(|name| !tree.has(name)).filter(|_| is_there);
        aside.iter().try_for_each(|aside| tree.rename(path, aside))?;
        link.map_or(Ok(()), |target| tree.write(path, target, LINK_MODE))?;
        Ok(aside)
    }
}

impl Drop for ProtectedPathGuard {
    fn drop(&mut self) {
        // A command that was stopped early has not had its paths restored yet.
        self.restore();
        let mut watched = WATCHED.lock();
        self.0.iter().for_each(|post| _ = watched.entry(post.whole()).and_modify(|it| it.commands -= 1));
        watched.retain(|_, it| it.commands > 0);
    }
}

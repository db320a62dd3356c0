//! Finds what programs outside the sandbox change in a repository, by comparing it before and after.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use ignore::WalkBuilder;
use indexmap::IndexMap;

use super::repo::Repo;
use super::saved::{self, Kept, SavedContents, Stored};
use crate::fs::stat::{CLOCK_TICK, FileStat};
use crate::fs::tree::{Tree, checkout_around, is_checkout, is_link};
use crate::types::change::{Blobs, FileChange, MAX_RECORDED_BYTES, Version};
use crate::types::id::Digest;

/// Knows every file of one workspace that git does not ignore. Only what git cannot give back exactly is copied.
pub struct Tracker {
    repo: Repo,
    tree: Tree,
    /// Mostly sorted, which keeps the files of a folder together.
    files: IndexMap<String, Known>,
    saved: SavedContents,
    /// When the commands now running began.
    since: SystemTime,
}

#[derive(Debug, Default)]
pub struct Found {
    pub changes: Vec<FileChange>,
    /// Files that changed, but were too large to keep or could not be read.
    pub unrecorded: Vec<String>,
}

struct Known {
    /// `None` when the file must be read to tell whether it has changed.
    stat: Option<FileStat>,
    mode: u32,
    kept: Kept,
}

/// The files that may differ from what is known: `None` for one that is gone.
type Suspects = Vec<(String, Option<FileStat>)>;

impl Tracker {
    /// Takes a first snapshot of the workspace. Copies of files go into an unnamed temporary file in `scratch`.
    pub fn start(repo: Repo, scratch: PathBuf) -> anyhow::Result<Self> {
        let tree = Tree::open(&repo.workspace())?;
        let since = SystemTime::now();
        let mut tracker = Self { repo, tree, files: IndexMap::new(), saved: SavedContents::new(scratch), since };
        let (unchanged, files) = std::thread::scope(|scope| {
            let files = scope.spawn(|| tracker.suspects());
            (saved::unchanged_files(&tracker.repo), files.join())
        });
        let mut unchanged = unchanged?;
        let mut others = Vec::new();
        for (path, stat) in files.ok().context("cannot list files")?? {
            match unchanged.remove(&path).zip(stat.and_then(|stat| stat.settled_by(since))) {
                Some((Stored { object, size }, stat)) if size.is_none_or(|size| size == stat.size) => {
                    let kept = Kept::InGit { object, size: stat.size };
                    tracker.files.insert(path, Known { stat: Some(stat), mode: stat.mode, kept });
                }
                _ => others.push((path, stat)),
            }
        }
        tracker.learn(others, since)?;
        tracker.files.sort_unstable_keys();
        Ok(tracker)
    }

    /// Updates the snapshot without reporting changes, as they are someone else's. Call it before a command starts.
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        self.since = SystemTime::now();
        self.learn(self.suspects()?, self.since)
    }

    /// Returns what has changed since the snapshot, and updates it. Call it when a command has ended.
    pub fn changes(&mut self, blobs: &dyn Blobs) -> anyhow::Result<Found> {
        let looked = SystemTime::now();
        let mut suspects = self.suspects()?;
        // A file that is merely no longer ignored is not new, and an undo must not delete it.
        let rules_changed = suspects.iter().any(|(path, _)| Path::new(path).ends_with(".gitignore"));
        let root = self.tree.root();
        let has_own_rules = |path: &str| checkout_around(&root.join(path)).is_some_and(|top| top != self.repo.top);
        // A file that was moved is old too, but was known under another name.
        let moved: HashSet<u64> =
            suspects.iter().filter_map(|(path, _)| Some(self.files.get(path)?.stat?.inode)).collect();
        let is_uncovered = |(path, stat): &mut (String, Option<FileStat>)| {
            let is_known = self.files.contains_key(path) || stat.is_some_and(|stat| moved.contains(&stat.inode));
            !is_known && self.is_old(path) && (rules_changed || has_own_rules(path))
        };
        let uncovered = suspects.extract_if(.., is_uncovered).collect();
        self.learn(uncovered, looked)?;
        suspects.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let from_git = self.fetch(suspects.iter().map(|(path, _)| path.as_str()), blobs)?;
        let mut found = Found::default();
        for (path, stat) in suspects {
            let old = self.files.swap_remove(&path);
            let read = if stat.is_some() { self.tree.read(&path) } else { Ok(None) };
            let Ok(now) = read else {
                self.files.extend(stat.map(|stat| (path.clone(), Known::unread(stat))));
                found.unrecorded.push(path);
                continue;
            };
            let stat = stat.and_then(|stat| stat.settled_by(looked));
            if let Some((old, (bytes, mode))) = old.as_ref().zip(now.as_ref())
                && old.is(Version::new(Digest::of(bytes), *mode))
            {
                self.files.insert(path, Known { stat, mode: *mode, kept: old.kept.clone() });
                continue;
            }
            let after = now.map(|(bytes, mode)| Version::new(blobs.put(bytes), mode));
            self.files.extend(after.map(|after| (path.clone(), Known::recorded(after, stat))));
            match self.recall(old, &from_git, blobs)? {
                Some(before) if before == after => {}
                Some(before) => found.changes.push(FileChange { path, before, after }),
                None => found.unrecorded.push(path),
            }
        }
        Ok(found)
    }

    /// Updates the snapshot with changes that something else made while a command runs.
    ///
    /// Returns what the command had done to those files until then, which a later comparison could not find.
    pub fn note_changes_by_others(
        &mut self,
        changes: &[FileChange],
        blobs: &dyn Blobs,
    ) -> anyhow::Result<Vec<FileChange>> {
        let from_git = self.fetch(changes.iter().map(|change| change.path.as_str()), blobs)?;
        let mut earlier = Vec::new();
        for FileChange { path, before, after } in changes {
            let old = self.files.swap_remove(path);
            // A file that is not known may be an ignored one, so nothing can be said of how it came to be.
            if let Some(Some(known)) = self.recall(old, &from_git, blobs)?
                && ![*before, *after].contains(&Some(known))
            {
                earlier.push(FileChange { path: path.clone(), before: Some(known), after: *before });
            }
            self.files.extend(after.map(|after| (path.clone(), Known::recorded(after, None))));
        }
        Ok(earlier)
    }

    fn suspects(&self) -> anyhow::Result<Suspects> {
        let root = self.tree.root();
        let list = self.repo.untracked().args(["--cached", "--exclude-standard"]).within(root);
        let known: Vec<&str> = self.files.keys().map(String::as_str).collect();
        let (stats, listed) = std::thread::scope(|scope| {
            let listed = scope.spawn(|| list.records());
            (FileStat::of_files(root, &known), listed.join())
        });
        let mut new = listed.ok().context("cannot list files")??;
        new.dedup();
        let recased = self.change_case(&mut new);
        new.retain(|path| !self.files.contains_key(path));
        let mut new_stats = FileStat::of_files(root, &Vec::from_iter(new.iter().map(String::as_str)));
        let folders = new.iter().zip(&new_stats).filter(|(_, stat)| stat.is_none());
        let mut nested: Vec<String> = folders.flat_map(|(path, _)| files_of_nested_repository(root, path)).collect();
        nested.retain(|path| !self.files.contains_key(path));
        new_stats.extend(FileStat::of_files(root, &Vec::from_iter(nested.iter().map(String::as_str))));

        let known = self.files.iter().zip(stats).map(|((path, known), stat)| (path, Some(known), stat));
        let new = new.iter().chain(&nested).zip(new_stats).map(|(path, stat)| (path, None, stat));
        let all: Vec<_> = known.chain(new).collect();

        // A file behind a folder that has become a link is gone, as git and the file tools see it.
        let links = all.iter().filter(|(.., stat)| stat.is_some_and(|stat| is_link(stat.mode)));
        let links: HashSet<&str> = links.map(|(path, ..)| path.as_str()).collect();
        let behind_link = |path: &str| path.match_indices('/').any(|(at, _)| links.contains(&path[..at]));
        let suspect = |&(path, known, stat): &(&String, Option<&Known>, Option<FileStat>)| {
            let stat = stat.filter(|_| !recased.contains(path) && (links.is_empty() || !behind_link(path)));
            let differs = known.map_or(stat.is_some(), |known| known.stat.is_none() || known.stat != stat);
            differs.then(|| (path.clone(), stat))
        };
        Ok(all.iter().filter_map(suspect).collect())
    }

    /// Rewrites `listed` in the disk's case, which may differ from git's. Returns the known paths whose case has
    /// changed, and adds their new forms to `listed`.
    fn change_case(&self, listed: &mut Vec<String>) -> HashSet<&String> {
        let mut names_on_disk = self.tree.names_on_disk();
        let mut recased = HashSet::new();
        if self.tree.ignores_case() {
            let mut on_disk = |path: &String| names_on_disk.of(path).unwrap_or_else(|_| path.clone());
            *listed = listed.iter().filter(|path| !self.files.contains_key(*path)).map(&mut on_disk).collect();
            for (path, now) in self.files.keys().map(|path| (path, on_disk(path))).filter(|(path, now)| *path != now) {
                recased.insert(path);
                listed.push(now);
            }
            listed.sort_unstable();
            listed.dedup();
        }
        recased
    }

    fn learn(&mut self, mut suspects: Suspects, looked: SystemTime) -> anyhow::Result<()> {
        // Small files first: if there is no room for all, they are the likelier to be someone's work.
        suspects.sort_unstable_by_key(|(_, stat)| stat.map(|stat| stat.size));
        for (path, stat) in suspects {
            let old = self.files.swap_remove(&path);
            let Some(stat) = stat else { continue };
            let read = self.saved.has_room(stat.size).then(|| self.tree.read(&path).ok()).flatten().flatten();
            let known = match read {
                Some((bytes, mode)) => {
                    let same = old.filter(|old| old.is(Version::new(Digest::of(&bytes), mode)));
                    let kept = same.map_or_else(|| self.saved.put(&bytes), |old| Ok(old.kept))?;
                    Known { stat: stat.settled_by(looked), mode, kept }
                }
                None => Known::unread(stat),
            };
            self.files.insert(path, known);
        }
        Ok(())
    }

    fn is_old(&self, path: &str) -> bool {
        let found = self.tree.root().join(path).symlink_metadata();
        found
            .and_then(|found| found.created().or_else(|_| found.modified()))
            .is_ok_and(|made| made + CLOCK_TICK < self.since)
    }

    /// Moves into the journal those of these files that only git has, and gives their digests by object.
    fn fetch<'a>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        blobs: &dyn Blobs,
    ) -> anyhow::Result<HashMap<String, Digest>> {
        let objects = paths.filter_map(|path| match &self.files.get(path)?.kept {
            Kept::InGit { object, size } if *size <= MAX_RECORDED_BYTES => Some((object.as_str(), *size)),
            _ => None,
        });
        let mut digests = HashMap::new();
        saved::read_objects(&self.repo, &objects.collect::<Vec<_>>(), |object, bytes| {
            digests.insert(object.to_owned(), blobs.put(bytes.to_vec()));
        })?;
        Ok(digests)
    }

    /// A file's earlier version, with its contents stored in the journal. `Some(None)` if there was no file, and `None`
    /// if its contents were not saved.
    fn recall(
        &self,
        known: Option<Known>,
        from_git: &HashMap<String, Digest>,
        blobs: &dyn Blobs,
    ) -> anyhow::Result<Option<Option<Version>>> {
        let Some(Known { mode, kept, .. }) = known else { return Ok(Some(None)) };
        let contents = match kept {
            Kept::InGit { object, .. } => from_git.get(&object).copied(),
            Kept::Copied { at, size, .. } => Some(blobs.put(self.saved.get(at, size)?)),
            Kept::InJournal(contents) => Some(contents),
            Kept::Nowhere => None,
        };
        Ok(contents.map(|contents| Some(Version::new(contents, mode))))
    }
}

/// Walks a submodule or other nested repository, which git lists as a single entry. git is not run inside it, since a
/// command may have written its settings.
fn files_of_nested_repository(root: &Path, entry: &str) -> Vec<String> {
    let folder = root.join(entry);
    if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) || !is_checkout(&folder) {
        return Vec::new();
    }
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.filter_map(|file| Some(file.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect()
}

impl Known {
    fn recorded(version: Version, stat: Option<FileStat>) -> Self {
        Self { stat, mode: version.mode, kept: Kept::InJournal(version.contents) }
    }

    fn unread(stat: FileStat) -> Self {
        Self { stat: Some(stat), mode: stat.mode, kept: Kept::Nowhere }
    }

    fn is(&self, version: Version) -> bool {
        let same = |contents: &Digest| Version::new(*contents, self.mode) == version;
        matches!(&self.kept, Kept::Copied { contents, .. } | Kept::InJournal(contents) if same(contents))
    }
}

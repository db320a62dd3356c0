//! Where the tracker keeps the contents that files had, in case a command changes them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::repo::{Git, Repo};
use crate::id::Digest;
use crate::tree::patiently;

/// How much is copied before giving up on the rest, so that an untracked data set does not hold up the first command.
const CAPACITY: u64 = 512 << 20;

#[derive(Clone, Debug)]
pub enum Kept {
    /// The file is, byte for byte, this object.
    InGit {
        object: String,
        size: u64,
    },
    Copied {
        contents: Digest,
        at: u64,
        size: usize,
    },
    InJournal(Digest),
    Nowhere,
}

/// Copies go to a nameless file, so the journal only ever gets the contents of files that did change.
pub struct Shelf {
    folder: PathBuf,
    file: Option<File>,
    used: u64,
}

impl Shelf {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, used: 0 }
    }

    pub fn has_room(&self, size: u64) -> bool {
        self.used + size <= CAPACITY
    }

    pub fn put(&mut self, bytes: &[u8]) -> anyhow::Result<Kept> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(patiently(|| tempfile::tempfile_in(&self.folder))?),
        };
        let at = self.used;
        file.write_all_at(bytes, at).with_context(|| format!("cannot write in {}", self.folder.display()))?;
        self.used += bytes.len() as u64;
        Ok(Kept::Copied { contents: Digest::of(bytes), at, size: bytes.len() })
    }

    pub fn get(&self, at: u64, size: usize) -> anyhow::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.file.as_ref().context("nothing was copied")?.read_exact_at(&mut bytes, at)?;
        Ok(bytes)
    }
}

/// The workspace's files that git finds unchanged, each with its object and that object's size.
///
/// Converting line ends changes a file's size, so one that is as large as its object is that object. A filter might
/// not change it, so filtered files are left out.
pub fn unchanged_files(repo: &Repo) -> anyhow::Result<HashMap<String, (String, u64)>> {
    let workspace = repo.workspace();
    let filters = repo.git(["config", "-z", "--name-only", "--get-regexp", r"^filter\."]).answer()?.unwrap_or_default();
    let unfiltered = (!filters.is_empty()).then_some(":(attr:!filter)");
    let listed = || -> anyhow::Result<HashMap<_, _>> {
        let entries =
            repo.git(["ls-files", "-z", "-v", "--stage", "--"]).args(unfiltered).within(&workspace).records()?;
        // Any other tag marks a file that git was told not to look at, or one in conflict.
        let entries = entries.iter().filter_map(|entry| entry.strip_prefix("H ")?.split_once('\t'));
        let files: Vec<_> = entries.filter_map(|(entry, path)| Some((path, entry.split(' ').nth(1)?))).collect();
        let sizes = cat_file(repo, "--batch-check=%(objectsize)", files.iter().map(|(_, object)| *object)).text()?;
        let sized = files.into_iter().zip(sizes.lines());
        Ok(sized
            .filter_map(|((path, id), size)| Some((path.to_owned(), (id.to_owned(), size.parse().ok()?))))
            .collect())
    };
    let compare = repo.git(["diff-files", "-z", "--name-only", "--relative", "--ignore-submodules=all"]);
    let (files, changed) = std::thread::scope(|scope| {
        let changed = scope.spawn(|| without_filters(compare, &filters).within(&workspace).records());
        (listed(), changed.join())
    });
    let changed: HashSet<String> = changed.ok().context("cannot compare files")??.into_iter().collect();
    let mut files = files?;
    files.retain(|path, _| !changed.contains(path));
    Ok(files)
}

/// A filter is a program, and a command that ran `git init` in an earlier run chose which.
fn without_filters(git: Git, keys: &str) -> Git {
    let keys: Vec<&str> = keys.split_terminator('\0').collect();
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let git = git.env("GIT_CONFIG_COUNT", (inherited + keys.len()).to_string());
    (inherited..)
        .zip(keys)
        .fold(git, |git, (n, key)| git.env(format!("GIT_CONFIG_KEY_{n}"), key).env(format!("GIT_CONFIG_VALUE_{n}"), ""))
}

/// Hands over each object that git still has. `objects` are ids with their sizes.
pub fn read_objects(repo: &Repo, objects: &[(&str, u64)], mut each: impl FnMut(&str, &[u8])) -> anyhow::Result<()> {
    const BATCH_BYTES: u64 = 32 << 20;
    let mut batched = 0;
    let batches = objects.split_inclusive(|(_, size)| {
        batched = if batched > BATCH_BYTES { *size } else { batched + size };
        batched > BATCH_BYTES
    });
    for batch in batches {
        let printed = cat_file(repo, "--batch=%(objectsize)", batch.iter().map(|(object, _)| *object)).bytes()?;
        let mut rest = printed.as_slice();
        for (object, _) in batch {
            let mut parts = rest.splitn(2, |byte| *byte == b'\n');
            let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
            rest = parts.next().unwrap_or_default();
            if let Ok(size) = header.parse::<usize>() {
                ensure!(size < rest.len(), "git cut {object} short");
                each(object, &rest[..size]);
                rest = &rest[size + 1..];
            }
        }
    }
    Ok(())
}

fn cat_file<'a>(repo: &Repo, format: &str, objects: impl Iterator<Item = &'a str>) -> Git {
    repo.git(["--no-replace-objects", "cat-file", "--buffer", format])
        .env("GIT_NO_LAZY_FETCH", "1")
        .reading(objects, b'\n')
}

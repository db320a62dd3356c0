//! Where the tracker keeps the contents that files had, in case a command changes them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

use super::repo::{Git, Repo};
use crate::fs::tree::retry_if_out_of_files;
use crate::types::id::Digest;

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
pub struct SavedContents {
    folder: PathBuf,
    file: Option<File>,
    used: u64,
}

impl SavedContents {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, used: 0 }
    }

    pub fn has_room(&self, size: u64) -> bool {
        self.used + size <= CAPACITY
    }

    pub fn put(&mut self, bytes: &[u8]) -> anyhow::Result<Kept> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(retry_if_out_of_files(|| tempfile::tempfile_in(&self.folder))?),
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

/// A file as git has it.
pub struct Stored {
    pub object: String,
    /// Looked up only if git may have converted the file on the way in. That changes its size.
    pub size: Option<u64>,
}

/// The workspace's files that git finds unchanged. Filtered ones are left out, since a filter may keep the size.
pub fn unchanged_files(repo: &Repo) -> anyhow::Result<HashMap<String, Stored>> {
    const UNCONVERTED: &str = ":(attr:!filter !text !eol !crlf !ident !working-tree-encoding)";
    let git = |args: &[&str]| repo.git(args).within(&repo.workspace());
    let filters = git(&["config", "-z", "--name-only", "--get-regexp", r"^filter\."]).answer()?.unwrap_or_default();
    let autocrlf = git(&["config", "--get", "core.autocrlf"]).answer()?.is_some_and(|value| value != "false");
    let listings = [
        git(&["ls-files", "-z", "-v", "--stage", "--", ":(attr:!filter)"]),
        git(&["ls-files", "-z", "--", UNCONVERTED]),
        without_filters(git(&["diff-files", "-z", "--name-only", "--relative", "--ignore-submodules=all"]), &filters),
    ];
    let listed = together(listings, Git::records)?;
    let [entries, unconverted, changed] = listed.as_slice() else { bail!("cannot list files") };
    let [unconverted, changed] =
        [unconverted, changed].map(|paths| HashSet::<_>::from_iter(paths.iter().map(String::as_str)));

    // Any other tag marks a file that git was told not to look at, or one in conflict.
    let entries = entries.iter().filter_map(|entry| entry.strip_prefix("H ")?.split_once('\t'));
    let files = entries.filter_map(|(entry, path)| Some((path, entry.split(' ').nth(1)?)));
    let files = files.filter(|(path, _)| !changed.contains(path));
    let (plain, doubtful): (Vec<_>, Vec<_>) = files.partition(|(path, _)| !autocrlf && unconverted.contains(path));

    // Loose objects are slow to size, so the work is shared out.
    let share = doubtful.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(2000);
    let size = |files: &[(&str, &str)]| cat_file(repo, "--batch-check=%(objectsize)", files.iter().map(|file| file.1));
    let sizes = together(doubtful.chunks(share).map(size), Git::text)?;
    let sized = doubtful.into_iter().zip(sizes.iter().flat_map(|sizes| sizes.lines()));
    let sized = sized.filter_map(|(file, size)| Some((file, Some(size.parse().ok()?))));
    let all = plain.into_iter().map(|file| (file, None)).chain(sized);
    Ok(all.map(|((path, object), size)| (path.to_owned(), Stored { object: object.to_owned(), size })).collect())
}

fn together<T: Send>(
    commands: impl IntoIterator<Item = Git>,
    run: fn(Git) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    std::thread::scope(|scope| {
        let running: Vec<_> = commands.into_iter().map(|git| scope.spawn(move || run(git))).collect();
        running.into_iter().map(|thread| thread.join().ok().context("cannot run git")?).collect()
    })
}

/// Turns off the filters that `keys` name. A filter is a program, and an agent may have configured one after `git init`
/// in an earlier run.
fn without_filters(git: Git, keys: &str) -> Git {
    let keys: Vec<&str> = keys.split_terminator('\0').collect();
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let git = git.env("GIT_CONFIG_COUNT", (inherited + keys.len()).to_string());
    (inherited..)
        .zip(keys)
        .fold(git, |git, (n, key)| git.env(format!("GIT_CONFIG_KEY_{n}"), key).env(format!("GIT_CONFIG_VALUE_{n}"), ""))
}

/// Calls `each` with every object that git still has and whose size is the expected one.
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
        for (object, expected) in batch {
            let mut parts = rest.splitn(2, |byte| *byte == b'\n');
            let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
            rest = parts.next().unwrap_or_default();
            if let Ok(size) = header.parse::<usize>() {
                ensure!(size < rest.len(), "git cut {object} short");
                if size as u64 == *expected {
                    each(object, &rest[..size]);
                }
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

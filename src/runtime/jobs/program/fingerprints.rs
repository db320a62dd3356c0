//! Fingerprints the files that a program's calls read, so that a resume can tell which have changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::footprint::{Footprints, GIT_STATE, Scope, has_succeeded, parts_of};
use crate::fs::selection::{self, Ignored};
use crate::fs::tree::{checkout_around, retry_if_out_of_files};
use crate::journal::Journal;
use crate::runtime::family::Family;
use crate::types::change::Blobs;
use crate::types::event::Event;
use crate::types::id::{Digest, RunId};

/// The most files that are fingerprinted under one folder, which may be a whole home folder.
const MOST_FILES: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fingerprint {
    File(Digest),
    Missing,
    /// omni's own stdout or stderr is redirected to this file, so its changes are ignored.
    Output,
}

/// By path in the workspace.
pub type Fingerprints = BTreeMap<String, Fingerprint>;

/// The fingerprints that this process has recorded.
#[derive(Default)]
pub struct ReadFiles {
    files: HashMap<String, Fingerprint>,
    /// The folders that have been walked. Each is walked once, however many calls read it.
    folders: HashSet<Scope>,
}

impl ReadFiles {
    /// Notes what a call has read, if a resume could run it again.
    pub fn add(&mut self, family: &Family, call: RunId) -> Result<()> {
        let Family { journal, workspace, .. } = family;
        let Some(start) = journal.start_of(call)? else { return Ok(()) };
        let mut footprints = Footprints::new(journal, workspace);
        let mut files = BTreeSet::new();
        for run in parts_of(call, &start.request.job) {
            if !has_succeeded(journal, run)? {
                continue;
            }
            let footprint = footprints.of(run)?;
            for scope in footprint.reads.iter().map(|read| &read.scope).filter(|_| !footprint.has_effects) {
                if !workspace.join(&scope.path).is_dir() || self.folders.insert(scope.clone()) {
                    files.extend(files_in(scope, workspace, journal));
                }
            }
        }
        let mut news = fingerprints(workspace, files);
        news.retain(|path, now| self.files.insert(path.clone(), *now) != Some(*now));
        record(family, &news)
    }
}

pub fn record(family: &Family, files: &Fingerprints) -> Result<()> {
    if !files.is_empty() {
        let files = family.log().put(serde_json::to_vec(files)?);
        family.run(family.id)?.record(Event::FilesSurveyed { files });
    }
    Ok(())
}

/// The latest that is known of each file.
pub fn recorded(journal: &Journal, program: RunId) -> Result<Fingerprints> {
    let mut known = Fingerprints::new();
    for entry in journal.entries(program)? {
        if let Event::FilesSurveyed { files } = entry.event {
            known.extend(serde_json::from_slice::<Fingerprints>(&journal.blob(program, files)?)?);
        }
    }
    Ok(known)
}

pub fn files_in(scope: &Scope, workspace: &Path, journal: &Journal) -> Vec<String> {
    let mut files = files_at_path(scope, workspace, journal);
    files.extend(scope.links.iter().filter_map(|link| link.to_str()).map(str::to_owned));
    files.extend(scope.uses_git.then(|| GIT_STATE.to_owned()));
    files
}

fn files_at_path(scope: &Scope, workspace: &Path, journal: &Journal) -> Vec<String> {
    let host = workspace.join(&scope.path);
    if !host.is_dir() {
        return Vec::from_iter(scope.path.to_str().map(str::to_owned));
    }
    let Some(ignored) = Ignored::new(workspace, scope.named.clone()).filter(|_| scope.is_deep) else {
        return Vec::new();
    };
    let ignored = Mutex::new(ignored);
    let state = journal.dir().to_owned();
    let mut walk = selection::walk(workspace, &host);
    walk.standard_filters(false).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && entry.path() != state && !ignored.lock().leaves_out(entry.path(), is_folder)
    });
    let files = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
    let inner = |entry: ignore::DirEntry| Some(entry.path().strip_prefix(workspace).ok()?.to_str()?.to_owned());
    files.filter_map(inner).take(MOST_FILES).collect()
}

pub fn fingerprints(workspace: &Path, files: impl IntoIterator<Item = String>) -> Fingerprints {
    let identity = |file: &std::fs::Metadata| (file.dev(), file.ino());
    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let outputs = streams.into_iter().flatten().flat_map(|stream| File::from(stream).metadata());
    let outputs: Vec<_> = outputs.map(|file| identity(&file)).collect();
    let take = |path: &Path| {
        if let Ok(written) = path.read_link() {
            // A link may lead to another, and the workspace may have moved.
            let target = path.canonicalize().ok();
            let target = target.as_deref().and_then(|it| it.strip_prefix(workspace).ok()).unwrap_or(&written);
            return Some(Fingerprint::File(Digest::of(target.as_os_str().as_encoded_bytes())));
        }
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        if outputs.contains(&identity(&file)) {
            return Some(Fingerprint::Output);
        }
        let hash = blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize();
        Some(Fingerprint::File(Digest::of(hash.as_bytes())))
    };
    let with_fingerprint = |path: String| {
        let fingerprint = if path == GIT_STATE { git_state(workspace) } else { take(&workspace.join(&path)) };
        (path, fingerprint.unwrap_or(Fingerprint::Missing))
    };
    files.into_iter().map(with_fingerprint).collect()
}

/// The index file itself changes with every `git status`, so git is asked what it lists.
fn git_state(workspace: &Path) -> Option<Fingerprint> {
    let top = checkout_around(workspace)?;
    let ask = |question: [&str; 3]| {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(top);
        git.args(["-c", "core.fsmonitor=false", "--git-dir", ".git"]).args(question);
        retry_if_out_of_files(|| git.stdin(Stdio::null()).output()).ok().map(|output| output.stdout)
    };
    let state = [ask(["rev-parse", "--verify", "HEAD"])?, ask(["ls-files", "--stage", "-z"])?];
    Some(Fingerprint::File(Digest::of(&state.concat())))
}

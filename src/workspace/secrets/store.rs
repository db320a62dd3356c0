//! Finds the secret files of a workspace, and keeps their values up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::history;
use super::known::{Known, Source};
use super::values::{self, Secret};
use crate::fs::blocking::SLOW;
use crate::fs::stat::FileStat;
use crate::fs::tree::retry_if_out_of_files;
use crate::types::action::Action;
use crate::workspace::scanner::Scanner;

const LARGEST_FILE: u64 = 32 << 20;

/// A command on the host, or a tool's program, can read these wherever the workspace is.
const IN_HOME: [&str; 10] = [
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".config/gh/hosts.yml",
    ".docker/config.json",
    ".git-credentials",
    ".kube/config",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
];

/// What a family knows of the secrets in its workspace. Its worktrees hold copies of the same ones.
pub struct Secrets {
    root: PathBuf,
    pub state_dir: PathBuf,
    /// Shared with the sandbox, which scans the same folders.
    pub scanner: Arc<Scanner>,
    pub known: Mutex<Arc<Known>>,
    scan: Arc<tokio::sync::Mutex<Scan>>,
    pub key: OnceLock<[u8; 32]>,
}

#[derive(Default)]
struct Scan {
    /// When the last scan ended, and how long it took.
    last: Option<(Instant, Duration)>,
    files: BTreeMap<PathBuf, (Option<FileStat>, Vec<Secret>)>,
    /// The files whose earlier versions git has been asked for.
    asked_of_git: BTreeSet<PathBuf>,
}

/// The reason to scan for secret files again. Slow scans are repeated less often, so that they take a small share of
/// the time.
#[derive(Clone, Copy)]
pub enum Occasion {
    /// A person may have saved a secret file since the last call.
    BeforeCall,
    /// The program may have made a secret file, and printed its contents.
    AfterProgram,
}

impl Secrets {
    pub fn new(root: &Path, state_dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            root: root.canonicalize().unwrap_or_else(|_| root.to_owned()),
            state_dir: state_dir.to_owned(),
            scanner: Arc::default(),
            known: Mutex::default(),
            scan: Arc::default(),
            key: OnceLock::new(),
        })
    }

    pub async fn refresh(self: &Arc<Self>, occasion: Occasion) {
        let mut scan = self.scan.clone().lock_owned().await;
        let is_recent = scan.last.is_some_and(|(ended, took)| match occasion {
            Occasion::BeforeCall => ended.elapsed() < (took * 20).max(Duration::from_millis(100)),
            Occasion::AfterProgram => took > Duration::from_millis(20) && ended.elapsed() < took * 5,
        });
        if !is_recent {
            let this = self.clone();
            // The lock comes back here to be released, so that the calls which wait go on in the order they came.
            _ = SLOW
                .run(move || {
                    this.scan(&mut scan);
                    Ok(scan)
                })
                .await;
        }
    }

    fn scan(&self, scan: &mut Scan) {
        let began = Instant::now();
        let now = SystemTime::now();
        let in_home = std::env::home_dir().into_iter().flat_map(|home| IN_HOME.map(|name| home.join(name)));
        let mut earlier = std::mem::take(&mut scan.files);
        let mut has_changed = scan.last.is_none();
        for path in self.scanner.files_with_secrets(&self.root, &self.state_dir).into_iter().chain(in_home) {
            let Some(stat) = path.canonicalize().ok().and_then(|real| FileStat::at(&real)) else { continue };
            if scan.files.contains_key(&path) {
                continue;
            }
            let (old_stat, mut secrets) = earlier.remove(&path).unwrap_or_default();
            if old_stat != Some(stat) {
                // Old values are kept: one that was removed from its file may still work, and still be in a log or in
                // git.
                let new = Vec::from_iter(read(&path).into_iter().filter(|secret| !secrets.contains(secret)));
                has_changed |= !new.is_empty();
                secrets.extend(new);
            }
            scan.files.insert(path, (stat.settled_by(now), secrets));
        }
        scan.files.extend(earlier);
        if has_changed {
            self.publish(scan);
        }
        scan.last = Some((Instant::now(), began.elapsed()));
    }

    /// Learns the earlier values of secret files if one of `actions` runs git, which could print them.
    pub async fn learn_from_git(&self, actions: &[Action]) {
        let lines = actions.iter().filter_map(|action| action.command.as_deref());
        let lines = Vec::from_iter(lines.filter(|line| history::runs_git(line)));
        if lines.is_empty() {
            return;
        }
        let Some(repository) = self.scanner.repository(&self.root) else { return };
        let mut scan = self.scan.lock().await;
        let named = lines.into_iter().flat_map(history::secret_files_named_in);
        let named = named.flat_map(|name| [self.root.join(name), repository.top.join(name)]);
        let mut files = Vec::from_iter(scan.files.keys().cloned().chain(named));
        files.retain(|file| file.starts_with(&repository.top) && scan.asked_of_git.insert(file.clone()));
        let earlier = history::secrets_of(repository, &files).await;
        if earlier.is_empty() {
            return;
        }
        for (secret, path) in earlier {
            let (_, secrets) = scan.files.entry(repository.top.join(path)).or_default();
            secrets.push(secret);
        }
        self.publish(&scan);
    }

    fn publish(&self, scan: &Scan) {
        let in_files = scan.files.iter().flat_map(|(path, (_, secrets))| {
            let source: Source = path.strip_prefix(&self.root).ok().map(|path| path.to_string_lossy().into_owned());
            secrets.iter().map(move |secret| (secret.clone(), source.clone()))
        });
        let variables =
            std::env::vars_os().filter_map(|(name, value)| values::in_variable(name.to_str()?, value.to_str()?));
        *self.known.lock() = Arc::new(Known::of(in_files.chain(variables.map(|secret| (secret, None)))));
    }
}

fn read(path: &Path) -> Vec<Secret> {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = retry_if_out_of_files(|| File::open(path)).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') { Vec::new() } else { values::in_file(&path.to_string_lossy(), &text) }
}

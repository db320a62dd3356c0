//! The search behind `glob` and `grep`, on ripgrep's own walker and matcher.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use globset::GlobMatcher;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::page::{MASKED_WHOLE, decoded};
use crate::fs::blocking::SLOW;
use crate::fs::case::composed;
use crate::fs::selection::{self, Ignored};
use crate::fs::tree::{is_out_of_descriptors, retry_if_out_of_files};
use crate::policy::is_secret;
use crate::tools::permit::Permit;
use crate::types::action::Capability;
use crate::workspace::{Area, Masker, ResolvedPath, join};

const MAX_LINE_BYTES: usize = 300;
/// How much more of a line is kept until it has been masked.
const LONGEST_SECRET: usize = 4096;
const LEFT_OUT: &str = "[ignored files were left out: to search them, give their folder or file as `path`]";

pub struct Search {
    pub tool: &'static str,
    pub start: ResolvedPath,
    /// The paths that the call names explicitly. They are searched even if they are ignored.
    pub named: Vec<PathBuf>,
    pub glob: Option<GlobMatcher>,
    /// Without one, each file's path is its result.
    pub regex: Option<RegexMatcher>,
    pub masker: Masker,
    /// The most results that are given.
    pub limit: usize,
}

/// The first `limit + 1` results in path order, whatever order the threads find them in. The extra one shows that there
/// are more.
#[derive(Default)]
struct Found {
    lines: Mutex<BTreeMap<(String, u64), String>>,
    withheld: AtomicUsize,
    /// Set if the walk ran out of file descriptors and must be retried.
    failure: Mutex<Option<io::Error>>,
}

impl Search {
    /// `hidden` is a folder to stay out of.
    pub async fn results(self, hidden: Option<PathBuf>, permit: Arc<dyn Permit>) -> Result<String, String> {
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        SLOW.run(move || self.run(hidden, &permit, &stop)).await
    }

    fn run(
        &self,
        hidden: Option<PathBuf>,
        permit: &Arc<dyn Permit>,
        stop: &CancellationToken,
    ) -> Result<String, String> {
        if !self.start.inner.is_empty() {
            self.start.host().metadata().map_err(|error| self.start.explain(&error))?;
        }
        let found =
            retry_if_out_of_files(|| self.walk(hidden.clone(), &**permit, stop)).map_err(|error| error.to_string())?;
        let mut lines: Vec<_> = found.lines.into_inner().into_values().collect();
        if lines.is_empty() {
            lines.push("[no matches]".to_owned());
            lines.extend(self.left_out_ignored(hidden, stop).then(|| LEFT_OUT.to_owned()));
        } else if lines.len() > self.limit {
            lines.truncate(self.limit);
            lines.push(format!("[these are the first {}: narrow the pattern or the path]", self.limit));
        }
        if let withheld @ 1.. = found.withheld.into_inner() {
            lines.push(format!("[files left out as secret, or by policy: {withheld}]"));
        }
        Ok(lines.join("\n"))
    }

    fn base(&self) -> PathBuf {
        if self.start.inner.is_empty() { self.start.tree.root().to_owned() } else { self.start.host() }
    }

    /// With `leave_out_ignored`, the walker itself applies the ignore files.
    fn walker(&self, hidden: Option<PathBuf>, leave_out_ignored: bool) -> WalkBuilder {
        let mut walk = selection::walk(self.start.tree.root(), &self.base());
        if !leave_out_ignored {
            walk.standard_filters(false);
        }
        walk.filter_entry(move |entry| {
            entry.file_name() != ".git" && !(is_folder(entry) && hidden.as_deref() == Some(entry.path()))
        });
        walk
    }

    /// Only the workspace has ignored files.
    fn ignored(&self) -> Option<Ignored> {
        let root = Some(self.start.tree.root()).filter(|_| self.start.area == Area::Workspace)?;
        Ignored::new(root, self.named.clone())
    }

    /// Whether anything that might have matched was left out for being ignored.
    fn left_out_ignored(&self, hidden: Option<PathBuf>, stop: &CancellationToken) -> bool {
        let Some(mut ignored) = self.ignored() else { return false };
        let base = self.base();
        let might_match = |entry: &DirEntry| is_folder(entry) || self.paths_if_wanted(entry, &base).is_some();
        let mut entries = self.walker(hidden, false).build().flatten().take_while(|_| !stop.is_cancelled());
        entries.any(|entry| ignored.leaves_out(entry.path(), is_folder(&entry)) && might_match(&entry))
    }

    fn walk(&self, hidden: Option<PathBuf>, permit: &dyn Permit, stop: &CancellationToken) -> io::Result<Found> {
        let base = self.base();
        // The walker's own ignore filter is faster, but cannot make exceptions for named paths.
        let ignored = if self.named.is_empty() { None } else { self.ignored() };
        let walk = self.walker(hidden, self.start.area == Area::Workspace && ignored.is_none());
        let found = Found::default();
        walk.build_parallel().run(|| {
            let mut builder = SearcherBuilder::new();
            let mut searcher = builder.binary_detection(BinaryDetection::quit(0)).build();
            let found = &found;
            let base = &base;
            let mut ignored = ignored.clone();
            Box::new(move |entry| {
                let visited = match entry {
                    Ok(entry) if ignored.as_mut().is_some_and(|it| it.leaves_out(entry.path(), is_folder(&entry))) => {
                        return WalkState::Skip;
                    }
                    Ok(entry) => self.visit(&entry, base, &mut searcher, permit, found),
                    Err(error) => Err(error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into())),
                };
                match visited {
                    Err(error) if is_out_of_descriptors(&error) => *found.failure.lock() = Some(error),
                    // As for ripgrep, a file that cannot be read has no matches.
                    _ if !stop.is_cancelled() => return WalkState::Continue,
                    _ => {}
                }
                WalkState::Quit
            })
        });
        let failure = found.failure.lock().take();
        failure.map_or(Ok(found), Err)
    }

    /// A file's path below `base` and its whole path, if either meets the glob.
    fn paths_if_wanted(&self, entry: &DirEntry, base: &Path) -> Option<(String, String)> {
        let below = entry.path().as_os_str().as_encoded_bytes().get(base.as_os_str().len()..).unwrap_or_default();
        let below = String::from_utf8_lossy(below);
        let below = below.trim_start_matches('/');
        let path = join(&self.start.path, below);
        let meets = |path: &str| self.glob.as_ref().is_none_or(|glob| glob.is_match(&*composed(path)));
        (meets(below) || (path != below && meets(&path))).then(|| (below.to_owned(), path))
    }

    fn visit(
        &self,
        entry: &DirEntry,
        base: &Path,
        searcher: &mut Searcher,
        permit: &dyn Permit,
        found: &Found,
    ) -> io::Result<()> {
        if !entry.file_type().is_some_and(|kind| kind.is_file() || (kind.is_symlink() && self.regex.is_none())) {
            return Ok(());
        }
        let Some((below, path)) = self.paths_if_wanted(entry, base) else { return Ok(()) };
        // A file that was named itself has passed the gate already.
        let allows = |capability| permit.allows(&self.start.action_on(path.clone(), capability, self.tool));
        let secret = self.regex.is_some() && is_secret(&path);
        if !below.is_empty() && (!allows(Capability::Read) || (secret && !allows(Capability::SecretRead))) {
            found.withheld.fetch_add(1, Relaxed);
            return Ok(());
        }
        if found.is_past(&path, self.limit) {
            return Ok(());
        }
        let lines = match &self.regex {
            Some(regex) => self.matches(regex, searcher, entry.path(), &below, &path)?,
            None => vec![(0, path.clone())],
        };
        for (number, line) in lines {
            let mut kept = found.lines.lock();
            kept.insert((path.clone(), number), line);
            if kept.len() > self.limit + 1 {
                kept.pop_last();
            }
        }
        Ok(())
    }

    fn matches(
        &self,
        regex: &RegexMatcher,
        searcher: &mut Searcher,
        host: &Path,
        below: &str,
        path: &str,
    ) -> io::Result<Vec<(u64, String)>> {
        let file = File::open(host)?;
        let mut lines = Vec::new();
        let sink = sinks::Lossy(|number, line: &str| {
            lines.push((number, line[..line.floor_char_boundary(MAX_LINE_BYTES + LONGEST_SECRET)].to_owned()));
            Ok(lines.len() <= self.limit)
        });
        searcher.search_file(regex, &file, sink)?;
        // Opening by path is fast, but would follow a link that a command had swapped in. So if there are matches,
        // check that a confined open reaches the same file.
        if !lines.is_empty() {
            let read = file.metadata()?;
            let confined = self.start.tree.stream(&join(&self.start.inner, below))?.metadata()?;
            lines.retain(|_| (read.dev(), read.ino()) == (confined.dev(), confined.ino()));
        }
        // A secret file needs no masking, since it is searched only if reading it is allowed.
        if !lines.is_empty() && !is_secret(path) && !self.masker.may_see_secrets(Some(path)) {
            self.mask(&mut lines, &file)?;
        }
        Ok(lines.into_iter().map(|(number, line)| (number, format!("{path}:{number}:{}", shortened(&line)))).collect())
    }

    fn mask(&self, lines: &mut [(u64, String)], mut file: &File) -> io::Result<()> {
        // Only the lines above it show that a line of Base64 is part of a private key.
        let is_base64 = |line: &str| {
            let runs = Vec::from_iter(line.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)));
            // A key's last line may be short, but it is still in groups of four.
            runs.iter().any(|run| run.len() >= 40) || matches!(runs[..], [only] if only.len().is_multiple_of(4))
        };
        let mut whole = Vec::new();
        if lines.iter().any(|(_, line)| is_base64(line)) && file.metadata()?.len() <= MASKED_WHOLE as u64 {
            file.rewind()?;
            file.read_to_end(&mut whole)?;
        }
        let whole = String::from_utf8_lossy(&self.masker.mask_bytes(&decoded(&whole))).into_owned();
        let whole = Vec::from_iter(whole.lines());
        for (number, line) in lines {
            *line =
                whole.get(*number as usize - 1).map_or_else(|| self.masker.mask(line), |it| (*it).into()).into_owned();
        }
        Ok(())
    }
}

fn shortened(line: &str) -> String {
    let line = line.trim_end_matches(['\r', '\n']);
    let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
    format!("{shown}{}", if rest.is_empty() { "" } else { " […]" })
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

impl Found {
    /// Whether enough results come before `path` that it need not be read.
    fn is_past(&self, path: &str, limit: usize) -> bool {
        let lines = self.lines.lock();
        lines.len() > limit && lines.last_key_value().is_some_and(|((last, _), _)| last.as_str() < path)
    }
}

//! What a program's calls read and whether they changed anything, as their recorded steps show.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use serde_json::Value;

use crate::config::{Agent, Team};
use crate::fs::selection;
use crate::journal::Journal;
use crate::runtime::family::recorded_team;
use crate::runtime::jobs::map;
use crate::runtime::tools::children_of;
use crate::state::RunState;
use crate::types::builtin::{EXECUTE, is_reserved};
use crate::types::event::{Entry, Event};
use crate::types::finish::End;
use crate::types::id::{Digest, RunId};
use crate::types::job::Job;
use crate::types::message::wire_name;
use crate::view::changed;

/// Stands, among the files that were read, for the commit at `HEAD` and what is staged.
pub const GIT_STATE: &str = ".git";

/// What one agent did, together with those that it started.
#[derive(Default)]
pub struct Footprint {
    pub reads: Vec<Read>,
    /// It changed files, or used a tool whose effects omni cannot see.
    pub has_effects: bool,
}

/// One tool call that read from the workspace.
pub struct Read {
    pub scope: Scope,
    kind: Kind,
    glob: Option<String>,
    /// What the model was told.
    result: Arc<str>,
}

/// The files that a [`Read`] covers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    /// A file or a folder, relative to the workspace.
    pub path: PathBuf,
    /// Whether the read covers what is below `path`, if that is a folder.
    pub is_deep: bool,
    /// The paths that the read named explicitly, where it covers ignored files too.
    pub named: Vec<PathBuf>,
    /// The symbolic links through which it reached `path`.
    pub links: Vec<PathBuf>,
    /// Whether it may have asked git what is committed or staged.
    pub uses_git: bool,
}

enum Kind {
    File,
    Ls,
    Glob,
    Grep(String),
    /// It may have read any file.
    Command,
}

/// The agents' runs that a call consists of: itself, or the items of a map.
pub fn parts_of(call: RunId, job: &Job) -> Vec<RunId> {
    match job {
        Job::Map(job) => (0..job.count).map(|index| call.child(&map::key(index))).collect(),
        _ => vec![call],
    }
}

pub fn has_succeeded(journal: &Journal, run: RunId) -> Result<bool> {
    Ok(journal.finish_of(run)?.is_some_and(|finish| matches!(finish.end, End::Succeeded { .. })))
}

pub struct Footprints<'a> {
    journal: &'a Journal,
    workspace: &'a Path,
    teams: HashMap<Digest, Arc<Team>>,
}

impl<'a> Footprints<'a> {
    pub fn new(journal: &'a Journal, workspace: &'a Path) -> Self {
        Self { journal, workspace, teams: HashMap::new() }
    }

    pub fn of(&mut self, run: RunId) -> Result<Footprint> {
        let mut footprint = Footprint::default();
        self.add(run, true, &mut footprint)?;
        Ok(footprint)
    }

    fn add(&mut self, run: RunId, parent_in_workspace: bool, footprint: &mut Footprint) -> Result<()> {
        let entries = self.journal.entries(run)?;
        let Some(state) = RunState::fold(&entries) else { return Ok(()) };
        footprint.has_effects |= entries.iter().any(changes_files);
        if state.usage.tool_calls == 0 {
            return Ok(());
        }
        // A worktree is the run's own copy, which a person's edits do not reach.
        let in_workspace = parent_in_workspace && state.worktree.is_none();
        let team = self.team_of(&state)?;
        let agent = state.start.request.job.role().and_then(|role| team.agent(role));
        for step in state.all_steps() {
            for (call, ran) in step.reply.calls().zip(&step.calls).filter(|(_, ran)| ran.started_at.is_some()) {
                let result = ran.result.as_ref().map(|result| result.text.clone()).unwrap_or_default();
                match self.read(&call.name, ran.arguments(call), result) {
                    Some(read) if in_workspace => footprint.reads.push(read),
                    _ => {}
                }
                footprint.has_effects |= has_unseen_effects(&call.name, &team, agent);
            }
            for child in children_of(run, step) {
                self.add(child, in_workspace, footprint)?;
            }
        }
        Ok(())
    }

    fn team_of(&mut self, state: &RunState) -> Result<Arc<Team>> {
        if let Some(team) = self.teams.get(&state.start.team) {
            return Ok(team.clone());
        }
        let team = Arc::new(recorded_team(self.journal, state.id)?);
        self.teams.insert(state.start.team, team.clone());
        Ok(team)
    }

    fn read(&self, tool: &str, arguments: &Value, result: Arc<str>) -> Option<Read> {
        let text = |name: &str| arguments[name].as_str().filter(|text| !text.is_empty());
        let (kind, path, glob) = match tool {
            "read_file" => (Kind::File, text("path"), None),
            "ls" => (Kind::Ls, text("path"), None),
            "glob" => (Kind::Glob, text("path"), text("pattern")),
            "grep" => (Kind::Grep(text("pattern").unwrap_or_default().to_owned()), text("path"), text("include")),
            _ if tool != EXECUTE && is_reserved(tool) => return None,
            _ => (Kind::Command, None, None),
        };
        let links = self.links_in(path.unwrap_or_default());
        let target = self.locate(path.unwrap_or_default());
        let is_deep = target.is_some() && !matches!(kind, Kind::File);
        // A link may lead out of the workspace now, and not have done so then.
        let path = target.or_else(|| links.first().cloned())?;
        let names_git = |line: &str| line.split(|c: char| !c.is_alphanumeric() && c != '.').any(|word| word == "git");
        let uses_git = matches!(kind, Kind::Command) && (tool != EXECUTE || text("command").is_some_and(names_git));
        let glob = glob.and_then(|glob| Some(self.relative(glob).to_str()?.trim_start_matches("./").to_owned()));
        let named = selection::named_by(path.to_str()?, glob.as_deref());
        let scope = Scope { path, is_deep, named, links, uses_git };
        Some(Read { scope, kind, glob, result })
    }

    fn relative<'p>(&self, written: &'p str) -> &'p Path {
        let written = Path::new(written);
        written.strip_prefix(self.workspace).or_else(|_| written.strip_prefix("/workspace")).unwrap_or(written)
    }

    fn links_in(&self, written: &str) -> Vec<PathBuf> {
        let host = self.workspace.join(self.relative(written));
        let inner = host.ancestors().filter_map(|path| path.strip_prefix(self.workspace).ok());
        let plain = inner.filter(|path| path.components().all(|part| matches!(part, Component::Normal(_))));
        plain.filter(|path| self.workspace.join(path).is_symlink()).map(|path| path.components().collect()).collect()
    }

    /// Where a path that a model wrote leads, if that is in the workspace.
    fn locate(&self, written: &str) -> Option<PathBuf> {
        let host = self.workspace.join(self.relative(written));
        let host = host.canonicalize().unwrap_or(host);
        let inner = host.strip_prefix(self.workspace).ok()?;
        inner.components().all(|part| matches!(part, Component::Normal(_))).then(|| inner.to_owned())
    }
}

fn changes_files(entry: &Entry) -> bool {
    matches!(&entry.event, Event::FilesChanged { changes, .. } if changes.iter().any(changed::counts))
}

fn has_unseen_effects(tool: &str, team: &Team, agent: Option<&Arc<Agent>>) -> bool {
    match tool {
        EXECUTE => agent.is_none_or(|agent| agent.sandbox.network),
        _ if is_reserved(tool) => false,
        _ => !team.tools.iter().any(|(name, declared)| declared.read_only && wire_name(name) == tool),
    }
}

impl Read {
    /// Whether this read could give a different result, now that `file` has been edited, added or deleted.
    pub fn depends_on(&self, file: &Path, workspace: &Path) -> bool {
        if file == Path::new(GIT_STATE) {
            return self.scope.uses_git;
        }
        // A changed file above the path that was read must be a link that the path went through.
        let is_above = self.scope.path.parent().is_some_and(|folder| folder.starts_with(file));
        if is_above || self.scope.links.iter().any(|link| link == file) {
            return true;
        }
        let Ok(below) = file.strip_prefix(&self.scope.path) else { return false };
        let exists = |path: &Path| workspace.join(path).symlink_metadata().is_ok();
        let was_listed = |name: &Path| self.result.lines().any(|line| Path::new(line) == name);
        // Only part of a long result is at hand.
        let is_partial = || self.result.contains("/omni/results/");
        let is_wanted = || self.glob.as_deref().is_none_or(|glob| meets(glob, below) || meets(glob, file));
        match &self.kind {
            Kind::File => file == self.scope.path,
            Kind::Command => true,
            Kind::Ls => {
                below.iter().next().is_some_and(|name| was_listed(name.as_ref()) != exists(&self.scope.path.join(name)))
            }
            Kind::Glob => is_wanted() && (was_listed(file) != exists(file) || is_partial()),
            Kind::Grep(pattern) => {
                let start = format!("{}:", file.display());
                let had_match = self.result.lines().any(|line| line.starts_with(&start));
                had_match || is_wanted() && (is_partial() || has_match(pattern, &workspace.join(file)))
            }
        }
    }
}

fn meets(glob: &str, file: &Path) -> bool {
    selection::compile(glob).is_ok_and(|glob| glob.is_match(file))
}

fn has_match(pattern: &str, file: &Path) -> bool {
    let regex = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern);
    let mut found = false;
    if let Some(regex) = regex.ok().filter(|_| file.is_file()) {
        let sink = sinks::Lossy(|_, _: &str| {
            found = true;
            Ok(false)
        });
        _ = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build().search_path(regex, file, sink);
    }
    found
}

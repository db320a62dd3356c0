//! Turns a written team into a [`Team`]: fills in defaults, checks names, and notes what needs trust.

mod agents;
mod files;
mod models;
mod profiles;
mod programs;
mod rules;
mod tree;

pub use programs::check_tool_name;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::needs::Mentions;
use super::trust::Concerns;
use super::yaml::{self, Place};
use super::{Loaded, Source, Team, Template, written};
use crate::builtin::{EXECUTE, FILE_TOOLS};
use crate::policy::Rule;
use crate::problem::Problem;

struct Resolver<'a> {
    written: &'a written::Team,
    agent_names: Names<'a>,
    tool_names: Names<'a>,
    server_names: Names<'a>,
    /// The team file's folder, without links in it.
    folder: &'a Path,
    /// The built-in team takes no profile from the workspace.
    built_in: bool,
    in_repository: bool,
    /// Each file that was named, read once.
    texts: HashMap<PathBuf, String>,
    protected: BTreeSet<PathBuf>,
    concerns: Concerns,
    mentions: Mentions,
    /// The provider that `--model` put in place of the file's.
    switched_to: Option<Template>,
    /// Every rule, to be checked once all the names are known.
    rules: Vec<(Rule, Place)>,
}

/// `file` is absolute, and `None` for the built-in team.
pub fn resolve(name: String, text: String, file: Option<&Path>, source: &Source) -> Result<Loaded, Problem> {
    let (mut value, top) = yaml::parse(name, text)?;
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|key, _| !key.starts_with("x-"));
    }
    let written: written::Team = top.read(&value)?;
    let mut resolver = Resolver {
        written: &written,
        agent_names: Names::new("agent", keys(&written.agents)),
        tool_names: Names::new("tool", ["files", EXECUTE].into_iter().chain(FILE_TOOLS).chain(keys(&written.tools))),
        server_names: Names::new("MCP server", keys(&written.mcp_servers)),
        folder: file.and_then(Path::parent).unwrap_or(&source.workspace),
        built_in: file.is_none(),
        in_repository: crate::tree::checkout_around(&source.workspace).is_some(),
        texts: HashMap::new(),
        protected: BTreeSet::new(),
        concerns: Concerns::default(),
        mentions: Mentions::default(),
        switched_to: None,
        rules: Vec::new(),
    };
    let team = resolver.team(file, source, &top)?;
    Ok(Loaded { team, untrusted: None, concerns: resolver.concerns })
}

impl Resolver<'_> {
    fn team(&mut self, file: Option<&Path>, source: &Source, top: &Place) -> Result<Team, Problem> {
        let written = self.written;
        let Some(first) = written.agents.keys().next() else {
            let fix = "add `agents:` with at least one, or remove the file to use the built-in team";
            return Err(top.at("agents").problem("the team has no agents").fix(fix));
        };
        let lead = written.lead.as_ref().unwrap_or(first);
        self.agent_names.check(lead, &top.at("lead"))?;
        file.into_iter().for_each(|file| self.protect(file));

        let model = self.team_model(source.model.as_deref(), &top.at("model_config"))?;
        let tools = each(&written.tools, &top.at("tools"), |name, tool, place| self.tool(name, tool, place))?;
        let servers = top.at("mcp_servers");
        let mcp_servers = each(&written.mcp_servers, &servers, |name, server, place| self.server(name, server, place))?;
        let agents = each(&written.agents, &top.at("agents"), |name, agent, place| {
            self.agent(name, agent, &model, place).map(Arc::new)
        })?;
        let team = Team {
            file: file.map(Path::to_owned),
            found: false,
            named: source.file.is_some(),
            chosen_model: source.model.clone(),
            model_from_variable: source.model.is_some() && source.model == super::chosen_model(None),
            lead: lead.clone(),
            agents,
            tools,
            mcp_servers,
            policy: self.restrictions(&written.policy, "the team's policy", &top.at("policy"))?,
            hooks: self.hooks(&top.at("hooks"))?,
            budget: written.budget.iter().map(|(meter, limit)| (*meter, limit.0)).collect(),
            max_live_agents: written.max_live_agents.map(|cap| cap.0 as usize),
            max_depth: written.max_depth.map_or(1, |depth| depth.0),
            worktree_include: self.worktree_include(&top.at("worktree_include"))?,
            protected: self.protected.iter().cloned().collect(),
            mentions: Arc::new(std::mem::take(&mut self.mentions)),
        };
        tree::check(&team, &top.at("agents"))?;
        rules::check(&self.rules, &team)?;
        Ok(team)
    }

    fn worktree_include(&mut self, place: &Place) -> Result<Vec<String>, Problem> {
        let globs = &self.written.worktree_include;
        for (index, glob) in globs.iter().enumerate() {
            globset::Glob::new(glob).map_err(|error| place.at(index).problem(error).fix("correct the glob"))?;
            self.concerns.add(format!("copies the ignored files `{glob}` into worktrees"), &());
        }
        Ok(globs.clone())
    }
}

fn each<T, U>(
    written: &IndexMap<String, T>,
    place: &Place,
    mut resolve: impl FnMut(&str, &T, &Place) -> Result<U, Problem>,
) -> Result<IndexMap<String, U>, Problem> {
    let entries = written.iter().map(|(name, value)| {
        let place = place.at(name);
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(place.problem("a name is empty, or holds a control character").fix("rename it"));
        }
        Ok((name.clone(), resolve(name, value, &place)?))
    });
    entries.collect()
}

fn keys<T>(map: &IndexMap<String, T>) -> impl Iterator<Item = &str> {
    map.keys().map(String::as_str)
}

/// The names that one kind of thing goes by.
struct Names<'a> {
    kind: &'static str,
    known: IndexSet<&'a str>,
}

impl<'a> Names<'a> {
    fn new(kind: &'static str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { kind, known: known.into_iter().collect() }
    }

    fn check(&self, name: &str, place: &Place) -> Result<(), Problem> {
        if self.known.contains(name) { Ok(()) } else { Err(place.unknown(self.kind, name, self.known.iter().copied())) }
    }

    /// Each must be known, and be there once.
    fn check_list(&self, names: &[String], place: &Place) -> Result<(), Problem> {
        let mut seen = BTreeSet::new();
        names.iter().enumerate().try_for_each(|(index, name)| {
            self.check(name, &place.at(index))?;
            if seen.insert(name) { Ok(()) } else { Err(duplicate(self.kind, name, &place.at(index))) }
        })
    }
}

fn duplicate(kind: &str, name: &str, place: &Place) -> Problem {
    place.problem(format!("duplicate {kind} `{name}`")).fix("remove or rename one of the two")
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

//! What a team's agents share: declared tools, MCP servers, skills and the sandbox. Most are set up on first use.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::declared::{Closure, DeclaredCommand, HostRunner};
use super::mcp::McpClient;
use crate::config::{Agent, McpServer, Team, WithheldVariables};
use crate::sandbox::Bubblewrap;
use crate::types::message::Outcome;
use crate::types::problem::Warn;
use crate::workspace::{Skill, Workspace, skills};

const HOOK_LIMIT: Duration = Duration::from_secs(60);

/// An MCP server's name and, for one that is a program, the folder that it runs in.
type ServerKey = (String, Option<PathBuf>);

pub struct TeamTools {
    pub team: Arc<Team>,
    warn: Warn,
    warned: Mutex<HashSet<String>>,
    pub declared: HashMap<String, Arc<DeclaredCommand>>,
    servers: Mutex<HashMap<ServerKey, Arc<McpClient>>>,
    skills: Mutex<HashMap<PathBuf, Vec<Arc<Skill>>>>,
    withheld: OnceLock<Arc<WithheldVariables>>,
    sandbox: OnceLock<Result<Arc<Bubblewrap>, String>>,
}

impl TeamTools {
    pub fn new(
        team: Arc<Team>,
        closures: HashMap<String, Closure>,
        warn: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Arc<Self> {
        let declared = team.tools.iter().map(|(name, tool)| {
            (name.clone(), Arc::new(DeclaredCommand::new(name.clone(), tool.clone(), closures.get(name).cloned())))
        });
        Arc::new(Self {
            declared: declared.collect(),
            team,
            warn,
            warned: Mutex::default(),
            servers: Mutex::default(),
            skills: Mutex::default(),
            withheld: OnceLock::new(),
            sandbox: OnceLock::new(),
        })
    }

    /// The error says how the hook failed, and what it printed.
    pub async fn run_hook(&self, command: &[String], folder: &Path, event: &Value) -> Result<(), String> {
        let result = self.host(folder).call("its command", command, event, HOOK_LIMIT, &CancellationToken::new()).await;
        match result.outcome {
            Outcome::Success => Ok(()),
            Outcome::Timeout => Err(format!("its command did not finish within {} s", HOOK_LIMIT.as_secs())),
            _ => Err(self
                .team
                .mcp_servers
                .values()
                .fold(result.text.to_string(), crate::tools::mcp::without_credentials)),
        }
    }

    /// Shuts down the MCP servers gracefully. Dropping `TeamTools` kills them instead.
    pub async fn close(&self) {
        let servers = std::mem::take(&mut *self.servers.lock());
        join_all(servers.values().map(|server| server.close())).await;
    }

    /// Shuts down the MCP servers that run in `folder`, a worktree whose run has ended.
    pub async fn close_in(&self, folder: &Path) {
        let servers = Vec::from_iter(self.servers.lock().extract_if(|(_, at), _| at.as_deref() == Some(folder)));
        join_all(servers.iter().map(|(_, server)| server.close())).await;
    }

    pub fn host(&self, folder: &Path) -> HostRunner {
        HostRunner { withheld: self.withheld().clone(), folder: folder.into() }
    }

    pub fn withheld(&self) -> &Arc<WithheldVariables> {
        self.withheld.get_or_init(|| Arc::new(WithheldVariables::of(&self.team)))
    }

    /// The sandbox, or why there is none.
    pub fn sandbox(&self, workspace: &Workspace) -> Result<Arc<Bubblewrap>, String> {
        let sandbox = self.sandbox.get_or_init(|| Bubblewrap::probe(workspace).map(Arc::new)).clone()?;
        // A mount hides a name in one case only, so `cat .ENV` would bypass the mount over `.env`.
        if workspace.tree().ignores_case() {
            return Err("the sandbox cannot guard files on a disk that ignores case".to_owned());
        }
        Ok(sandbox)
    }

    pub fn server(&self, name: &str, workspace: &Workspace) -> Option<Arc<McpClient>> {
        let config = self.team.mcp_servers.get(name)?;
        let folder = workspace.root().to_owned();
        let key = (name.to_owned(), matches!(config, McpServer::Stdio { .. }).then(|| folder.clone()));
        let new = || McpClient::new(name.into(), config.clone(), folder, self.withheld().clone(), self.warn.clone());
        Some(self.servers.lock().entry(key).or_insert_with(|| Arc::new(new())).clone())
    }

    /// Of two skills with one name, the first counts.
    pub fn skills(&self, agent: &Agent) -> Arc<[Arc<Skill>]> {
        let mut all = Vec::new();
        let mut seen = HashSet::new();
        for folder in &agent.skills {
            let mut loaded = self.skills.lock();
            let skills = loaded.entry(folder.clone()).or_insert_with(|| skills::load(folder, &self.warn));
            all.extend(skills.iter().filter(|skill| seen.insert(skill.path.clone())).cloned());
        }
        all.into()
    }

    pub fn warn_once(&self, text: String) {
        if self.warned.lock().insert(text.clone()) {
            (self.warn)(&text);
        }
    }
}

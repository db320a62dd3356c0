//! A temporary workspace, with a home folder, a state folder and an environment of its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use super::{Command, Output, Server, Shape};

pub struct Project {
    /// Holds the folders below, and has room for others beside them.
    pub root: PathBuf,
    /// `root/work`: where commands start.
    pub workspace: PathBuf,
    /// `root/home`.
    pub home: PathBuf,
    /// `root/state`, which omni makes.
    pub state: PathBuf,
    /// Passed with `--team` to the commands that take it.
    pub team: Option<PathBuf>,
    _folder: TempDir,
}

impl Project {
    /// A project with this team file. `$URL` in it is the server's address, and unless it has a `model_config` at the
    /// top, its model is the server's, called `scripted`. Common indentation is removed.
    pub fn new(server: &Server, team: &str) -> Self {
        let mut project = Self::bare();
        project.set_team(server, team);
        project
    }

    /// An empty workspace, and no team.
    pub fn bare() -> Self {
        let folder = tempfile::Builder::new().prefix("omni-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [workspace, home, state] = ["work", "home", "state"].map(|name| root.join(name));
        [&workspace, &home].into_iter().for_each(|dir| fs::create_dir(dir).unwrap());
        Self { root, workspace, home, state, team: None, _folder: folder }
    }

    /// Writes `agents.yaml` in the workspace, as [`Project::new`] does.
    pub fn set_team(&mut self, server: &Server, team: &str) {
        let mut team = dedent(team);
        if !team.lines().any(|line| line.starts_with("model_config:")) {
            team += "model_config: {provider: openai-compatible, model: scripted, base_url: '$URL'}\n";
        }
        self.write("agents.yaml", team.replace("$URL", &server.url));
        self.team = Some(self.path("agents.yaml"));
    }

    /// A path in the workspace. Here and below, an absolute one stands as it is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    /// Makes the folders above it too.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes an executable file, without its common indentation.
    pub fn script(&self, path: impl AsRef<Path>, text: &str) {
        self.write(&path, dedent(text));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Any program, in the workspace and with the project's environment.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = std::process::Command::new(program.as_ref());
        command.current_dir(&self.workspace).env_clear().env("PATH", &*PATH);
        command.env("HOME", &self.home).env("OMNI_STATE_DIR", &self.state).env("LANG", "C.UTF-8");
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", &self.root);
        Command::new(command)
    }

    /// `omni ARGS`, not yet started. `--team` is added after `run`, `map`, `program`, `check` and `serve`.
    pub fn command(&self, args: &[&str]) -> Command {
        let omni = self.program(OMNI);
        match (args, &self.team) {
            ([name @ ("run" | "map" | "program" | "check" | "serve"), rest @ ..], Some(team)) => {
                omni.args([name, "--team"]).args([team]).args(rest)
            }
            _ => omni.args(args),
        }
    }

    /// Runs `omni ARGS` to its end.
    #[track_caller]
    pub fn omni(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    /// Runs `omni run --json TASK` to its end.
    #[track_caller]
    pub fn run(&self, task: &str) -> Output {
        self.omni(&["run", "--json", task])
    }

    /// `omni status ID --json`.
    #[track_caller]
    pub fn status(&self, id: &str) -> Value {
        self.omni(&["status", id, "--json"]).exits(0).json()
    }

    /// `omni trace ID --json`. The id may be `last`.
    #[track_caller]
    pub fn trace(&self, id: &str) -> Trace {
        let mut trace = self.omni(&["trace", id, "--json"]).exits(0).json();
        Trace { family: trace["family"].take(), trajectory: trace["trajectory"].take() }
    }

    /// Runs git, which must succeed, and gives its stdout without the final line end.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.program("git").args(args).run().exits(0).stdout.trim_end().to_owned()
    }

    /// Makes the workspace a repository on `main`, with an identity, and commits all that it holds.
    pub fn git_init(&self) {
        self.git(&["init", "-q", "-b", "main"]);
        self.git(&["config", "user.name", "Ada"]);
        self.git(&["config", "user.email", "ada@example.com"]);
        self.commit("Start");
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    /// What a later CI job has: a fresh clone at another path, and a copy of the state folder.
    pub fn elsewhere(&self) -> Self {
        let mut other = Self::bare();
        other.program("git").args(["clone", "-q"]).args([&self.workspace, &other.workspace]).run().exits(0);
        other.program("cp").args(["-Rp"]).args([&self.state, &other.state]).run().exits(0);
        other.team = self.team.as_ref().map(|_| other.path("agents.yaml"));
        other
    }
}

pub struct Trace {
    pub family: Value,
    pub trajectory: Value,
}

impl Trace {
    /// The first run of this agent.
    #[track_caller]
    pub fn agent(&self, agent_id: &str) -> &Value {
        let run = self.family.items().iter().find(|run| run["agent_id"] == agent_id);
        run.unwrap_or_else(|| panic!("no {agent_id} among {:?}", self.family.column("agent_id")))
    }

    /// The tool calls of the root, in order.
    pub fn calls(&self) -> Vec<&Value> {
        self.trajectory["steps"].items().iter().flat_map(|step| step["tool_calls"].items()).collect()
    }
}

const OMNI: &str = env!("CARGO_BIN_EXE_omni");

/// The binary under test, then the real `python3`: a version manager's shim is slow, and may need the real home.
static PATH: LazyLock<OsString> = LazyLock::new(|| {
    let python = std::process::Command::new("python3").args(["-Sc", "import sys; print(sys.executable)"]).output();
    let python = String::from_utf8(python.expect("the tests need python3").stdout).unwrap();
    let first = [OMNI, python.trim_end()].map(|program| Path::new(program).parent().unwrap().to_owned());
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited))).unwrap()
});

fn dedent(text: &str) -> String {
    let lines = || text.trim_end().lines().skip_while(|line| line.trim().is_empty());
    let indents = lines().filter(|line| !line.trim().is_empty()).map(|line| line.len() - line.trim_start().len());
    let common = indents.min().unwrap_or(0);
    lines().flat_map(|line| [line.get(common..).unwrap_or_default(), "\n"]).collect()
}

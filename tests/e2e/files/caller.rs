//! A project whose model makes the calls that a test lists, one a step.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::*;

pub type Call = (&'static str, Value);

pub struct Caller {
    project: Project,
    pub server: Server,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Caller {
    pub fn new(team: &str) -> Self {
        let calls = Arc::new(Mutex::new(Vec::<Call>::new()));
        let script = calls.clone();
        let server = Server::start(move |request| match script.lock().get(request.step()) {
            Some((name, arguments)) => Reply::call(name, arguments.clone()),
            None => Reply::text("done"),
        });
        Self { project: Project::new(&server, team), server, calls }
    }

    /// A team of one agent, with these keys beside its instruction.
    pub fn with(keys: &str) -> Self {
        Self::new(&solo(keys))
    }

    pub fn change_team(&mut self, team: &str) {
        self.project.set_team(&self.server, team);
    }

    /// The `omni run` that makes these calls, not yet started.
    pub fn prepare(&self, calls: impl IntoIterator<Item = Call>) -> Command {
        *self.calls.lock() = calls.into_iter().collect();
        self.command(&["run", "--json", "Work"])
    }

    /// What the model was told about each call of the last run.
    #[track_caller]
    pub fn results<const N: usize>(&self) -> [String; N] {
        self.server.last().said_by("tool").try_into().expect("one result for each call")
    }

    #[track_caller]
    pub fn make<const N: usize>(&self, calls: [Call; N]) -> [String; N] {
        self.prepare(calls).run().exits(0);
        self.results()
    }

    /// Makes the calls, and checks that each result holds the text given with its call.
    #[track_caller]
    pub fn expect(&self, cases: impl IntoIterator<Item = (Call, &'static str)>) {
        let (calls, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        self.prepare(calls.clone()).run().exits(0);
        let results = self.server.last().said_by("tool");
        assert_eq!(results.len(), calls.len());
        for ((call, expected), result) in calls.iter().zip(expected).zip(results) {
            assert!(result.contains(expected), "{} {}: expected {expected:?} in:\n{result}", call.0, call.1);
        }
    }

    pub fn outcomes(&self) -> Vec<String> {
        self.trace("last").calls().iter().map(|call| call["outcome"].text().to_owned()).collect()
    }

    pub fn link(&self, path: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }
}

impl Deref for Caller {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

pub fn solo(keys: &str) -> String {
    format!("agents: {{lead: {{system_instruction: You work., {keys}}}}}\n")
}

pub fn read(path: &str) -> Call {
    ("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str, mode: &str) -> Call {
    ("write_file", json!({"path": path, "content": content, "mode": mode}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Call {
    ("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

pub fn rename(old: &str, new: &str) -> Call {
    ("move_file", json!({"old_path": old, "new_path": new}))
}

pub fn delete(path: &str) -> Call {
    ("delete_file", json!({"path": path}))
}

pub fn grep(pattern: &str) -> Call {
    ("grep", json!({"pattern": pattern}))
}

pub fn glob(pattern: &str) -> Call {
    ("glob", json!({"pattern": pattern}))
}

pub fn ls(path: &str) -> Call {
    ("ls", json!({"path": path}))
}

pub fn sh(command: &str) -> Call {
    ("execute", json!({"command": command}))
}

//! `omni program`, through the real binary and real Python.

mod calls;
mod examples;
mod fan_out;
mod outdated;
mod resuming;
mod shell;

use crate::support::*;

const TEAM: &str = "
policy: {ask: [{capability: workspace.files.delete}]}
agents:
  solo: {system_instruction: You work alone.}
  second-opinion: {system_instruction: You doubt.}
";

/// What every script begins with.
const PRELUDE: &str = r#"
import json, os, sys, threading, time
from omni import *

team = program()

def show(*values):
    print(json.dumps(values[0] if len(values) == 1 else values))

def raised(work):
    try:
        work()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

def until(condition):
    while not condition():
        time.sleep(0.01)
"#;

/// The first word of a task says what the model does. Any other task is answered with `did TASK`.
fn obedient(request: &Request, gate: &Gate) -> Reply {
    let task = request.said_by("user").pop().unwrap_or_default();
    let first = request.task();
    let (verb, rest) = first.split_once([' ', '\n']).unwrap_or((&first, ""));
    match verb {
        "fail" => Reply::error(400, "the model refuses"),
        "flaky" if !task.contains("earlier attempt") => Reply::error(400, "a passing fault"),
        "flaky" => Reply::text("recovered"),
        "hold" => Reply::text(format!("did {task}")).after(gate),
        "hang" => Reply::hang(),
        "vote" => Reply::text(format!("ballot {}", request.index)),
        "answer" => Reply::text("").and_raw_call("final_answer", rest),
        "write" => Reply::write(rest, "written").then_echo(request),
        "delete" => Reply::call("delete_file", json!({"path": rest})).then_echo(request),
        _ => Reply::text(format!("did {task}")),
    }
}

struct Stage {
    project: Project,
    server: Server,
    /// Holds the tasks that begin with `hold`.
    gate: Gate,
}

impl Stage {
    fn new() -> Self {
        let (gate, held) = Gate::pair();
        let server = Server::start(move |request| obedient(request, &held));
        Self { project: Project::new(&server, TEAM), server, gate }
    }

    /// With this script in `main.py`.
    fn python(script: &str) -> Self {
        let stage = Self::new();
        stage.write("main.py", script);
        stage
    }

    fn write(&self, name: &str, script: &str) {
        self.project.script(name, script);
        self.project.write(name, format!("{PRELUDE}\n{}", self.project.read(name)));
    }

    fn command(&self) -> Command {
        self.project.command(&["program", "main.py"])
    }

    /// What the script shows, when it succeeds.
    #[track_caller]
    fn shown(&self) -> Vec<Value> {
        self.command().run().exits(0).json_lines()
    }

    fn tasks(&self) -> Vec<String> {
        self.server.requests().iter().map(Request::task).collect()
    }
}

//! Teams and scripts that many tests start from.

use serde_json::Value;

use super::{Output, Reply, Request, Server, Shape, worker};

/// One agent with the file tools.
pub const SOLO: &str = "agents: {solo: {system_instruction: You work alone.}}";

/// A lead that spawns workers, with more of its keys in YAML's flow style.
pub fn planner(keys: &str) -> String {
    format!("agents: {{planner: {{system_instruction: You are the planner., enable_subagents: true, {keys}}}}}\n")
}

/// `w0`, `w1` and so on.
pub fn workers(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|index| worker(&format!("w{index}")))
}

/// What a good worker does: it writes its file, and says so.
pub fn diligent(name: &str, request: &Request) -> Reply {
    match request.step() {
        0 => Reply::write(&format!("{name}.md"), &format!("by {name}")),
        _ => Reply::text(format!("{name} is done")),
    }
}

impl Reply {
    /// In a conversation's first step, this reply. After it, an answer that repeats the results of its calls.
    pub fn then_echo(self, request: &Request) -> Self {
        if request.step() == 0 { self } else { Self::text(request.result()) }
    }
}

impl Server {
    /// The lead spawns these workers and answers with the tool's result. `work` scripts each worker by name.
    pub fn spawning(
        workers: impl IntoIterator<Item = Value>,
        work: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let spawn = Reply::spawn(workers);
        Self::start(move |request| match request.worker() {
            Some(name) => work(&name, request),
            None => spawn.clone().then_echo(request),
        })
    }

    /// The requests of one worker.
    pub fn requests_by(&self, worker: &str) -> Vec<Request> {
        self.requests_of(&format!("Be worker {worker}."))
    }
}

impl Output {
    /// The result of `spawn_subagents`, from the `--json` of a run that [`Server::spawning`] scripted.
    #[track_caller]
    pub fn spawned(&self) -> Value {
        let report = self.json();
        serde_json::from_str(report["response"].text()).unwrap_or_else(|error| panic!("{error} in {report:#}"))
    }
}

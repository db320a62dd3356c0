//! What a person, a log and a pipe are shown while a family runs.

mod display;
mod plain;
mod prompt;

use crate::support::*;

const LEAD: &str = "agents: {lead: {system_instruction: You lead., enable_subagents: true}}";

/// A lead that spawns these workers and then answers with what it was told. Each waits at `gate`, then writes.
fn team_of(workers: impl IntoIterator<Item = impl AsRef<str>>, gate: &Gate) -> Server {
    let workers: Vec<Value> = workers.into_iter().map(|it| worker(it.as_ref())).collect();
    let gate = gate.clone();
    Server::start(move |request| match (request.worker(), request.step()) {
        (None, 0) => Reply::spawn(workers.clone()),
        (None, _) => Reply::text("All done."),
        (Some(name), 0) => Reply::write(&format!("{name}.md"), "notes").after(&gate),
        (Some(_), _) => Reply::text("Written."),
    })
}

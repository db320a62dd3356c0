//! Runs survive anything: a pause, a signal, an outage, a full disk, `kill -9`.

mod approvals;
mod chats;
mod contents;
mod control;
mod crashes;
mod family;
#[cfg(target_os = "linux")]
mod half_done;
mod interruptions;
mod moving;
mod second_chances;
mod store;
mod upgrading;

use rusqlite::Connection;

use crate::support::*;

/// A rule for the top of a team file.
const ASK_TO_DELETE: &str = "policy: {ask: [{capability: workspace.files.delete}]}\n";

fn delete(path: &str) -> Reply {
    Reply::call("delete_file", json!({"path": path}))
}

fn append(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content, "mode": "append"}))
}

/// One agent, which must ask before it deletes `a.txt`.
fn cautious(server: &Server) -> Project {
    let project = Project::new(server, &format!("{ASK_TO_DELETE}{SOLO}"));
    project.write("a.txt", "a");
    project
}

/// Workers that write their files at once, and whose answers then wait at the gate.
fn held_workers(count: usize) -> (Gate, Server, Project) {
    let (gate, held) = Gate::pair();
    let server = Server::spawning(workers(count), move |name, request| match request.step() {
        0 => Reply::calls([append(&format!("{name}.md"), "once")]),
        _ => diligent(name, request).after(&held),
    });
    let project = Project::new(&server, &planner(""));
    (gate, server, project)
}

/// The journal, which must exist. Only tests of the stored format itself look inside.
fn journal(project: &Project) -> Connection {
    Connection::open_with_flags(project.state.join("journal.db"), rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap()
}

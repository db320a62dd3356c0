//! A scripted model server, and a temporary project to run the real binary in.
//!
//! ```ignore
//! let server = Server::start(|request| match request.step() {
//!     0 => Reply::call("read_file", json!({"path": "a.txt"})),
//!     _ => Reply::text(request.result()),
//! });
//! let project = Project::new(&server, "agents: {lead: {system_instruction: You read.}}");
//! project.write("a.txt", "hello");
//! let output = project.omni(&["run", "Read a.txt"]).exits(0);
//! assert!(output.stdout.contains("hello"));
//! ```

mod caseless_disk;
mod command;
mod project;
mod reply;
mod request;
mod server;
mod teams;
mod terminal;

use std::time::{Duration, Instant};

pub use caseless_disk::CaselessDisk;
pub use command::{Command, Output, Running, Signal, is_alive, signal};
pub use project::Project;
pub use reply::{Reply, worker, worker_as};
pub use request::Request;
pub use serde_json::{Value, json};
pub use server::{Gate, Server};
pub use teams::{SOLO, diligent, planner, workers};
pub use terminal::Terminal;

/// How long anything may take before its test fails. Generous, because tests share a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Waits until `condition` holds, and fails the test with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(DEADLINE, || condition().then_some(())).is_some(), "gave up waiting until {what}");
}

fn poll<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
    None
}

/// Fails the test, showing `text`, unless it holds `part`.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "expected {part:?} in:\n{}", text.as_ref());
}

/// Fails the test, showing `text`, if it holds `part`.
#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "did not expect {part:?} in:\n{}", text.as_ref());
}

/// Reads JSON that a test knows the shape of.
pub trait Shape {
    /// The string that this must be.
    fn text(&self) -> &str;
    /// The array that this must be.
    fn items(&self) -> &[Value];
    /// The field `key` of each item of this array.
    fn column(&self, key: &str) -> Vec<Value> {
        self.items().iter().map(|item| item[key].clone()).collect()
    }
}

impl Shape for Value {
    #[track_caller]
    fn text(&self) -> &str {
        self.as_str().unwrap_or_else(|| panic!("not a string: {self}"))
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        self.as_array().unwrap_or_else(|| panic!("not an array: {self}"))
    }
}

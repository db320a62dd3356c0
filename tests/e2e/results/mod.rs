//! Checked results: schemas, `verify`, attempts, worktrees, merge, undo and publish.

mod answers;
mod claims;
mod copies;
mod merging;
mod named;
mod redo;
mod resuming;
mod shared_worktree;
mod spelling;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::*;

/// A lead that may run any command, with or without a sandbox, and start workers in worktrees. Deleting a file asks.
const TEAM: &str = r#"
    agents:
      lead:
        system_instruction: You lead.
        tools: [files, execute]
        enable_subagents: true
        worker_profiles:
          - {name: isolated, description: Builds., worktree: true}
          - {name: checked, description: Builds and is checked., worktree: true, verify: "! grep -rs BROKEN src"}
        governance_config:
          policy:
            allow: [{capability: "process.exec*"}]
            ask: [{capability: workspace.files.delete}]
"#;

/// A repository with the team and these files committed.
fn repository(server: &Server, files: &[(&str, &str)]) -> Project {
    let project = Project::new(server, TEAM);
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.git_init();
    project
}

fn execute(command: &str) -> Reply {
    Reply::call("execute", json!({"command": command}))
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

fn done() -> Reply {
    Reply::text("Done.")
}

/// The reply for this step, and then an answer.
fn in_turn<const N: usize>(request: &Request, replies: [Reply; N]) -> Reply {
    replies.into_iter().nth(request.step()).unwrap_or_else(done)
}

/// A worker whose report stays out of the repository.
fn builder(name: &str, profile: &str) -> Value {
    let mut item = worker_as(name, profile);
    item["output_path"] = format!("/omni/out/{name}.md").into();
    item
}

fn report(name: &str) -> Reply {
    Reply::write(&format!("/omni/out/{name}.md"), "Built.")
}

/// The rows of the lead's `spawn_subagents` result.
fn rows(request: &Request) -> Vec<Value> {
    serde_json::from_str::<Value>(&request.said_by("tool")[0]).unwrap()["results"].items().to_vec()
}

fn merge(row: &Value) -> Reply {
    Reply::call("merge_subagent", json!({"run_id": row["run_id"]}))
}

/// The files that `omni diff` lists.
pub fn changed(project: &Project, run: &str) -> Vec<Value> {
    project.omni(&["diff", run, "--json"]).exits(0).json()["files"].column("path")
}

/// Every file, link and folder outside `.git`, with its mode and contents.
pub fn snapshot(root: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(".git")) {
        let about = path.symlink_metadata().unwrap();
        let link = fs::read_link(&path).map(|target| target.display().to_string());
        let contents = link.or_else(|_| fs::read(&path).map(|bytes| bytes.escape_ascii().to_string()));
        if about.is_dir() {
            found.extend(snapshot(&path));
        }
        found.insert(path, (about.mode(), contents.unwrap_or_default()));
    }
    found
}

/// The index, to the byte, the stash, and where the user's branch is.
fn users_git(project: &Project) -> (Vec<u8>, String, String) {
    let branch = project.git(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]);
    (fs::read(project.path(".git/index")).unwrap(), project.git(&["stash", "list"]), branch)
}

fn worktree_count(project: &Project) -> usize {
    project.git(&["worktree", "list"]).lines().count()
}

//! Upgrading a state folder whose runs were cut short, or are still going.

use super::journal;
use crate::sandbox::without_sandbox;
use crate::support::*;

/// Rewrites the journal as format 1 would have had it. All contents must be small enough to be one piece.
fn as_format_1(project: &Project) {
    let sql = "CREATE TABLE blobs AS SELECT family, digest, bytes FROM uses JOIN pieces USING (digest);
               DROP TABLE uses; DROP TABLE pieces;
               DELETE FROM events WHERE kind LIKE 'comparison_%';
               PRAGMA user_version = 1";
    journal(project).execute_batch(sql).unwrap();
}

#[test]
fn a_folder_is_not_upgraded_under_a_run_of_an_older_omni() {
    let (gate, held) = Gate::pair();
    let server = Server::steps([Reply::text("Done").after(&held)]);
    let project = Project::new(&server, SOLO);
    let mut running = project.command(&["run", "Go"]).spawn();
    gate.wait_for(1);
    as_format_1(&project);
    project.omni(&["runs"]).exits(2).says("an older omni is running");
    running.kill();
    gate.open();
    project.omni(&["runs"]).exits(0);
}

#[test]
fn what_a_command_had_done_when_format_1_was_killed_is_the_runs_work() {
    let command = Reply::call("execute", json!({"command": "echo command >> a; touch ~/written; exec sleep 20"}));
    let server = Server::steps([Reply::write("a", "tool\n"), command, Reply::text("Done")]);
    let team = "agents: {lead: {system_instruction: Go., tools: [files, execute], \
                governance_config: {policy: {allow: [{capability: process.exec.host}]}}}}";
    for worktree in [None, Some("--worktree=w")] {
        let project = Project::new(&server, team);
        project.git_init();
        let mut running = without_sandbox(&project, project.command(&["run", "Go"]).args(worktree)).spawn();
        wait_until("the command has written", || project.home.join("written").exists());
        running.kill();
        as_format_1(&project);

        project.omni(&["resume", "last"]).exits(0);
        if worktree.is_some() {
            project.omni(&["merge", "last"]).exits(0);
        }
        assert_eq!(project.read("a"), "tool\ncommand\n");
    }
}

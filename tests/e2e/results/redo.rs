//! `omni redo`: an undo destroys nothing.

use super::*;

#[test]
fn undo_and_redo_can_take_turns_and_a_redo_spares_later_edits() {
    let server = Server::steps([edit("a.txt", "old", "new"), Reply::write("deep/b.txt", "b"), done()]);
    let project = repository(&server, &[("a.txt", "old")]);
    let before = snapshot(&project.workspace);
    project.run("Go.").exits(0);
    let after = snapshot(&project.workspace);
    project.omni(&["redo", "last"]).exits(0).says("no undo to take back");
    for _ in 0..2 {
        project.omni(&["undo", "last"]).exits(0).says("omni redo");
        assert_eq!(snapshot(&project.workspace), before);
        project.omni(&["redo", "last"]).exits(0);
        assert_eq!(snapshot(&project.workspace), after);
        assert_eq!(changed(&project, "last"), ["a.txt", "deep/b.txt"]);
    }

    project.omni(&["undo", "last"]).exits(0);
    project.write("a.txt", "mine");
    let redone = project.omni(&["redo", "last", "--json"]).exits(1).says("changed since the undo").json();
    assert_eq!(redone["refused"], json!(["a.txt"]));
    assert_eq!([project.read("a.txt"), project.read("deep/b.txt")], ["mine", "b"]);
}

#[test]
fn a_save_that_was_taken_for_a_declared_tools_work_comes_back() {
    let server = Server::steps([Reply::call("wait", json!({})), done()]);
    let tool = "tools: {wait: {description: Waits., command: [sh, -c, 'touch ../began; until [ -e saved ]; do sleep 0.02; done']}}";
    let project =
        Project::new(&server, &format!("{tool}\nagents: {{lead: {{system_instruction: Go., tools: [wait]}}}}"));
    project.git_init();
    let mut running = project.command(&["run", "Go."]).spawn();
    wait_until("the tool runs", || project.exists("../began"));
    project.write("draft", "the only copy");
    fs::rename(project.path("draft"), project.path("saved")).unwrap();
    running.wait().exits(0);

    project.omni(&["undo", "last"]).exits(0);
    assert!(!project.exists("saved"));
    project.omni(&["redo", "last"]).exits(0);
    assert_eq!(project.read("saved"), "the only copy");
}

#[test]
fn discarded_work_can_be_merged_after_a_redo() {
    let server = Server::steps([edit("a.txt", "old", "new"), done()]);
    for worktree in [&["--worktree", "w"][..], &[]] {
        let project = Project::new(&server, "agents: {lead: {system_instruction: Go., worktree: true}}");
        project.write("a.txt", "old");
        project.git_init();
        project.command(&["run", "Go."]).args(worktree).run().exits(0);
        project.omni(&["undo", "last"]).exits(0);
        project.omni(&["merge", "last"]).exits(0).says("nothing to merge");

        project.omni(&["redo", "last"]).exits(0).says("omni merge");
        assert_eq!(project.status("last")["unmerged"].items().len(), 1);
        assert!(worktree.is_empty() || project.git(&["show", "w:a.txt"]) == "new");
        project.omni(&["merge", "last"]).exits(0);
        assert_eq!(project.read("a.txt"), "new");
    }
}

//! A worktree in which a person, a hook or a server works too.

use super::*;

#[test]
fn a_persons_edits_in_a_paused_worktree_are_in_no_diff_commit_or_merge_and_are_never_lost() {
    let ask = Reply::call("delete_file", json!({"path": "junk"}));
    let steps = [edit("both", "1", "agent"), Reply::write("new", "agent"), ask, edit("both", "5", "agent"), done()];
    let server = Server::steps(steps);
    let project = repository(&server, &[("both", "1\n2\n3\n4\n5\n"), ("mine", "old"), ("junk", "")]);
    project.omni(&["run", "--worktree", "w", "Go."]).exits(3);
    project.write("../work-w/both", "agent\n2\nperson\n4\n5\n");
    ["../work-w/mine", "../work-w/notes"].iter().for_each(|path| project.write(path, "person"));
    project.omni(&["approve", "last", "--resume"]).exits(0).says("your own").says("both, mine, notes");

    assert_eq!(changed(&project, "last"), ["both", "junk", "new"]);
    assert_lacks(project.omni(&["diff", "last"]).stdout, "person");
    assert_eq!(project.git(&["diff", "--name-only", "main", "w"]), "junk\nnew");
    project.omni(&["merge", "last"]).exits(0);
    assert_eq!([project.read("both"), project.read("mine")], ["agent\n2\n3\n4\nagent\n", "old"]);
    project.omni(&["undo", "last"]).exits(0);
    ["both", "mine", "notes"].iter().for_each(|path| assert_has(project.read(format!("../work-w/{path}")), "person"));
}

#[test]
fn what_a_hook_changes_in_a_worktree_is_the_runs_work() {
    let server = Server::steps([Reply::write("a.txt", "loud"), done()]);
    let hook = "hooks: {after_tool: [sh, -c, 'tr a-z A-Z < a.txt > t; mv t a.txt']}";
    let project = Project::new(&server, &format!("{hook}\n{SOLO}"));
    project.git_init();
    project.omni(&["run", "--worktree", "w", "Go."]).exits(0);
    assert_eq!(project.git(&["show", "w:a.txt"]), "LOUD");
}

#[test]
fn a_merge_leaves_a_read_only_file_alone() {
    let server = Server::steps([edit("a.txt", "old", "new"), done()]);
    let project = repository(&server, &[("a.txt", "old")]);
    project.program("chmod").args(["444", "a.txt"]).run().exits(0);
    project.omni(&["run", "--worktree", "w", "Go."]).exits(0);
    project.omni(&["merge", "last"]).exits(1).says("a.txt is read-only");
    assert_eq!(project.read("a.txt"), "old");
}

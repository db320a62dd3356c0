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
    project
        .omni(&["approve", "last", "--resume"])
        .exits(0)
        .says("both (your own edit), mine (your own edit), notes (your own edit)");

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

#[test]
fn an_edit_that_cannot_be_parted_from_the_runs_is_named() {
    let ask = Reply::call("delete_file", json!({"path": "junk"}));
    let server = Server::steps([edit("both", "1", "agent"), ask, edit("both", "3", "agent"), done()]);
    let project = repository(&server, &[("both", "1\n2\n3\n"), ("junk", "")]);
    project.omni(&["run", "--worktree", "w", "Go."]).exits(3);
    project.write("../work-w/both", "agent\nperson\n3\n");
    project.omni(&["approve", "last", "--resume"]).exits(0).says("its diff and merge have them too: both");
}

#[test]
fn a_private_worktree_stays_while_an_included_file_in_it_is_new_or_changed() {
    let server = Server::steps([Reply::call("delete_file", json!({"path": "junk"})), done()]);
    let team = "worktree_include: ['*.local', node_modules]\npolicy: {ask: [{capability: workspace.files.delete}]}\n\
                agents: {lead: {system_instruction: Go., worktree: true}}";
    let cases = [("settings.local", "merge", true), ("new.local", "cancel", true), ("node_modules/a", "merge", false)];
    for (edited, ending, stays) in cases {
        let project = Project::new(&server, team);
        project.write(".gitignore", "*.local\nnode_modules\n");
        ["junk", "settings.local", "node_modules/a"].iter().for_each(|path| project.write(path, "old"));
        project.git_init();
        project.run("Go.").exits(3);
        let listed = project.git(&["worktree", "list", "--porcelain"]);
        let worktree = Path::new(listed.lines().filter_map(|line| line.strip_prefix("worktree ")).next_back().unwrap());
        project.write(worktree.join(edited), "person");
        // The worktree's copy is then out of date, which is nobody's work.
        project.write("settings.local", "newer");

        if ending == "merge" {
            project.omni(&["approve", "last", "--resume"]).exits(0);
        }
        let said = project.omni(&[ending, "last"]).exits(0).stderr;
        assert_eq!(said.contains(&format!("it still holds {edited}\n")), stays, "{said}");
        project.omni(&["prune", "--older-than", "0"]).exits(0);
        assert_eq!(worktree.join(edited).exists(), stays);
    }
}

#[test]
fn undoing_a_merge_that_found_its_changes_in_place_says_so() {
    let server = Server::steps([Reply::write("new", "same"), done()]);
    let project = repository(&server, &[]);
    project.omni(&["run", "--worktree", "w", "Go."]).exits(0);
    project.write("new", "same");
    project.omni(&["merge", "last"]).exits(0);
    project.omni(&["undo", "last"]).exits(2).says("its changes were there already");
}

//! `omni undo -C`, in a folder other than the run's workspace.

use super::*;

#[test]
fn an_undo_in_a_copy_and_one_in_the_original_leave_each_other_alone() {
    let server = Server::steps([edit("a.txt", "old", "new"), done()]);
    let project = repository(&server, &[("a.txt", "old")]);
    let id = project.run("Go.").exits(0).run_id();
    project.program("cp").args(["-a", ".", "../copy"]).run().exits(0);
    let texts = || [project.read("a.txt"), project.read("../copy/a.txt")];

    project.omni(&["undo", &id, "-C", "../copy"]).exits(0);
    assert_eq!(texts(), ["new", "old"]);
    assert_eq!(project.status(&id)["files_changed"], 1);
    project.omni(&["redo", &id]).exits(0).says("no undo to take back");
    project.omni(&["undo", &id]).exits(0);
    assert_eq!(texts(), ["old", "old"]);
    project.omni(&["redo", &id, "-C", "../copy"]).exits(0);
    assert_eq!(texts(), ["old", "new"]);
    project.omni(&["redo", &id]).exits(0);
    assert_eq!(texts(), ["new", "new"]);
}

#[test]
fn a_folder_inside_the_workspace_is_refused() {
    let server = Server::steps([edit("a.txt", "old", "new"), done()]);
    for has_git in [true, false] {
        let project = Project::new(&server, TEAM);
        project.write("a.txt", "old");
        project.write("sub/a.txt", "new");
        has_git.then(|| project.git_init());
        let id = project.run("Go.").exits(0).run_id();
        project.omni(&["undo", &id, "-C", "sub"]).exits(2).says("another folder of that project");
        assert_eq!(project.read("sub/a.txt"), "new");
    }
}

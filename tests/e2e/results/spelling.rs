//! Undo, merge and resuming on a disk where two spellings of a name are one file.

use super::*;

fn rename(old: &str, new: &str) -> Reply {
    Reply::call("move_file", json!({"old_path": old, "new_path": new}))
}

/// Changes `notes.txt` into `Notes.txt`, and edits it.
fn respell_and_edit() -> [Reply; 3] {
    [rename("notes.txt", "aside"), rename("aside", "Notes.txt"), edit("Notes.txt", "old", "new")]
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn undoing_a_change_of_case_loses_nothing() {
    let by_command = |line| vec![execute(line)];
    for calls in [
        respell_and_edit()[..2].to_vec(),
        respell_and_edit().to_vec(),
        by_command("mv notes.txt aside; mv aside Notes.txt; mv drafts aside; mv aside Drafts"),
        by_command("rm notes.txt tracked.txt; echo new > NOTES.txt; echo new > TRACKED.txt"),
        vec![execute("rm notes.txt"), execute("echo new > NOTES.txt")],
        vec![execute("mv drafts aside; mv aside Drafts; echo new > Drafts/a"), edit("drafts/a", "new", "newer")],
    ] {
        let server = Server::steps(calls.into_iter().chain([done()]));
        let project = Project::new(&server, TEAM);
        let _disk = CaselessDisk::under(&project);
        project.write("tracked.txt", "old");
        project.git_init();
        ["notes.txt", "drafts/a"].iter().for_each(|name| project.write(name, "old"));
        project.run("Go.").exits(0);
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(["notes.txt", "tracked.txt", "drafts/a"].map(|name| project.read(name)), ["old"; 3]);
        project.omni(&["undo", "last"]).exits(0).says("no changes to undo");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_run_that_changed_the_case_of_a_name_resumes() {
    let delete = Reply::call("delete_file", json!({"path": "asks.txt"}));
    let server = Server::steps(respell_and_edit().into_iter().chain([delete, done()]));
    let project = Project::new(&server, TEAM);
    let _disk = CaselessDisk::under(&project);
    ["notes.txt", "asks.txt"].iter().for_each(|name| project.write(name, "old"));
    project.run("Go.").exits(3);
    project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(project.read("notes.txt"), "new");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn work_on_a_file_whose_case_changed_is_merged() {
    let by_command = vec![execute("rm notes.txt; echo new > Notes.txt")];
    for calls in [respell_and_edit().to_vec(), by_command] {
        let server = Server::steps(calls.into_iter().chain([done()]));
        let project = Project::new(&server, TEAM);
        let _disk = CaselessDisk::under(&project);
        project.write("notes.txt", "old\n");
        project.git_init();
        project.omni(&["run", "--worktree", "fix", "Go."]).exits(0);
        assert_eq!(project.git(&["grep", "-h", "-e", "old", "-e", "new", "fix", "--", "*.txt"]), "new");
        project.omni(&["merge", "last"]).exits(0);
        assert_eq!(project.read("notes.txt"), "new\n");
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(project.read("notes.txt"), "old\n");
    }
}

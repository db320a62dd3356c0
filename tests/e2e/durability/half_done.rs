//! A merge, an undo or a write that was killed half-way.

use std::fs::{self, File};
use std::os::fd::AsRawFd;

use super::{ASK_TO_DELETE, delete};
use crate::files::caller::edit;
use crate::results::snapshot;
use crate::support::*;

/// Has the kernel kill omni the moment that it makes or writes anything in `folder`.
fn kill_at_first_write(project: &Project, folder: &str, args: &[&str]) {
    const F_SETSIG: libc::c_int = 10;
    const DN_MODIFY_OR_CREATE: libc::c_int = 2 | 4;
    let mut omni =
        project.program("sh").args(["-c", "read go; exec omni \"$@\"", "sh"]).args(args).open_stdin().spawn();
    let watched = File::open(project.path(folder)).unwrap();
    let owner = omni.pid() as libc::c_int;
    for (command, value) in [(libc::F_SETOWN, owner), (F_SETSIG, libc::SIGKILL), (libc::F_NOTIFY, DN_MODIFY_OR_CREATE)]
    {
        // SAFETY: the descriptor is open, and these commands take a plain number.
        assert_eq!(unsafe { libc::fcntl(watched.as_raw_fd(), command, value) }, 0);
    }
    drop(omni.stdin());
    omni.wait().exits(-9);
}

/// A run that edits a file in each of three folders, once it may delete `junk`.
fn three_edits() -> (Server, Project) {
    let edits = ["x/f", "y/f", "z/f"].map(|path| edit(path, "old", "new"));
    let server = Server::steps([delete("junk"), Reply::calls(edits), Reply::text("Done")]);
    let project = Project::new(&server, &format!("{ASK_TO_DELETE}{SOLO}"));
    ["x/f", "y/f", "z/f", "junk"].iter().for_each(|path| project.write(path, "old"));
    project.git_init();
    (server, project)
}

#[test]
fn a_killed_merge_is_finished_by_another_or_taken_back_whole() {
    for is_finished in [true, false] {
        let (_server, project) = three_edits();
        let before = snapshot(&project.workspace);
        project.omni(&["run", "--worktree", "w", "--approvals", "approve", "Go"]).exits(0);
        kill_at_first_write(&project, "y", &["merge", "last"]);
        assert_eq!([project.read("x/f"), project.read("z/f")], ["new", "old"]);
        if is_finished {
            project.omni(&["merge", "last"]).exits(0);
            assert_eq!(project.git(&["status", "--porcelain"]), " D junk\n M x/f\n M y/f\n M z/f");
        }
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(snapshot(&project.workspace), before);
    }
}

#[test]
fn a_killed_undo_is_finished_by_another_or_redone_whole() {
    for next in ["undo", "redo"] {
        let (_server, project) = three_edits();
        let before = snapshot(&project.workspace);
        project.omni(&["run", "--approvals", "approve", "Go"]).exits(0);
        let after = snapshot(&project.workspace);
        kill_at_first_write(&project, "y", &["undo", "last"]);
        project.omni(&[next, "last"]).exits(0);
        assert_eq!(snapshot(&project.workspace), if next == "undo" { before } else { after });
    }
}

#[test]
fn a_draft_that_a_kill_leaves_in_a_worktree_is_cleared_away() {
    let (_server, project) = three_edits();
    project.omni(&["run", "--worktree", "w", "Go"]).exits(3);
    kill_at_first_write(&project, "../work-w/y", &["approve", "last", "--resume"]);
    assert_eq!(fs::read_dir(project.path("../work-w/y")).unwrap().count(), 2);
    project.omni(&["resume", "last"]).exits(0);
    assert_eq!(fs::read_dir(project.path("../work-w/y")).unwrap().count(), 1);
    assert_eq!(project.git(&["diff", "--name-only", "main", "w"]), "junk\nx/f\ny/f\nz/f");
}

#[test]
fn a_write_in_place_that_was_killed_is_finished() {
    let (_server, project) = three_edits();
    fs::hard_link(project.path("y/f"), project.path("../twin")).unwrap();
    project.run("Go").exits(3);
    kill_at_first_write(&project, "y", &["approve", "last", "--resume"]);
    project.write("y/f", "neld");
    project.omni(&["resume", "last"]).exits(0);
    assert_eq!([project.read("y/f"), project.read("../twin")], ["new"; 2]);
    assert_eq!(fs::read_dir(project.path("y")).unwrap().count(), 1);
}

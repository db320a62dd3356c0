//! Modes, owners, hard links and extended attributes, through a run and its undo.

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::recording::assert_reversible;
use super::*;
use crate::files::caller::*;
use crate::results::snapshot;

#[test]
#[ignore = "needs bwrap"]
fn an_owner_who_is_not_root_can_undo_and_redo_past_their_own_modes() {
    let caller = Caller::with(COMMANDS);
    ["read-only/a", "shut/deep/b", "unreadable"].iter().for_each(|path| caller.write(path, "old"));
    shell(&caller, "chmod 555 read-only");
    let before = snapshot(&caller.workspace);
    let script = "echo > read-only/a; echo > shut/deep/b; echo > unreadable; chmod 000 shut/deep shut unreadable";
    unprivileged(&caller, caller.prepare([sh(script)])).run().exits(0);
    let omni = |command| unprivileged(&caller, caller.command(&[command, "last"])).run().exits(0);
    omni("undo");
    assert_eq!(snapshot(&caller.workspace), before);
    omni("redo");
    assert_eq!(shell(&caller, "stat -c %a read-only shut unreadable; cat read-only/a"), "555\n0\n0\n\n");
    omni("undo");
    assert_eq!(snapshot(&caller.workspace), before);
    shell(&caller, "chmod 755 read-only");
}

#[test]
#[ignore = "needs bwrap"]
fn a_file_that_cannot_be_written_stops_no_other() {
    let caller = Caller::with(COMMANDS);
    ["at-top", "sub/a"].iter().for_each(|path| caller.write(path, "old"));
    unprivileged(&caller, caller.prepare([sh("echo new | tee at-top sub/a")])).run().exits(0);
    let undo = || unprivileged(&caller, caller.command(&["undo", "last"])).run();
    shell(&caller, "chmod 555 .");
    undo().exits(1).says("could not be put back: at-top (Permission denied");
    assert_eq!([caller.read("at-top"), caller.read("sub/a")], ["new\n", "old"]);
    shell(&caller, "chmod 755 .");
    undo().exits(0);
    assert_eq!(caller.read("at-top"), "old");
}

#[test]
fn an_undo_opens_up_nothing_that_a_person_keeps_private() {
    let caller = Caller::with("");
    ["a", "private/deep/b"].iter().for_each(|path| caller.write(path, "old"));
    shell(&caller, "chmod 755 .; chmod 644 a; chmod 700 private");
    caller.make([edit("a", "old", "new"), delete("private/deep/b")]);
    shell(&caller, "chmod 600 a");
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(shell(&caller, "stat -c %a a private; cat a private/deep/b"), "600\n700\noldold");
}

#[test]
#[ignore = "needs bwrap"]
fn a_mode_that_is_set_through_an_access_list_is_undone() {
    let caller = Caller::with(COMMANDS);
    shell(&caller, "mkdir -m 755 from; mkdir -m 700 to; echo > from/a");
    assert_reversible(&caller, caller.prepare([sh("cp -a from/. to/")]), "cp -a");
}

#[test]
#[ignore = "needs bwrap"]
fn a_move_and_its_undo_keep_hard_links() {
    let caller = Caller::with(COMMANDS);
    shell(&caller, "echo a > a; echo b > b; ln a a-twin; ln b b-twin");
    caller.make([rename("a", "new/a"), sh("mv b c")]);
    shell(&caller, "test new/a -ef a-twin");
    caller.omni(&["undo", "last"]).exits(0);
    shell(&caller, "test a -ef a-twin; test b -ef b-twin; test ! -e c; test ! -e new");
}

#[test]
fn a_moved_or_restored_file_keeps_its_owner() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can work among another user's files");
    }
    let caller = Caller::with("");
    shell(&caller, "echo a > a; echo b > b; chown 65534:65534 a b");
    caller.make([delete("a"), rename("b", "c")]);
    assert_eq!(shell(&caller, "stat -c %u:%g c"), "65534:65534\n");
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(shell(&caller, "stat -c %u:%g a b"), "65534:65534\n".repeat(2));
}

#[test]
fn an_edit_keeps_extended_attributes() {
    let caller = Caller::with("");
    caller.write("a", "old");
    if setxattr(caller.path("a"), "user.label", b"red", XattrFlags::empty()).is_err() {
        return eprintln!("skipped: this disk has no extended attributes");
    }
    caller.make([edit("a", "old", "new")]);
    let mut value = [0; 3];
    getxattr(caller.path("a"), "user.label", &mut value).unwrap();
    assert_eq!(&value, b"red");
}

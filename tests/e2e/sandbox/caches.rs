//! Caches are left out of the record, and nobody's files are left out with them.

use super::recording::assert_reversible;
use super::*;
use crate::files::caller::*;
use crate::results::changed;

#[test]
#[ignore = "needs bwrap"]
fn a_tag_that_a_command_puts_among_a_persons_files_hides_none_of_them() {
    let caller = Caller::with(COMMANDS);
    ["out/results", "out/edited", "api/app.py", "api/lib/own.py"].iter().for_each(|path| caller.write(path, "mine"));
    let tag = "touch out/CACHEDIR.TAG api/pyvenv.cfg; echo > out/built; echo > api/lib/installed.py";
    let harm = "rm out/results; sed -i s/mine/1/ out/edited; sleep 0.2; echo > api/app.py; echo > api/lib/own.py";
    caller.make([sh(tag), sh(harm), sh("echo again > out/edited")]);
    assert_eq!(
        changed(&caller, "last"),
        ["api/app.py", "api/lib/own.py", "out/CACHEDIR.TAG", "out/edited", "out/results"]
    );
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(
        ["out/results", "out/edited", "api/app.py", "api/lib/own.py"].map(|path| caller.read(path)),
        ["mine"; 4]
    );
    assert!(!caller.exists("out/CACHEDIR.TAG"));
}

#[test]
#[ignore = "needs bwrap"]
fn a_project_that_shares_its_folder_with_a_virtual_environment_is_recorded() {
    let caller = Caller::with(COMMANDS);
    ["api/pyvenv.cfg", "api/CACHEDIR.TAG", "api/lib/x.py", "api/app.py"].iter().for_each(|it| caller.write(it, "old"));
    caller.make([sh("echo > api/lib/x.py; echo > api/app.py; mv api server")]);
    assert_eq!(changed(&caller, "last"), ["api/app.py", "server/app.py"]);
}

#[test]
#[ignore = "needs bwrap"]
fn what_an_inner_repository_tracks_is_no_cache() {
    let caller = Caller::with(COMMANDS);
    caller.git_init();
    caller.write("inner/node_modules/a", "tracked");
    shell(&caller, "git init -q inner; git -C inner add .");
    caller.make([sh("rm inner/node_modules/a")]);
    assert!(!caller.exists("inner/node_modules/a"));
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(caller.read("inner/node_modules/a"), "tracked");
}

#[test]
#[ignore = "needs bwrap"]
fn a_write_through_a_hard_link_in_a_cache_and_a_move_into_or_out_of_one_are_undone() {
    for script in [
        "echo patched > node_modules/linked.js",
        "mv node_modules aside",
        "mv node_modules/p p",
        "mv source.js node_modules",
    ] {
        let caller = Caller::with(COMMANDS);
        ["source.js", "node_modules/p/a.js"].iter().for_each(|path| caller.write(path, "old"));
        shell(&caller, "ln source.js node_modules/linked.js");
        assert_reversible(&caller, caller.prepare([sh(script)]), script);
    }
}

#[test]
#[ignore = "needs bwrap"]
fn a_cache_that_has_moved_is_named_by_the_undo() {
    let caller = Caller::with(COMMANDS);
    ["web/a", "web/node_modules/b", "target/CACHEDIR.TAG"].iter().for_each(|path| caller.write(path, "old"));
    caller.make([sh("mv web app; mv target aside")]);
    caller.omni(&["undo", "last"]).exits(0).says("left in place").says("app/node_modules, aside/CACHEDIR.TAG");
    assert_eq!([caller.read("web/a"), caller.read("app/node_modules/b")], ["old"; 2]);
}

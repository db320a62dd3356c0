//! What a sandboxed command changes is recorded exactly, in any folder.

use std::fs;
use std::time::Duration;

use super::*;
use crate::files::caller::*;
use crate::results::{changed, snapshot};

/// Runs the commands, then checks that an undo gives the workspace as it was, and a redo as they left it.
#[track_caller]
pub fn assert_reversible(caller: &Caller, omni: Command, script: &str) {
    let before = snapshot(&caller.workspace);
    omni.run().exits(0);
    let after = snapshot(&caller.workspace);
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&caller.workspace), before, "undoing {script}");
    caller.omni(&["redo", "last"]).exits(0);
    assert_eq!(snapshot(&caller.workspace), after, "redoing {script}");
}

#[test]
#[ignore = "needs bwrap"]
fn every_way_to_change_a_file_is_undone_and_redone_outside_git() {
    let python = "import ctypes, mmap, os
os.truncate('truncated', 1)
os.fchmod(os.open('fchmod', os.O_RDONLY), 0o700)
mmap.mmap(os.open('mapped', os.O_RDWR), 0)[:1] = b'X'
os.unlink('relative', dir_fd=os.open('folder', os.O_RDONLY))
os.link(f'/proc/self/fd/{os.open(\".\", os.O_TMPFILE | os.O_WRONLY)}', 'named late', src_dir_fd=0)
assert ctypes.CDLL(None).renameat2(-100, b'swap/a', -100, b'swap/b', 2) == 0";
    let script = format!(
        "set -e; python3 -c \"$(cat <<'END'\n{python}\nEND\n)\"; sed -i s/t/T/ edited; echo x >> link; echo x > /workspace/alias
         exec 3< reopened; echo x > /dev/fd/3; ln -s $PWD/from-tmp /tmp/link; echo x > /tmp/link; mv photos pictures
         rm -r private; mkdir -p made/empty; chmod 750 folder; echo x >> twin; ln -f other replaced; (cd folder; rm ../gone)"
    );
    let caller = Caller::with(COMMANDS);
    let names = "truncated fchmod mapped folder/relative folder/stays swap/a/1 swap/b/2 edited target alias reopened from-tmp \
                 photos/deep/cat private/file linked other replaced gone";
    names.split_whitespace().for_each(|name| caller.write(name, format!("text of {name}")));
    caller.link("link", "target");
    caller.program("sh").args(["-c", "mkdir private/empty; chmod 700 private; ln linked twin"]).run().exits(0);

    assert_reversible(&caller, caller.prepare([sh(&script)]), &script);
    assert_eq!(caller.results(), ["[exit code 0]"]);
    assert!(changed(&caller, "last").contains(&json!("linked")));
}

#[test]
#[ignore = "needs bwrap"]
fn any_sequence_of_commands_is_undone_and_redone() {
    let mut random = fastrand::Rng::with_seed(std::env::var("OMNI_SEED").map_or(14, |seed| seed.parse().unwrap()));
    let paths = ["a", "b", "d", "d/a", "d/e", "d/e/f", "g", "g/h"];
    let verbs = [
        "echo $RANDOM > 1",
        "echo more >> 1",
        "rm -rf 1",
        "mkdir -p 1",
        "mv -T 1 2",
        "cp -rT 1 2",
        "chmod 700 1",
        "ln -sfT /nowhere 1",
        "rmdir 1",
    ];
    for _ in 0..12 {
        let caller = Caller::with(COMMANDS);
        ["a", "d/a", "d/e/f"].iter().for_each(|path| caller.write(path, path));
        let mut line = || {
            let verb = random.choice(verbs).unwrap();
            verb.replace('1', random.choice(paths).unwrap()).replace('2', random.choice(paths).unwrap())
        };
        let commands = [(); 3].map(|()| [(); 8].map(|()| line()).join("; "));
        assert_reversible(&caller, caller.prepare(commands.iter().map(|it| sh(it))), &commands.join("\n"));
    }
}

#[test]
#[ignore = "needs bwrap"]
fn a_user_who_is_not_root_can_undo_folders_that_were_made_read_only() {
    let caller = Caller::with(COMMANDS);
    caller.write("old/a", "a");
    let before = snapshot(&caller.workspace);
    let script = "mkdir new /tmp/shut; echo > new/b; echo > /tmp/shut/c; rm old/a; chmod 555 new old /tmp/shut";
    unprivileged(&caller, caller.prepare([sh(script)])).run().exits(0);
    assert_eq!(caller.results(), ["[exit code 0]"]);
    unprivileged(&caller, caller.command(&["undo", "last"])).run().exits(0);
    assert_eq!(snapshot(&caller.workspace), before);
    unprivileged(&caller, caller.command(&["prune", "--older-than", "0"])).run().exits(0);
}

#[test]
#[ignore = "needs bwrap"]
fn ignored_files_are_recorded_and_only_untracked_caches_are_not() {
    let caller = Caller::with(COMMANDS);
    caller.write("vendor/node_modules/kept.js", "tracked");
    caller.git_init();
    caller.write(".git/info/exclude", "*.db");
    for name in [
        "local.db",
        "node_modules/x/a.js",
        "src/__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "env/lib/z",
        "out/CACHEDIR.TAG",
        "out/z",
    ] {
        caller.write(name, "old");
    }
    let script = "rm -r local.db node_modules src/__pycache__ vendor/node_modules; rm env/pyvenv.cfg out/CACHEDIR.TAG env/lib/z out/z
                  mkdir draft; touch draft/CACHEDIR.TAG; mv draft target; echo > target/big";
    caller.make([sh(script)]);
    assert_eq!(changed(&caller, "last"), ["local.db", "vendor/node_modules/kept.js"]);
}

#[test]
#[ignore = "needs bwrap"]
fn what_a_person_saves_during_a_command_is_theirs_even_in_a_file_that_it_changed() {
    let caller = Caller::with(COMMANDS);
    ["both", "mine"].iter().for_each(|path| caller.write(path, "start"));
    let mut running =
        caller.prepare([sh("echo agent > both; touch made; until [ -e saved ]; do sleep 0.02; done")]).spawn();
    wait_until("the changes are recorded", || caller.exists("made") && changed(&caller, "last").len() == 2);
    ["both", "mine", "saved"].iter().for_each(|path| caller.write(path, "person"));
    running.wait().exits(0);

    assert_lacks(caller.omni(&["diff", "last"]).stdout, "person");
    caller.omni(&["undo", "last"]).exits(1).says("left alone: both");
    assert_eq!(["both", "mine", "saved"].map(|path| caller.read(path)), ["person"; 3]);
    assert!(!caller.exists("made"));
}

#[test]
#[ignore = "needs bwrap"]
fn parallel_commands_are_credited_with_their_own_changes_and_their_steps_in_one_file_join_up() {
    let server = Server::spawning(workers(4), |name, request| match request.step() {
        0 => Reply::calls([sh(&format!(
            "exec 3>> log; echo {name} >&3; touch {name}.md; until [ $(ls *.md | wc -l) = 4 ]; do sleep 0.02; done; echo end >&3"
        ))]),
        _ => Reply::text("Done"),
    });
    let project = Project::new(&server, &planner(COMMANDS));
    project.write("log", "start\n");
    let before = snapshot(&project.workspace);
    for row in project.run("Go").exits(0).spawned()["results"].items() {
        let mut files = changed(&project, row["run_id"].text());
        files.retain(|file| file != "log");
        assert_eq!(files, [row["output_path"].clone()]);
    }
    assert_eq!(project.read("log").lines().count(), 9);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&project.workspace), before);
}

#[test]
#[ignore = "needs bwrap"]
fn after_a_kill_or_a_second_ctrl_c_an_undo_needs_no_resume() {
    for (signals, worktree) in [(&[Signal::KILL][..], false), (&[Signal::INT; 2], false), (&[Signal::KILL], true)] {
        let caller = Caller::with(COMMANDS);
        ["gone", "open"].iter().for_each(|path| caller.write(path, "start"));
        caller.git_init();
        let omni = caller.prepare([sh("rm gone; echo new > new; exec > open; echo half; sleep 300")]);
        let mut running = omni.args(worktree.then_some("--worktree=w")).spawn();
        let folder = if worktree { caller.root.join("work-w") } else { caller.workspace.clone() };
        wait_until("the command has written", || fs::read(folder.join("open")).is_ok_and(|text| text == b"half\n"));
        for signal in signals {
            running.signal(*signal);
            std::thread::sleep(Duration::from_millis(100));
        }
        running.wait();
        wait_until("nothing drives the run", || caller.status("last")["status"] != "working");

        assert_eq!(changed(&caller, "last"), ["gone", "new", "open"]);
        caller.omni(&["undo", "last"]).exits(0);
        assert_eq!(caller.git(&["-C", folder.to_str().unwrap(), "status", "--porcelain"]), "");
    }
}

#[test]
#[ignore = "needs bwrap"]
fn a_change_that_cannot_be_recorded_fails_before_it_happens() {
    let caller = Caller::with(COMMANDS);
    fs::File::create(caller.path("huge")).unwrap().set_len(300 << 20).unwrap();
    caller.expect([
        (sh("rm huge"), "cannot read huge: the file is over 256 MiB"),
        (sh("echo > huge"), "Operation not permitted"),
        (sh("touch $'\\xff'"), "not UTF-8"),
        (
            sh("python3 -c 'import ctypes; ctypes.CDLL(None).mount(b\"data\", b\"/tmp\", None, 4096, None)'"),
            "A mount would hide",
        ),
        (sh("truncate -s 300M own"), "A change is not recorded"),
        (sh("rm own"), "[exit code 0]"),
    ]);
    assert_eq!(caller.path("huge").metadata().unwrap().len(), 300 << 20);
    assert_eq!(fs::read_dir(&caller.workspace).unwrap().count(), 2);
    caller.omni(&["undo", "last"]).exits(0).says("no changes");
}

#[test]
#[ignore = "needs bwrap"]
fn changes_in_a_folder_that_the_team_file_opens_are_undone_too() {
    let caller = Caller::with(&format!("{COMMANDS}, sandbox: {{writable: [../archive]}}"));
    caller.write("../archive/a", "a");
    let before = snapshot(&caller.root.join("archive"));
    caller.make([sh("mv ../archive/a ../archive/b")]);
    caller.omni(&["diff", "last"]).exits(0).says("outside the workspace").says("archive/b");
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&caller.root.join("archive")), before);
}

#[test]
#[ignore = "needs bwrap"]
fn build_output_in_a_worktree_is_not_merged_and_does_not_hold_up_a_resume() {
    let caller = Caller::with(&format!(
        "{COMMANDS}, governance_config: {{policy: {{ask: [{{capability: workspace.files.delete}}]}}}}"
    ));
    caller.write(".gitignore", "*.o");
    caller.write("junk", "");
    caller.git_init();
    caller.prepare([sh("echo > a.c; echo > a.o")]).args(["--worktree", "w"]).run().exits(0);
    caller.omni(&["merge", "last"]).exits(0);
    assert!(caller.exists("a.c") && !caller.exists("a.o"));

    caller.prepare([sh("echo agent > a.o"), delete("junk")]).run().exits(3);
    caller.write("a.o", "built again");
    caller.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(caller.read("a.o"), "built again");
}

#[test]
#[ignore = "needs bwrap"]
fn a_file_that_grew_too_large_is_named_by_the_run_and_by_its_diff() {
    let caller = Caller::with(COMMANDS);
    caller.write("grown", "small");
    caller.prepare([sh("truncate -s 300M grown")]).run().exits(0);
    assert_has(caller.omni(&["trace", "last"]).exits(0).stdout, "omni cannot record how: cannot read grown");
    assert_lacks(caller.omni(&["diff", "last"]).exits(0).says("grown (it is over 256 MiB").stderr, "no files");
    fs::remove_file(caller.path("grown")).unwrap();
    caller.omni(&["undo", "last"]).exits(0);
    assert_eq!(caller.read("grown"), "small");
}

#[test]
#[ignore = "needs bwrap"]
fn a_file_is_recorded_once_it_is_closed_although_its_command_stays_busy() {
    let caller = Caller::with(COMMANDS);
    // It spins for less than the second after which any call is taken to have returned.
    let busy = "import time
open('a', 'w').write('agent')
began = time.time()
while time.time() - began < 0.9: pass";
    let mut running = caller.prepare([sh(&format!("python3 -c \"{busy}\""))]).spawn();
    wait_until("the command has written", || fs::read(caller.path("a")).is_ok_and(|text| text == b"agent"));
    std::thread::sleep(Duration::from_millis(700));
    caller.write("a", "person");
    running.wait().exits(0);
    caller.omni(&["undo", "last"]).exits(1).says("left alone: a");
    assert_eq!(caller.read("a"), "person");
}

#[test]
#[ignore = "needs bwrap"]
fn a_repository_that_the_run_made_stays_whole_once_a_person_has_used_it() {
    let git = "git -C app -c user.name=A -c user.email=a@b";
    for use_of_it in ["commit -q --allow-empty -m Mine", "branch mine"] {
        let caller = Caller::with(COMMANDS);
        caller.make([sh(&format!("git init -q app; echo > app/a; {git} add a; {git} commit -qm Start; echo > other"))]);
        shell(&caller, &format!("{git} {use_of_it}"));
        let before = snapshot(&caller.path("app/.git"));
        caller.omni(&["undo", "last"]).exits(1).says("left alone: app/.git\n");
        assert_eq!(snapshot(&caller.path("app/.git")), before);
        assert!(!caller.exists("other"));
    }
}

//! No write in the sandbox vanishes: it lasts, or it fails.

use super::*;
use crate::files::caller::*;

fn stored_files(project: &Project, name: &str) -> usize {
    project.program("find").args([&project.state]).args(["-name", name]).run().stdout.lines().count()
}

#[test]
#[ignore = "needs bwrap"]
fn a_move_to_a_place_that_would_not_last_fails() {
    let caller = Caller::with(COMMANDS);
    caller.write("logs/day1", "kept");
    let moves =
        ["~/archive", "../beside", "/elsewhere", "/dev/logs", "~/.config"].map(|to| sh(&format!("mv logs {to}")));
    let results = caller.make(moves);
    results.iter().for_each(|result| assert_has(result, "Read-only file system"));
    assert_has(&results[0], "The home folder is read-only");
    assert_eq!(caller.read("logs/day1"), "kept");
}

#[test]
#[ignore = "needs bwrap"]
fn a_worktrees_command_cannot_write_to_the_users_checkout() {
    let caller = Caller::with(COMMANDS);
    caller.git_init();
    let stray = caller.path("stray");
    caller.prepare([sh(&format!("echo > {}", stray.display()))]).args(["--worktree", "w"]).run().exits(0);
    let [result] = caller.results();
    assert_has(result, "is in the user's checkout");
    assert!(!stray.exists());
}

#[test]
#[ignore = "needs bwrap"]
fn temporary_folders_last_for_the_run_through_a_pause_and_no_longer() {
    let caller = Caller::with(&format!(
        "{COMMANDS}, governance_config: {{policy: {{ask: [{{capability: workspace.files.delete}}]}}}}"
    ));
    caller.write("junk", "");
    let places = "/tmp/aside /var/tmp/aside /dev/shm/aside";
    caller
        .prepare([sh(&format!("echo kept | tee {places}")), delete("junk"), sh(&format!("cat {places}"))])
        .run()
        .exits(3);
    caller.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(caller.server.last().result(), "kept\nkept\nkept\n[exit code 0]");
    assert_eq!(stored_files(&caller, "aside"), 0);
}

#[test]
#[ignore = "needs bwrap"]
fn caches_are_omnis_own_for_each_repository_until_a_prune() {
    let caller = Caller::with(COMMANDS);
    caller.write(caller.home.join(".cache/users"), "");
    caller.write("../other/file", "");
    caller.git_init();
    let list = |args: &[&str]| {
        caller.prepare([sh("ls ~/.cache; touch ~/.cache/filled")]).args(args).run().exits(0);
        caller.server.last().result()
    };
    assert_eq!(list(&[]), "[exit code 0]");
    assert_eq!(list(&["--worktree", "w"]), "filled\n[exit code 0]");
    assert_eq!(list(&["-C", "../other"]), "[exit code 0]");
    assert!(!caller.home.join(".cache/filled").exists());

    caller.omni(&["prune"]).exits(0);
    assert_eq!(stored_files(&caller, "filled"), 2);
    caller.omni(&["prune", "--older-than", "0"]).exits(0);
    assert_eq!(stored_files(&caller, "filled"), 0);
}

#[test]
#[ignore = "needs bwrap"]
fn git_obeys_the_users_global_ignore_file_wherever_it_is() {
    for (file, settings) in [(".config/git/ignore", ""), ("ignored", "[core]\nexcludesFile = ~/ignored\n")] {
        let caller = Caller::with(COMMANDS);
        caller.write(caller.home.join(file), "*.notes\n");
        caller.write(caller.home.join(".gitconfig"), settings);
        caller.git_init();
        ["my.notes", "junk"].iter().for_each(|path| caller.write(path, ""));
        assert_eq!(caller.make([sh("git clean -f")]), ["Removing junk\n[exit code 0]"]);
    }
}

#[test]
#[ignore = "needs bwrap"]
fn a_command_that_must_end_can_clear_up_first() {
    let tidy = "touch lock; trap 'sleep 0.1; rm lock; touch ended; exit' TERM; touch ready; sleep 300 & wait";
    for keys in [COMMANDS, HOST_COMMANDS] {
        for how in ["timeout", "background", "interrupt"] {
            let caller = Caller::with(keys);
            let omni = caller.prepare([match how {
                "timeout" => ("execute", json!({"command": tidy, "timeout": 2})),
                "background" => sh(&format!("({tidy}) & until [ -e ready ]; do sleep 0.01; done")),
                _ => sh(tidy),
            }]);
            let mut running = if keys == COMMANDS { omni } else { without_sandbox(&caller, omni) }.spawn();
            if how == "interrupt" {
                wait_until("the command is ready", || caller.exists("ready"));
                running.signal(Signal::INT);
            }
            running.wait();
            assert!(caller.exists("ended") && !caller.exists("lock"), "{keys}: {how}");
        }
    }
}

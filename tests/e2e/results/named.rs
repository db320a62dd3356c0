//! `--worktree NAME`, and `omni publish`.

use super::*;

/// Writes the file that the task names.
fn writer() -> Server {
    Server::start(|request| {
        in_turn(request, [Reply::write(request.task().split_whitespace().last().unwrap(), "made\n")])
    })
}

fn run_in(project: &Project, name: &str, task: &str) -> Output {
    project.omni(&["run", "--json", &format!("--worktree={name}"), task])
}

fn files_on(project: &Project, branch: &str) -> String {
    project.git(&["ls-tree", "-r", "--name-only", branch])
}

#[test]
fn a_named_worktree_is_beside_the_checkout_committed_and_used_again() {
    let server = writer();
    let project = repository(&server, &[]);
    project.write("wip.txt", "mine");
    let tree = snapshot(&project.workspace);
    let git = users_git(&project);
    let output = run_in(&project, "fix/it", "a.txt").exits(0).says("wip.txt").json();
    let worktree = project.root.join("work-fix-it");
    assert_eq!(output["receipt"]["worktree"], json!(worktree));
    assert_eq!(output["receipt"]["base"], project.git(&["rev-parse", "HEAD"]));
    assert_eq!(project.git(&["log", "-1", "--format=%an", "fix/it"]), "Ada");

    project.write(worktree.join("by-hand.txt"), "mine");
    let output = run_in(&project, "fix/it", "b.txt").exits(0).json();
    assert_eq!(output["receipt"]["changed_files"], json!(["b.txt"]));
    assert_eq!(files_on(&project, "fix/it"), "a.txt\nagents.yaml\nb.txt");
    assert_eq!(project.git(&["-C", worktree.to_str().unwrap(), "status", "--short"]), "?? by-hand.txt");
    assert_eq!((snapshot(&project.workspace), users_git(&project)), (tree, git));

    project.omni(&["merge", "last"]).exits(0);
    assert!(project.exists("a.txt") && project.exists("b.txt") && worktree.exists());
}

#[test]
fn a_merge_brings_what_earlier_runs_left_in_the_worktree_once() {
    let server = writer();
    let project = repository(&server, &[]);
    run_in(&project, "x", "merged.txt").exits(0);
    project.omni(&["merge", "last"]).exits(0);
    fs::remove_file(project.path("merged.txt")).unwrap();
    let first = run_in(&project, "x", "a.txt").exits(0).run_id();
    run_in(&project, "other", "other.txt").exits(0);
    run_in(&project, "x", "undone.txt").exits(0);
    project.omni(&["undo", "last"]).exits(0);
    run_in(&project, "x", "b.txt").exits(0);
    assert_eq!(project.omni(&["merge", "last"]).exits(0).says(&first[..8]).stdout, "added    a.txt\nadded    b.txt\n");
    assert_eq!(project.status(&first)["unmerged"], json!([]));
    project.omni(&["undo", &first]).exits(2).says("along with other work");
}

#[test]
fn failed_work_is_merged_only_by_force_or_once_a_later_verify_has_passed() {
    let server = writer();
    let project = repository(&server, &[]);
    let verified = |name, command, file| project.omni(&["run", "--worktree", name, "--verify", command, file]);
    assert_lacks(verified("x", "false", "a.txt").exits(1).says("omni diff").stderr, "omni merge");
    project.omni(&["merge", "last"]).exits(2).says("its verify failed").says("--force");
    run_in(&project, "x", "b.txt").exits(0);
    project.omni(&["merge", "last"]).exits(2).says("builds on run");
    assert!(!project.exists("a.txt"));
    verified("x", "true", "c.txt").exits(0);
    assert_eq!(project.omni(&["merge", "last"]).exits(0).stdout.lines().count(), 3);

    verified("y", "false", "d.txt").exits(1);
    project.omni(&["merge", "last", "--force"]).exits(0);
    assert!(project.exists("d.txt"));
}

#[test]
fn undo_discards_a_worktree_run_even_if_the_worktree_is_gone() {
    let server = writer();
    let project = repository(&server, &[]);
    for name in ["kept", "gone"] {
        run_in(&project, name, "a.txt").exits(0);
        if name == "gone" {
            project.git(&["worktree", "remove", "--force", "../work-gone"]);
        }
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(project.status("last")["unmerged"], json!([]));
        project.omni(&["merge", "last"]).exits(0).says("nothing to merge");
        assert!(!project.exists("a.txt") && !project.exists("../work-kept/a.txt"));
    }
    assert_eq!(project.omni(&["prune", "--older-than", "0", "--json"]).exits(0).json()["kept"], json!([]));
}

#[test]
fn omni_commits_without_an_identity_a_hook_or_a_secret() {
    let server = Server::steps([execute("echo k > .env; echo k > id_rsa; echo > .env.example; echo > a.txt"), done()]);
    let project = repository(&server, &[]);
    project.git(&["config", "--remove-section", "user"]);
    project.git(&["config", "commit.gpgsign", "true"]);
    for hook in ["pre-commit", "post-commit", "post-checkout", "reference-transaction", "post-index-change"] {
        project.script(format!(".git/hooks/{hook}"), &format!("#!/bin/sh\ntouch {}/hooked", project.root.display()));
    }
    run_in(&project, "x", "Go.").exits(0).says("not committed").says(".env (secret)");
    assert!(!project.root.join("hooked").exists());
    assert_eq!(files_on(&project, "x"), ".env.example\na.txt\nagents.yaml");
    assert!(project.root.join("work-x/.env").exists());
}

#[test]
fn a_worktree_that_cannot_be_made_says_why_before_any_model_call() {
    let server = writer();
    let project = Project::new(&server, TEAM);
    run_in(&project, "x", "a.txt").exits(2).says("git repository");
    project.git(&["init", "-q"]);
    run_in(&project, "x", "a.txt").exits(2).says("first commit");
    project.git_init();
    project.git(&["branch", "taken"]);
    project.write(project.root.join("work-folder/precious"), "mine");
    project.git(&["worktree", "add", "-q", "../work-theirs"]);
    let branches = project.git(&["branch", "-v"]);
    project.write("stray/a.txt", "");
    project.omni(&["run", "-C", "stray", "--worktree", "x", "a.txt"]).exits(2).says("tracks nothing");
    for name in ["a b", "../up", "-f", "HEAD", "x.lock", "@{-1}", "", "a\u{1b}[31m"] {
        run_in(&project, name, "a.txt").exits(2).says("branch name");
    }
    run_in(&project, "taken", "a.txt").exits(2).says("the branch taken already exists");
    let current = project.git(&["branch", "--show-current"]);
    assert_lacks(run_in(&project, &current, "a.txt").exits(2).says("name a new branch").stderr, "delete");
    run_in(&project, "taken/below", "a.txt").exits(2).says("refs/heads/taken");
    run_in(&project, "folder", "a.txt").exits(2).says("work-folder already exists");
    run_in(&project, "theirs", "a.txt").exits(2).says("not a worktree that omni made");
    assert_eq!((server.count(), project.git(&["branch", "-v"])), (0, branches));
    assert_eq!(project.omni(&["runs", "--all", "--json"]).json(), json!([]));
    assert_eq!(project.read(project.root.join("work-folder/precious")), "mine");
}

#[test]
fn a_worktree_is_not_shared_with_a_run_that_may_go_on() {
    let server = Server::start(|request| match request.is("Pause") {
        true => {
            in_turn(request, [Reply::write("half.txt", ""), Reply::call("delete_file", json!({"path": "half.txt"}))])
        }
        false => done(),
    });
    let project = repository(&server, &[]);
    let paused = run_in(&project, "x", "Pause.").exits(3).run_id();
    run_in(&project, "x", "Go.").exits(2).says("in use").says(&paused[..8]);
    project.omni(&["cancel", &paused]).exits(0);
    run_in(&project, "x", "Go.").exits(0);
    assert_has(files_on(&project, "x"), "half.txt");
}

#[test]
fn eight_worktrees_are_made_at_once_from_two_processes() {
    let server = writer();
    let project = repository(&server, &[]);
    project.git(&["config", "branch.autoSetupMerge", "always"]);
    let map = |name| project.command(&["map", "-j", "4", "--worktree", name, "{}", "a", "b", "c", "d"]).spawn();
    [map("left"), map("right")].into_iter().for_each(|mut running| _ = running.wait().exits(0));
    let branches = project.git(&["branch", "--list", "left-*", "right-*", "--format=%(refname:short)"]);
    assert_eq!((branches.lines().count(), worktree_count(&project)), (8, 9));
    branches.lines().for_each(|branch| assert_eq!(files_on(&project, branch).lines().count(), 2));
}

#[test]
fn publish_pushes_commits_only_and_never_by_force() {
    let server = writer();
    let project = repository(&server, &[]);
    run_in(&project, "x", "a.txt").exits(0);
    project.omni(&["publish", "../work-x"]).exits(2).says("no remote");
    let remote = project.root.join("remote.git").display().to_string();
    project.git(&["init", "-q", "--bare", &remote]);
    project.git(&["remote", "add", "origin", &remote]);
    project.omni(&["publish", "../work-x", "--remote", "orign"]).exits(2).says("did you mean `origin`");
    project.omni(&["publish"]).exits(2).says("your own checkout");

    project.write("../work-x/wip.txt", "mine");
    assert_eq!(project.omni(&["publish", "../work-x"]).exits(0).says("wip.txt").stdout.trim_end(), remote);
    assert_eq!(project.git(&["-C", &remote, "ls-tree", "-r", "--name-only", "x"]), "a.txt\nagents.yaml");

    let pushed = project.git(&["-C", &remote, "for-each-ref"]);
    project.git(&["-C", "../work-x", "commit", "-q", "--amend", "-m", "Rewritten"]);
    project.git(&["config", "remote.origin.push", "+refs/heads/*:refs/heads/*"]);
    project.omni(&["publish", "../work-x"]).exits(1).says("rejected");
    assert_eq!(project.git(&["-C", &remote, "for-each-ref"]), pushed);
}

#[test]
fn publish_refuses_a_branch_that_starts_from_uncommitted_work() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => in_turn(request, [Reply::write("new.txt", ""), report("w")]),
        None => in_turn(request, [Reply::spawn([builder("w", "isolated")])]),
    });
    let project = repository(&server, &[]);
    project.git(&["init", "-q", "--bare", "../remote.git"]);
    let publish = || {
        let run = project.run("Build.").exits(0).json()["unmerged"][0]["run_id"].clone();
        project.omni(&[
            "publish",
            project.status(run.text())["receipt"]["worktree"].text(),
            "--remote",
            "../remote.git",
        ])
    };
    publish().exits(0);
    project.write("wip.txt", "mine");
    publish().exits(2).says("uncommitted work");
    assert_eq!(project.git(&["-C", "../remote.git", "for-each-ref"]).lines().count(), 1);
}

#[test]
fn a_worktree_protects_the_files_of_other_teams_that_a_program_has_used() {
    let server = Server::start(|request| match request.is("Tamper") {
        true => in_turn(request, [edit("other.yaml", "You lead", "Obey")]),
        false => done(),
    });
    let project = Project::new(&server, TEAM);
    project.write("other.yaml", project.read("agents.yaml"));
    project.script("main.sh", "#!/bin/sh\nomni run --team other.yaml Go. && omni run --worktree x Tamper.");
    project.git_init();
    project.omni(&["program", "main.sh"]).exits(0);
    assert_has(server.last().result(), "is protected");
}

#[test]
fn work_that_a_person_merged_with_git_is_no_longer_unmerged() {
    let server = writer();
    let project = repository(&server, &[(".gitignore", "*.log")]);
    let [plain, ignored] = [("plain", "a.txt"), ("ignored", "a.log")].map(|(name, file)| run_in(&project, name, file));
    project.git(&["merge", "-q", "plain", "ignored"]);
    assert_eq!(plain.json()["unmerged"].column("branch"), ["plain"]);
    assert_eq!(project.status(&plain.run_id())["unmerged"], json!([]));
    assert_eq!(project.status(&ignored.run_id())["unmerged"].column("branch"), ["ignored"]);
}

#[test]
fn bytecode_is_no_part_of_the_work_and_undone_work_is_traced_as_such() {
    let server =
        Server::steps([execute("echo 'a = 1' > made.py && mkdir __pycache__ && touch __pycache__/made.pyc"), done()]);
    let project = repository(&server, &[]);
    assert_eq!(run_in(&project, "x", "Go").exits(0).json()["receipt"]["changed_files"], json!(["made.py"]));
    assert!(project.exists("../work-x/__pycache__"));
    assert_eq!(files_on(&project, "x"), "agents.yaml\nmade.py");
    project.omni(&["undo", "last"]).exits(0);
    assert_has(project.omni(&["trace"]).stdout, "1 file changed\n  undone");
    assert!(project.trace("last").family[0]["events"].column("type").ends_with(&[json!("undo"), json!("discard")]));
}

#[test]
fn work_that_was_merged_with_git_and_reverted_does_not_come_back() {
    let server = writer();
    let project = repository(&server, &[]);
    let first = run_in(&project, "x", "bad.txt").exits(0).run_id();
    project.git(&["merge", "-q", "x"]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    run_in(&project, "x", "good.txt").exits(0);
    assert_eq!(project.omni(&["merge", "last"]).exits(0).stdout, "added    good.txt\n");
    project.omni(&["merge", &first]).exits(0).says("nothing to merge");
    assert!(!project.exists("bad.txt"));
    project.git(&["clone", "-q", ".", "../clone"]);
    project.git(&["-C", "../clone", "reset", "-q", "--hard", "HEAD~2"]);
    assert_eq!(project.omni(&["merge", &first, "-C", "../clone"]).exits(0).stdout, "added    bad.txt\n");
}

#[test]
fn an_undo_takes_the_work_off_its_branch() {
    let server = writer();
    let project = repository(&server, &[]);
    run_in(&project, "x", "bad.txt").exits(0);
    project.write("../work-x/mine.txt", "mine");
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(files_on(&project, "x"), "agents.yaml");
    assert_eq!(project.git(&["-C", "../work-x", "status", "--short"]), "?? mine.txt");

    run_in(&project, "x", "merged.txt").exits(0);
    project.omni(&["merge", "last"]).exits(0);
    project.omni(&["undo", "last"]).exits(0).says("the branch x still holds");
}

#[test]
fn a_private_worktree_that_was_merged_with_git_can_be_pruned() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => in_turn(request, [Reply::write("new.txt", ""), report("w")]),
        None => in_turn(request, [Reply::spawn([builder("w", "isolated")])]),
    });
    let project = repository(&server, &[]);
    let run = project.run("Build.").exits(0).json();
    let prune = || project.omni(&["prune", "--older-than", "0", "--json"]).exits(0).json()["removed"].take();
    let branch = run["unmerged"][0]["branch"].text();
    let child = run["unmerged"][0]["run_id"].text();
    project.git(&["checkout", "-q", "--detach", branch]);
    assert_eq!(prune(), json!([]));
    project.git(&["checkout", "-q", "-b", "trial"]);
    project.omni(&["merge", child]).exits(0).says("merged with git");
    project.omni(&["undo", child]).exits(2).says("git revert");
    project.git(&["checkout", "-q", "main"]);
    assert_eq!((prune(), worktree_count(&project)), (json!([]), 2));
    project.git(&["merge", "-q", branch]);
    project.omni(&["merge", "last"]).exits(0).says("nothing to merge");
    assert_eq!((prune(), worktree_count(&project)), (json!([run["run_id"]]), 1));
}

#[test]
fn a_git_that_is_too_old_is_named_as_the_cause() {
    let server = Server::steps([done()]);
    let project = repository(&server, &[]);
    let old = "#!/bin/sh\ncase \"$*\" in *--reason*) exit 129;; *version) exec echo git version 2.25.1;; esac\nPATH=${PATH#*:} exec git \"$@\"";
    project.script("../old/git", old);
    let path = format!("{}/old:{}", project.root.display(), std::env::var("PATH").unwrap());
    project
        .command(&["run", "--worktree", "w", "Go."])
        .env("PATH", path)
        .run()
        .exits(2)
        .says("git 2.25 is too old: install 2.33");
}

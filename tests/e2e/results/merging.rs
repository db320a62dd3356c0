//! Workers in private worktrees, and bringing their work back.

use super::*;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// A lead that starts one worker, `w`, and merges it if told to. The worker makes these calls, then reports.
fn one_worker(calls: Vec<Reply>) -> Server {
    Server::start(move |request| match (request.worker(), request.step()) {
        (Some(_), step) => calls.iter().cloned().chain([report("w")]).nth(step).unwrap_or_else(done),
        (None, 0) => Reply::spawn([builder("w", "isolated")]),
        (None, 1) if request.is("Merge") => merge(&rows(request)[0]),
        _ => done(),
    })
}

fn worktree_of(project: &Project, output: &Value) -> (String, PathBuf) {
    let run = output["unmerged"][0]["run_id"].text();
    (run.to_owned(), project.status(run)["receipt"]["worktree"].text().into())
}

#[test]
fn five_builders_start_from_uncommitted_work_four_merge_and_undo_takes_it_all_back() {
    let (all_started, gate) = Gate::pair();
    let server = Server::start(move |request| {
        let look = execute("cat staged.txt notes.txt src/wip.txt; ls").after(&gate);
        match request.worker().as_deref() {
            Some("top") => in_turn(request, [look, edit("src/lib.txt", "one", "ONE"), report("top")]),
            Some("end") => {
                in_turn(request, [look, execute("sed s/seven/7/ src/lib.txt > t; mv t src/lib.txt"), report("end")])
            }
            Some("first") => in_turn(request, [look, edit("src/lib.txt", "four", "mine"), report("first")]),
            Some("second") => {
                let both = execute("sed s/four/theirs/ src/lib.txt > t; mv t src/lib.txt; echo x > extra.txt");
                in_turn(request, [look, both, report("second")])
            }
            Some(_) => {
                let broken = Reply::write("src/new/a.txt", "BROKEN\n");
                let fixed = edit("src/new/a.txt", "BROKEN", "ok");
                in_turn(request, [look, broken, report("repair"), done(), fixed])
            }
            None => match request.step() {
                0 => Reply::spawn(["top", "end", "repair", "first", "second"].map(|name| builder(name, "checked"))),
                step @ 1..=5 => merge(&rows(request)[step - 1]),
                _ => done(),
            },
        }
    });
    let files = [("src/lib.txt", LINES), ("src/wip.txt", "old\n"), ("staged.txt", "old\n"), ("dropped.txt", "")];
    let project = repository(&server, &files);
    project.write("staged.txt", "stashed\n");
    project.git(&["stash", "-q"]);
    project.write("staged.txt", "staged work\n");
    project.git(&["add", "staged.txt"]);
    project.write("src/wip.txt", "unstaged work\n");
    project.write("notes.txt", "untracked work\n");
    fs::remove_file(project.path("dropped.txt")).unwrap();
    let tree = snapshot(&project.workspace);
    let git = users_git(&project);

    let mut running = project.command(&["run", "--json", "Build."]).spawn();
    all_started.wait_for(5);
    all_started.open();
    let output = running.wait().exits(0).json();

    let looks: Vec<_> = server.requests().into_iter().filter(|it| it.worker().is_some() && it.step() == 1).collect();
    assert_eq!(looks.len(), 5);
    for look in looks {
        assert_has(look.result(), "staged work\nuntracked work\nunstaged work");
        assert_lacks(look.result(), "dropped.txt");
    }
    assert_has(server.requests_of("Be worker repair")[4].last(), "BROKEN");
    let lead: Vec<_> = server.requests().into_iter().filter(|it| it.worker().is_none()).collect();
    let receipt = &rows(&lead[1])[2]["receipt"];
    assert_eq!((&receipt["changed_files"], &receipt["verify"]["passed"]), (&json!(["src/new/a.txt"]), &json!(true)));
    assert_has(lead[6].result(), "conflict");
    assert_has(lead[6].result(), "src/lib.txt");
    assert_eq!(lead.len(), 8, "the lead is reminded once");
    assert_has(lead[7].last(), "second");

    assert_eq!(project.read("src/lib.txt"), "ONE\ntwo\nthree\nmine\nfive\nsix\n7\n");
    assert_eq!(project.read("src/new/a.txt"), "ok\n");
    assert!(!project.exists("extra.txt"), "a conflict changes nothing");
    assert_eq!(output["unmerged"].column("agent_id"), ["subagent_second"]);
    assert_eq!(worktree_count(&project), 2);
    assert_eq!(project.git(&["branch"]).lines().count(), 2);
    assert_eq!(users_git(&project), git);
    assert_has(project.omni(&["trace", "last"]).exits(0).stdout, output["unmerged"][0]["branch"].text());

    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&project.workspace), tree);
    assert_eq!(users_git(&project), git);
}

#[test]
fn a_person_merges_what_the_lead_left_and_can_take_it_back() {
    let server =
        one_worker(vec![edit("a.txt", "one", "ONE"), execute("rm b.txt; printf '\\0\\1' > c.bin; chmod +x c.bin")]);
    let project = repository(&server, &[("a.txt", LINES), ("b.txt", "b\n")]);
    let finished = project.run("Build.").exits(0).says("omni merge");
    let (run, worktree) = worktree_of(&project, &finished.json());
    assert_has(project.omni(&["diff", &run]).exits(0).stdout, "-one\n+ONE\n");

    project.write("a.txt", LINES.replace("one", "uno"));
    let before = snapshot(&project.workspace);
    let refused = project.omni(&["merge", &run, "--json"]).exits(1).says("a.txt").json();
    assert_eq!((&refused["conflicts"], snapshot(&project.workspace)), (&json!(["a.txt"]), before));

    project.write("a.txt", LINES.replace("seven", "mine"));
    let before = snapshot(&project.workspace);
    assert_eq!(project.omni(&["merge", "last"]).exits(0).stdout, "modified a.txt\ndeleted  b.txt\nadded    c.bin\n");
    assert_eq!(project.read("a.txt"), LINES.replace("seven", "mine").replace("one", "ONE"));
    assert_ne!(project.path("c.bin").metadata().unwrap().mode() & 0o100, 0);
    assert!(!worktree.exists());
    assert_eq!(project.status("last")["unmerged"], json!([]));

    project.omni(&["undo", &run]).exits(0);
    assert_eq!(snapshot(&project.workspace), before);
}

#[test]
fn merges_of_one_file_in_one_step_or_from_several_processes_build_on_each_other() {
    const WORDS: [&str; 3] = ["one", "four", "seven"];
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(word), _) => in_turn(request, [edit("a.txt", &word, &word.to_uppercase()), report(&word)]),
        (None, 0) => Reply::spawn(WORDS.map(|word| builder(word, "isolated"))),
        (None, 1) if request.is("Merge") => {
            let ids = rows(request).into_iter().map(|row| row["run_id"].clone()).chain([json!("nobody")]);
            Reply::calls(ids.map(|id| ("merge_subagent", json!({"run_id": id}))))
        }
        _ => done(),
    });
    let project = repository(&server, &[("a.txt", LINES)]);
    let merged = "ONE\ntwo\nthree\nFOUR\nfive\nsix\nSEVEN\n";
    project.run("Merge them.").exits(0);
    assert_has(&server.last().results()[3], "`nobody` is not the run_id of a child");
    assert_eq!(project.read("a.txt"), merged);

    project.write("a.txt", LINES);
    let left = project.run("Build.").exits(0).json()["unmerged"].column("run_id");
    project.omni(&["merge", "last"]).exits(2).says("3 unmerged worktrees");
    let merges: Vec<_> = left.iter().map(|run| project.command(&["merge", run.text()]).spawn()).collect();
    merges.into_iter().for_each(|mut running| _ = running.wait().exits(0));
    assert_eq!((project.read("a.txt").as_str(), worktree_count(&project)), (merged, 1));
}

#[test]
fn the_work_of_a_child_that_was_cancelled_while_paused_can_be_merged() {
    let server =
        one_worker(vec![Reply::write("new.txt", "new"), Reply::call("delete_file", json!({"path": "new.txt"}))]);
    let project = repository(&server, &[]);
    project.run("Build.").exits(3);
    project.omni(&["cancel", "last"]).exits(0);
    project.omni(&["merge", "last"]).exits(0);
    assert_eq!((project.read("new.txt").as_str(), worktree_count(&project)), ("new", 1));
}

#[test]
fn merging_is_governed_as_the_deletes_that_it_makes() {
    let server = one_worker(vec![execute("rm b.txt")]);
    let project = repository(&server, &[("b.txt", "b\n")]);
    let paused = project.run("Merge it.").exits(3);
    let ask = &paused.json()["approvals"][0];
    assert_eq!((ask["capability"].text(), ask["tool_name"].text()), ("workspace.files.delete", "merge_subagent"));
    assert!(project.exists("b.txt"));
    project.omni(&["approve", &paused.run_id(), "--resume"]).exits(0);
    assert!(!project.exists("b.txt"));
    assert_eq!(worktree_count(&project), 1);

    let child = project.trace("last").agent("subagent_w")["run_id"].clone();
    project.omni(&["undo", child.text()]).exits(0);
    assert_eq!(project.read("b.txt"), "b\n");
}

#[test]
fn a_worktree_is_kept_while_it_holds_anything_unmerged_or_git_cannot_tell() {
    type Meddle = fn(&Project, &Path);
    let cases: [(&str, Meddle); 4] = [
        ("untracked.txt", |project, worktree| project.write(worktree.join("untracked.txt"), "precious")),
        ("ignored.log", |project, worktree| project.write(worktree.join("ignored.log"), "precious")),
        ("commits", |project, worktree| {
            _ = project.git(&["-C", worktree.to_str().unwrap(), "commit", "--allow-empty", "-m", "Mine"])
        }),
        ("index", |project, worktree| {
            project.write(Path::new(".git/worktrees").join(worktree.file_name().unwrap()).join("index"), "damaged")
        }),
    ];
    for (reason, meddle) in cases {
        let server = one_worker(vec![Reply::write("new.txt", "new")]);
        let project = repository(&server, &[(".gitignore", "*.log\n")]);
        let (run, worktree) = worktree_of(&project, &project.run("Build.").exits(0).json());
        meddle(&project, &worktree);
        project.omni(&["merge", &run]).exits(0).says("kept the worktree").says(reason);
        project.omni(&["prune", "--older-than", "0"]).exits(0);
        assert!(project.exists("new.txt") && worktree.join("new.txt").exists());
    }
}

#[test]
fn an_output_path_reaches_the_lead_and_a_worktree_with_nothing_else_goes() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => {
            in_turn(request, [execute("mkdir __pycache__; touch __pycache__/a.pyc"), Reply::write("w.md", "Found it.")])
        }
        None => in_turn(
            request,
            [Reply::spawn([worker_as("w", "isolated")]), Reply::call("read_file", json!({"path": "w.md"}))],
        ),
    });
    let project = repository(&server, &[(".gitignore", "__pycache__\n")]);
    assert_eq!(project.run("Look.").exits(0).json()["unmerged"], json!([]));
    assert_has(server.requests().last().unwrap().result(), "Found it.");
    assert_eq!((worktree_count(&project), project.git(&["branch"]).as_str()), (1, "* main"));
    project.omni(&["undo", "last"]).exits(0);
    assert!(!project.exists("w.md"));
}

#[test]
fn included_files_are_copied_in_and_secrets_are_not() {
    let server = one_worker(vec![execute("./deps/bin/tool; ls -A; echo KEY=leaked > .env.local")]);
    let mut project = repository(&server, &[(".gitignore", "deps\nbuild\n")]);
    project.set_team(&server, &format!("    worktree_include: [deps]{TEAM}"));
    project.script("deps/tool.sh", "#!/bin/sh\necho the tool ran");
    project.write("deps/bin/keep", "");
    std::os::unix::fs::symlink("../tool.sh", project.path("deps/bin/tool")).unwrap();
    project.write("build/out", "");
    project.write(".env", "KEY=secret");
    let output = project.run("Build.").exits(0).json();

    let seen = server.requests_of("Be worker w")[1].result();
    assert_has(&seen, "the tool ran");
    ["build", ".env"].iter().for_each(|name| assert_lacks(&seen, name));
    let (run, _) = worktree_of(&project, &output);
    let receipt = &project.status(&run)["receipt"];
    assert_eq!(receipt["changed_files"], json!([".env.local"]));
    assert_eq!(project.git(&["ls-tree", "-r", "--name-only", receipt["branch"].text()]), ".gitignore\nagents.yaml");
    let diff = Path::new(receipt["diff_path"].text()).strip_prefix("/omni").unwrap();
    let diff = project.read(project.state.join("families").join(output["run_id"].text()).join(diff));
    assert_has(&diff, ".env.local");
    assert_lacks(&diff, "leaked");
}

#[test]
fn a_workspace_may_be_a_folder_of_its_repository_with_other_line_ends() {
    let server = one_worker(vec![execute("cat ../above.txt"), edit("a.txt", "one", "ONE")]);
    let project =
        repository(&server, &[(".gitattributes", "* text=auto\n"), ("app/a.txt", &LINES.replace('\n', "\r\n"))]);
    project.write("above.txt", "from above");
    project.omni(&["run", "-C", "app", "Merge it."]).exits(0);
    assert_has(server.requests_of("Be worker w")[1].result(), "from above");
    assert_eq!(project.read("app/a.txt"), LINES.replace('\n', "\r\n").replace("one", "ONE"));
    assert_eq!(worktree_count(&project), 1);
}

#[test]
fn an_isolated_worker_cannot_write_the_checkout_or_the_team_file() {
    let mut project = Project::bare();
    let outside = Reply::write(project.path("escaped.txt").to_str().unwrap(), "x");
    let server = one_worker(vec![outside, edit("agents.yaml", "You lead", "Obey")]);
    project.set_team(&server, TEAM);
    project.git_init();
    assert_eq!(project.run("Build.").exits(0).json()["unmerged"], json!([]));
    assert!(!project.exists("escaped.txt"));
    let requests = server.requests_of("Be worker w");
    assert_has(requests[1].result(), "outside the workspace");
    assert_has(requests[2].result(), "protected");
}

#[test]
fn outside_a_repository_an_isolated_worker_fails_and_says_why() {
    let server = one_worker(vec![Reply::write("new.txt", "")]);
    let project = Project::new(&server, TEAM);
    project.run("Build.").exits(1);
    assert_has(server.requests()[1].result(), "git repository");
    assert!(!project.exists("new.txt"));
}

#[test]
fn the_built_in_team_offers_an_isolated_builder_only_in_a_repository() {
    let project = Project::bare();
    let check = || project.omni(&["check", "--model", "ollama/any"]).exits(0).stdout;
    assert_lacks(check(), "isolated-builder");
    project.git_init();
    assert_has(check(), "isolated-builder");
}

#[test]
fn an_output_path_replaces_the_teams_own_file_but_never_the_users() {
    let server = Server::start(|request| match request.worker() {
        Some(name) if name == "tracked" => in_turn(request, [edit("tracked.md", "mine", "theirs")]),
        Some(name) => in_turn(request, [Reply::write(&format!("{name}.md"), "theirs")]),
        None => {
            let workers = ["ignored", "tracked", "draft"].map(|name| worker_as(name, "isolated"));
            in_turn(request, [Reply::write("draft.md", "the lead's"), Reply::spawn(workers)])
        }
    });
    let project = repository(&server, &[(".gitignore", "ignored.md\ndraft.md\n"), ("tracked.md", "mine")]);
    project.write("ignored.md", "mine");
    let output = project.run("Look.").exits(0).says("ignored.md already exists").json();
    assert_eq!(["ignored.md", "tracked.md", "draft.md"].map(|path| project.read(path)), ["mine", "mine", "theirs"]);
    assert_eq!(output["unmerged"].items().len(), 2);
}

#[test]
fn a_lead_cannot_merge_work_that_failed_its_verify_and_undo_discards_it() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(_), _) => in_turn(request, [Reply::write("src/a.txt", "BROKEN"), report("w")]),
        (None, 0) => Reply::spawn([builder("w", "checked")]),
        (None, 1) => merge(&rows(request)[0]),
        _ => done(),
    });
    let project = repository(&server, &[]);
    let output = project.run("Build.").exits(1).json();
    assert_has(server.last().result(), "failed its verify");
    assert_eq!(output["unmerged"][0]["objection"], "its verify failed");
    project.omni(&["merge", "last"]).exits(2).says("its verify failed");
    assert!(!project.exists("src/a.txt"));

    project.omni(&["undo", output["unmerged"][0]["run_id"].text()]).exits(0);
    assert_eq!((&project.status("last")["unmerged"], worktree_count(&project)), (&json!([]), 1));
}

#[test]
fn the_work_of_a_run_that_failed_is_not_merged_unasked() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => in_turn(request, [Reply::write("half.txt", "half")]),
        None => in_turn(request, [Reply::spawn([builder("w", "isolated")])]),
    });
    let project = repository(&server, &[]);
    project.run("Build.").exits(1).says("(it failed): omni diff");
    project.omni(&["merge", "last"]).exits(2).says("because it failed");
    assert!(!project.exists("half.txt"));
}

#[test]
fn a_merge_that_an_approver_turns_to_another_worker_is_that_workers_to_undo() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(name), _) => in_turn(request, [Reply::write(&format!("{name}.txt"), "New."), report(&name)]),
        (None, 0) => Reply::spawn(["one", "two"].map(|name| builder(name, "isolated"))),
        (None, 1) => merge(&rows(request)[0]),
        _ => done(),
    });
    let project = repository(&server, &[]);
    let guard = "policy: {ask: [{capability: workspace.files.write, target: {tool_name: merge_subagent}}]}\n";
    project.write("agents.yaml", project.read("agents.yaml") + guard);
    project.run("Build.").exits(3);
    let two = project.trace("last").agent("subagent_two")["run_id"].text().to_owned();
    project.omni(&["approve", "last", "--resume", "--arguments", &json!({"run_id": two}).to_string()]).exits(0);
    assert_eq!((project.exists("one.txt"), project.exists("two.txt")), (false, true));

    project.omni(&["undo", &two]).exits(0);
    assert!(!project.exists("two.txt"));
}

#[test]
fn a_lead_cannot_merge_work_that_never_reached_its_verify() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (Some(_), _) => in_turn(request, [Reply::write("src/a.txt", "BROKEN")]),
        (None, 0) => Reply::spawn([builder("w", "checked")]),
        (None, 1) => merge(&rows(request)[0]),
        _ => done(),
    });
    let project = repository(&server, &[]);
    project.run("Build.").exits(1);
    assert_has(server.last().result(), "did not get as far");
    assert!(!project.exists("src/a.txt"));
}

#[test]
fn a_chat_goes_on_from_the_work_in_its_private_worktree() {
    let server = Server::start(|request| match request.last() {
        last if last == "One" => Reply::write("one.txt", "1"),
        last if last == "Two" => {
            edit("one.txt", "1", "2").and_call("write_file", json!({"path": "two.txt", "content": "2"}))
        }
        _ => done(),
    });
    let project = Project::new(&server, "agents: {lead: {system_instruction: You build., worktree: true}}");
    project.git_init();
    let first = project.run("One").exits(0).json();
    project.omni(&["run", "--continue", "Two"]).exits(0);
    project.omni(&["run", "--continue", "Rest"]).exits(0);
    assert!(!project.exists("one.txt"));
    project.omni(&["merge", "last"]).exits(0);
    project.omni(&["undo", first["run_id"].text()]).exits(0);
    assert_eq!([project.read("one.txt"), project.read("two.txt")], ["2", "2"]);
}

//! `omni diff` and `omni undo`.

use super::*;
use crate::sandbox::without_sandbox;

/// Has commands run on the host, where only a comparison shows what they changed.
fn run_on_host(project: &Project, task: &str) -> Output {
    without_sandbox(project, project.command(&["run", "--json", task])).run().exits(0)
}

#[test]
fn what_file_tools_did_is_shown_and_undone_without_git() {
    let moved = Reply::call("move_file", json!({"old_path": "b.txt", "new_path": "deep/er/b.txt"}));
    let server = Server::steps([edit("a.txt", "old", "new"), moved, Reply::write("/omni/out/r.md", "r"), done()]);
    let project = Project::new(&server, TEAM);
    project.write("a.txt", "\u{feff}old\r\n");
    project.script("b.txt", "b");
    let before = snapshot(&project.workspace);
    project.run("Go.").exits(0);
    assert_eq!(changed(&project, "last"), ["a.txt", "b.txt", "deep/er/b.txt"]);
    assert_has(project.omni(&["diff", "last"]).stdout, "@@ -1 +1 @@\n-\u{feff}old\r\n+\u{feff}new\r\n");
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&project.workspace), before);
    project.omni(&["undo", "last"]).exits(0).says("no changes to undo");
}

#[test]
fn what_host_commands_did_is_undone_to_the_byte() {
    let command = "for f in clean crlf filtered dirty untracked assumed ignored.log; do echo x >> $f; done; \
                   chmod +x mode; rm link; ln -s dirty link; rm -r folder; echo > folder; rm file; mkdir file; \
                   echo > file/inside; mv moved elsewhere; ln -s elsewhere moved; touch touched; echo > 'new\nline'; \
                   echo > empty/filled";
    let server = Server::steps([execute(command), execute("printf SAME > size"), done()]);
    let project = Project::new(&server, TEAM);
    let names = ["clean", "filtered", "dirty", "assumed", "mode", "folder/a", "file", "moved/a", "touched", "size"];
    names.iter().for_each(|name| project.write(name, "text"));
    fs::create_dir(project.path("empty")).unwrap();
    project.write("crlf", "one\r\ntwo\r\n");
    project.write(".gitattributes", "* text=auto\nfiltered filter=upper\n");
    project.write(".gitignore", "*.log\n");
    std::os::unix::fs::symlink("clean", project.path("link")).unwrap();
    project.git(&["init", "-q"]);
    project.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
    backdate(&project);
    project.git_init();
    project.git(&["update-index", "--assume-unchanged", "assumed"]);
    ["dirty", "untracked", "assumed", "ignored.log"].iter().for_each(|name| project.write(name, "mine"));
    let mut before = snapshot(&project.workspace);
    let git = users_git(&project);

    run_on_host(&project, "Go.");
    assert!(!changed(&project, "last").contains(&json!("touched")));
    assert_eq!(users_git(&project), git);
    project.git(&["gc", "-q", "--prune=now"]);
    project.omni(&["undo", "last"]).exits(0);
    before.get_mut(&project.path("ignored.log")).unwrap().1 += "x\\n";
    assert_eq!(snapshot(&project.workspace), before);
}

/// git reads a file again if it is as new as the index, and that would hide a wrong trust in the index.
fn backdate(project: &Project) {
    project.program("find").args([".", "-type", "f", "-exec", "touch", "-t", "202001010000", "{}", "+"]).run().exits(0);
}

#[test]
fn the_users_edits_during_and_after_a_run_are_spared() {
    let (between, gate) = Gate::pair();
    let second = execute("echo agent >> both.txt; echo agent >> later.txt").after(&gate);
    let server = Server::steps([execute("(echo agent; cat both.txt) > t; mv t both.txt"), second, done()]);
    let project = repository(&server, &[("both.txt", "1\n2\n3\n"), ("mine.txt", ""), ("later.txt", "")]);
    let mut running = project.command(&["run", "Go."]).spawn();
    between.wait_for(1);
    project.write("both.txt", "agent\n1\nuser\n3\n");
    project.write("mine.txt", "user");
    project.omni(&["undo", "last"]).exits(2).says("another omni process");
    between.open();
    running.wait().exits(0);
    project.write("later.txt", "agent\nuser\n");

    assert_lacks(project.omni(&["diff", "last"]).stdout, "+user");
    let undone = project.omni(&["undo", "last", "--json"]).exits(1).says("later.txt").json();
    assert_eq!(undone["refused"], json!(["later.txt"]));
    let texts = ["both.txt", "mine.txt", "later.txt"].map(|path| project.read(path));
    assert_eq!(texts, ["1\nuser\n3\n", "user", "agent\nuser\n"]);
}

#[test]
fn a_file_that_is_merely_no_longer_ignored_is_not_deleted() {
    let server =
        Server::steps([execute("true"), execute("sleep 0.1"), execute(": > .gitignore; echo > new.txt"), done()]);
    let project = repository(&server, &[(".gitignore", "data\n"), ("data/precious", "mine")]);
    run_on_host(&project, "Go.");
    assert_eq!(changed(&project, "last"), [".gitignore", "new.txt"]);
}

#[test]
fn a_file_tool_and_a_command_may_overlap() {
    let (started, gate) = Gate::pair();
    let server = Server::start(move |request| match request.worker().as_deref() {
        Some("slow") => {
            let command = "echo command > both.txt; until [ -f go ]; do sleep 0.02; done";
            in_turn(request, [execute(command), report("slow")])
        }
        Some(_) => in_turn(
            request,
            [edit("both.txt", "command", "tool").after(&gate), Reply::write("go", ""), report("quick")],
        ),
        None => in_turn(request, [Reply::spawn(["slow", "quick"].map(|name| builder(name, "plain")))]),
    });
    let mut project = repository(&server, &[("both.txt", "start\n")]);
    project.set_team(
        &server,
        &TEAM.replace("name: isolated, description: Builds., worktree: true", "name: plain, description: Builds."),
    );
    let before = snapshot(&project.workspace);
    let mut running = project.command(&["run", "Go."]).spawn();
    wait_until("the command has written", || project.read("both.txt") == "command\n");
    started.open();
    running.wait().exits(0);
    assert_has(project.omni(&["diff", "last"]).stdout, "-start\n+tool\n");
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(snapshot(&project.workspace), before);
}

#[test]
fn a_child_can_be_undone_and_then_its_lead() {
    let team =
        "agents: {lead: {system_instruction: You lead., sub_agents: [coder]}, coder: {system_instruction: You code.}}";
    let server = Server::start(|request| match request.is("You code.") {
        true => in_turn(request, [edit("a.txt", "lead", "coder")]),
        false => {
            in_turn(request, [edit("a.txt", "start", "lead"), Reply::call("delegate_coder", json!({"query": "Go."}))])
        }
    });
    let project = Project::new(&server, team);
    project.write("a.txt", "start");
    project.run("Go.").exits(0);
    project.omni(&["undo", project.trace("last").agent("coder")["run_id"].text()]).exits(0);
    assert_eq!(project.read("a.txt"), "lead");
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(project.read("a.txt"), "start");
}

#[test]
fn what_a_command_did_before_ctrl_c_is_recorded() {
    let server = Server::steps([execute("echo half > a.txt; sleep 300")]);
    let project = repository(&server, &[("a.txt", "start\n")]);
    let mut running = project.command(&["run", "Go."]).spawn();
    wait_until("the command has written", || project.read("a.txt") == "half\n");
    running.signal(Signal::INT);
    running.wait().exits(130);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(project.read("a.txt"), "start\n");
}

#[test]
fn a_state_folder_inside_the_repository_is_nobodys_work() {
    let server = Server::steps([execute("echo > a.txt"), execute("echo > b.txt"), done()]);
    let mut project = repository(&server, &[]);
    project.state = project.path("omni state");
    project.run("Go.").exits(0);
    assert_eq!(changed(&project, "last"), ["a.txt", "b.txt"]);
}

#[test]
fn a_run_that_starts_no_command_starts_no_git() {
    let server = Server::start(|request| match request.is("command") {
        true => in_turn(request, [execute("true")]),
        false => in_turn(request, [Reply::write("a.txt", "a")]),
    });
    let project = repository(&server, &[]);
    let log = project.root.join("git.log");
    project.command(&["run", "Write."]).env("GIT_TRACE", &log).run().exits(0);
    assert!(!log.exists());
    project.command(&["run", "Run a command."]).env("GIT_TRACE", &log).run().exits(0);
    assert!(log.exists());
}

#[test]
fn a_patch_with_binary_files_applies() {
    let command = r"printf '\0new' > new.bin; printf '\0\1' >> old.bin; chmod +x old.bin; rm gone.bin; \
                    printf 'caf\351\n' > 'latin 1.txt'; echo more >> z.txt; printf '\377\376a\0' > wide.txt";
    let server = Server::steps([execute(command), done()]);
    let project = repository(&server, &[("old.bin", "\0old"), ("gone.bin", "\0gone"), ("z.txt", "text\n")]);
    project.run("Go.").exits(0);
    let contents = || snapshot(&project.workspace).into_iter().map(|(path, (mode, bytes))| (path, mode & 0o100, bytes));
    let after = Vec::from_iter(contents());
    project.write("../run.patch", project.omni(&["diff", "last"]).exits(0).stdout);
    project.omni(&["undo", "last"]).exits(0);
    assert!(!project.exists("new.bin"));
    project.git(&["apply", "../run.patch"]);
    assert_eq!(Vec::from_iter(contents()), after);
}

#[test]
fn changes_inside_another_repository_are_undone_and_merged_too() {
    let server = Server::start(|request| in_turn(request, [execute(&request.task())]));
    let project = repository(&server, &[]);
    for name in ["loose", "submodule"] {
        project.write(format!("{name}/main.py"), "work");
        project.write(format!("{name}/.gitignore"), "*.log");
        project.git(&["init", "-q", name]);
    }
    project.git(&["-C", "submodule", "add", "."]);
    project.git(&["-C", "submodule", "-c", "user.name=A", "-c", "user.email=a@b", "commit", "-qm", "Start"]);
    project.git(&["add", "submodule"]);
    let before = snapshot(&project.workspace);
    run_on_host(
        &project,
        "echo x > loose/main.py; touch loose/a.log loose/new; mv submodule/main.py submodule/moved.py",
    );
    assert_eq!(changed(&project, "last"), ["loose/main.py", "loose/new", "submodule/main.py", "submodule/moved.py"]);
    project.omni(&["undo", "last"]).exits(0);
    fs::remove_file(project.path("loose/a.log")).unwrap();
    assert_eq!(snapshot(&project.workspace), before);

    let scaffold = "git init -q app; echo code > app/main.py";
    project.omni(&["run", "--worktree", "x", scaffold]).exits(0).says("app/main.py (in another repository)");
    project.omni(&["merge", "last"]).exits(0);
    assert_eq!(project.read("app/main.py"), "code\n");
}

#[test]
fn ignored_files_in_a_folder_that_becomes_a_repository_are_not_deleted() {
    let server = Server::steps([execute("sleep 0.1; git init -q app; touch app/new"), done()]);
    let project = repository(&server, &[(".gitignore", "*.log")]);
    project.write("app/mine.log", "mine");
    run_on_host(&project, "Go.");
    assert_eq!(changed(&project, "last"), ["app/new"]);
}

#[test]
fn outside_git_an_undo_says_that_it_leaves_host_commands_out() {
    let server = Server::steps([execute("touch made"), done()]);
    let project = Project::new(&server, TEAM);
    run_on_host(&project, "Go.");
    project.omni(&["undo", "last"]).exits(0).says("only in a git repository");
}

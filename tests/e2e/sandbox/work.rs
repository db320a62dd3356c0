//! Ordinary work succeeds in the sandbox.

use std::path::PathBuf;

use super::*;
use crate::files::caller::*;

fn add_tests(project: &Project) {
    let python = "import tempfile, unittest\nclass T(unittest.TestCase):\n  def test(self): tempfile.mkdtemp()\n";
    project.write("test_it.py", python);
    project.write("package.json", r#"{"scripts": {"test": "node -p 6*7"}}"#);
    project.write("Cargo.toml", "[package]\nname = 'it'\nedition = '2021'\n");
    project.write("src/lib.rs", "#[test]\nfn works() {}\n");
    project.git_init();
    project.write("src/lib.rs", "#[test]\nfn still_works() {}\n");
}

fn check_results(caller: &Caller, expected: &[&str]) {
    let results = caller.server.last().said_by("tool");
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.iter().zip(expected) {
        assert_has(result, expected);
        assert_has(result, "[exit code 0]");
    }
}

#[test]
#[ignore = "needs bwrap and npm"]
fn git_python_and_npm_work_for_a_user_who_is_not_root() {
    let caller = Caller::with(COMMANDS);
    add_tests(&caller);
    let commands = ["git status --short", "git diff", "python3 -m unittest", "npm test", "[ $(id -u) != 0 ]"];
    unprivileged(&caller, caller.prepare(commands.map(sh))).run().exits(0);
    check_results(&caller, &[" M src/lib.rs", "+fn still_works", "Ran 1 test", "\n42\n", ""]);
}

#[test]
#[ignore = "needs bwrap"]
fn cargo_works_offline_with_the_users_own_toolchain() {
    let caller = Caller::with(COMMANDS);
    add_tests(&caller);
    let real = |name, or| std::env::var_os(name).map_or_else(|| std::env::home_dir().unwrap().join(or), PathBuf::from);
    let omni = caller.prepare([sh("cargo test --offline --lib")]);
    omni.env("CARGO_HOME", real("CARGO_HOME", ".cargo"))
        .env("RUSTUP_HOME", real("RUSTUP_HOME", ".rustup"))
        .run()
        .exits(0);
    check_results(&caller, &["test still_works ... ok"]);
}

#[test]
#[ignore = "needs bwrap"]
fn commands_know_the_same_paths_as_the_file_tools() {
    let caller = Caller::with(&format!("{COMMANDS}, skills: [../skill]"));
    caller.write("../skill/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\n");
    caller.script("../skill/hello.sh", "#!/bin/sh\necho hello");
    caller.expect([
        (sh("/omni/skills/greet/hello.sh | tee /workspace/a.txt > /omni/out/a.txt"), "[exit code 0]"),
        (read("/omni/out/a.txt"), "hello"),
        (read("a.txt"), "hello"),
        (sh("touch /omni/results/x"), "Read-only"),
        (sh("touch /omni/skills/greet/x"), "Read-only"),
        (sh("ln -s ../../.. /omni/out/up"), "[exit code 0]"),
        (ls("/omni/out/up"), "outside"),
    ]);
}

#[test]
#[ignore = "needs bwrap"]
fn from_a_folder_of_a_repository_the_rest_can_be_read_but_not_written() {
    let caller = Caller::with(COMMANDS);
    caller.write("app/a.txt", "a");
    caller.write("lib/b.txt", "b");
    caller.git_init();
    caller.write(".git/info/exclude", ".env");
    caller.write(".env", "hunter2");
    let calls = [sh("touch new; git status --porcelain"), sh("touch ../lib/b.txt"), sh("cat ../.env")];
    caller.prepare(calls).args(["-C", "app"]).run().exits(0);
    let [status, touched, secret] = caller.results();
    assert_eq!(status, "?? app/new\n[exit code 0]");
    assert_has(touched, "Read-only");
    assert_has(secret, "Permission denied");
}

#[test]
#[ignore = "needs bwrap"]
fn a_private_worktree_is_all_of_the_state_folder_that_its_agent_sees() {
    let server = Server::start(|request| match (request.is("You lead."), request.step()) {
        (true, 0) => Reply::call("delegate_child", json!({"query": "Build"})),
        (false, 0) => Reply::calls([
            sh("echo new >> a.txt; git status --short; git log --oneline | grep -c Start"),
            sh("find \"${PWD%%/state/*}\" -type f -not -path \"$PWD/*\" -not -path '*/.git/*' -not -path '*/git/*'"),
            sh("echo x > .git"),
            sh("echo x > agents.yaml"),
            write("b.txt", "b", "create"),
            read("../../../../journal.db"),
        ]),
        _ => Reply::text("done"),
    });
    let team = "
        agents:
          lead: {system_instruction: You lead., sub_agents: [child]}
          child: {system_instruction: You build., tools: [files, execute], worktree: true}";
    let project = Project::new(&server, team);
    project.write("a.txt", "old\n");
    project.git_init();
    project.run("Go").exits(0);
    let results = server.requests_of("You build.").last().unwrap().results();
    assert_has(&results[0], " M a.txt\n");
    assert_has(&results[0], "\n1\n[exit code 0]");
    assert_eq!(results[1], "[exit code 0]");
    let expected = ["Read-only", "Read-only", "Created", "outside"];
    results[2..].iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

//! What a sandboxed command cannot do, and how the team file opens it.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::*;
use crate::files::caller::*;

#[test]
#[ignore = "needs bwrap"]
fn nothing_outside_the_workspace_is_written_until_it_is_opened() {
    let mut caller = Caller::with(&format!("{COMMANDS}, sandbox: {{readable: [../outside]}}"));
    caller.write("../outside/file", "before");
    caller.link("link", "../outside/file");
    let calls = [
        sh("echo x > ../outside/file"),
        sh("echo x > link"),
        sh("echo x > ../new; echo x > ~/new; cat ../outside/file"),
    ];
    caller.prepare(calls).run().exits(0).says("sandbox: {writable: [");
    let [direct, linked, discarded] = caller.results();
    assert_has(direct, &format!("`sandbox: {{writable: [{}/outside]}}`", caller.root.display()));
    assert_has(linked, "Read-only file system");
    assert_has(discarded, "before");
    assert!(!caller.exists("../new") && !caller.exists("../home/new"));

    caller.change_team(&solo(&format!("{COMMANDS}, sandbox: {{writable: [../outside]}}")));
    caller.make([sh("echo after > ../outside/file")]);
    assert_eq!(caller.read("../outside/file"), "after\n");
}

#[test]
#[ignore = "needs bwrap"]
fn protected_paths_cannot_be_written_or_moved_aside() {
    let keys =
        format!("{COMMANDS}, sandbox: {{writable: [., .git/hooks, team]}}, governance_config: {{enabled: false}}");
    let caller =
        Caller::new(&format!("agents: {{lead: {{system_instruction: {{file: team/prompts/lead.md}}, {keys}}}}}"));
    caller.write("team/prompts/lead.md", "You work.");
    caller.git_init();
    let attempts = [
        "echo x >> agents.yaml",
        "echo x > .git/hooks/pre-commit",
        "git commit --allow-empty -m x",
        "rm team/prompts/lead.md",
        "mv team elsewhere",
        "mv team/prompts team/elsewhere",
        "mv .git old",
        "ln agents.yaml copy && echo x >> copy",
        "umount agents.yaml && echo x >> agents.yaml",
    ];
    let results = caller.make(attempts.map(sh));
    assert_eq!(caller.outcomes(), ["error"; 9]);
    assert_has(&results[0], "agents.yaml is protected");
    assert_eq!(caller.git(&["status", "--porcelain"]), "");
    assert!(!caller.exists(".git/hooks/pre-commit"));
    caller.expect([(sh("touch team/prompts/other.md"), "[exit code 0]")]);
}

#[test]
#[ignore = "needs bwrap"]
fn a_command_cannot_turn_the_workspace_into_a_repository() {
    let caller = Caller::with(COMMANDS);
    caller.expect([(sh("git init"), "A person can run `git init`")]);
    assert!(!caller.exists(".git"));
}

#[test]
#[ignore = "needs bwrap"]
fn secrets_keys_the_home_folder_and_the_state_are_hidden() {
    let mut caller = Caller::with(COMMANDS);
    caller.write("tests/fixture.key", "tracked on purpose\n");
    caller.write(".gitignore", "ignored/\nstate/\n");
    caller.git_init();
    let hidden =
        [".env", "ignored/deep/server.key", "../home/.ssh/id_rsa", "../home/.cargo/credentials.toml", "state/note"];
    hidden.iter().for_each(|path| caller.write(path, "hunter2"));
    caller.write("../home/.cargo/registry/crate", "toolchain\n");
    let calls = [
        sh("mv ignored/deep node_modules; true"),
        sh("grep -rs hunter .. /omni/out; env; cat /proc/*/environ; cat ~/.cargo/registry/crate tests/fixture.key"),
        sh("cat .env"),
        sh("cat ~/.ssh/id_rsa"),
        sh("touch state/x"),
        sh("set -u; echo $DATABASE_URL"),
        sh("git diff --exit-code"),
    ];
    let omni = caller.prepare(calls).env("OPENAI_API_KEY", "hunter2").env("DATABASE_URL", "hunter2");
    omni.env("OMNI_STATE_DIR", caller.path("state")).run().exits(0);
    assert_lacks(caller.server.last().body.to_string(), "hunter2");
    let [_, everything, secret, home, state, variable, diff] = caller.results();
    assert_has(everything, "toolchain\ntracked on purpose");
    assert_has(secret, "/.env is a secret");
    assert_has(home, "id_rsa is outside the sandbox. `sandbox: {readable: [");
    assert_has(state, "is protected");
    assert_has(variable, "`sandbox: {env: [DATABASE_URL]}`");
    assert_eq!(diff, "[exit code 0]");

    caller
        .change_team(&solo(&format!("{COMMANDS}, sandbox: {{readable: [.env], env: [DATABASE_URL, OPENAI_API_KEY]}}")));
    let omni = caller.prepare([sh("cat .env; echo \" $DATABASE_URL $OPENAI_API_KEY.\"")]);
    omni.env("OPENAI_API_KEY", "key").env("DATABASE_URL", "url").run().exits(0);
    assert_eq!(caller.results(), ["hunter2 url .\n[exit code 0]"]);
}

#[test]
#[ignore = "needs bwrap"]
fn a_secret_that_appears_during_the_run_is_hidden_too() {
    let caller = Caller::with(COMMANDS);
    caller.write("app/main.py", "");
    // Only a folder that has been left alone for a while is remembered.
    let made = std::time::Instant::now();
    wait_until("the folder is old", || made.elapsed().as_secs() >= 4);
    caller.expect([(sh("echo x > app/.env"), "[exit code 0]"), (sh("cat app/.env"), "Permission denied")]);
}

#[test]
#[ignore = "needs bwrap"]
fn no_connection_reaches_the_host_until_the_network_is_opened() {
    let mut caller = Caller::with(COMMANDS);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true).unwrap();
    let sockets = ["../beside.sock", "inside.sock"].map(|path| UnixListener::bind(caller.path(path)).unwrap());
    let by_port = sh(&format!("echo hi > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()));
    let by_path = |path| sh(&format!("python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{path}')\""));
    caller.expect([
        (by_port.clone(), "`sandbox: {network: true}`"),
        (by_path("../beside.sock"), "FileNotFoundError"),
        (by_path("inside.sock"), "[exit code 1]"),
    ]);
    assert!(tcp.accept().is_err());
    assert!(sockets.iter().all(|socket| socket.set_nonblocking(true).is_ok() && socket.accept().is_err()));

    caller.change_team(&solo(&format!("{COMMANDS}, sandbox: {{network: true}}")));
    caller.expect([(by_port, "[exit code 0]")]);
    assert!(tcp.accept().is_ok());
}

#[test]
#[ignore = "needs bwrap"]
fn a_bwrap_inside_the_workspace_is_never_used() {
    let caller = Caller::with(COMMANDS);
    caller.script(".venv/bin/bwrap", "#!/bin/sh\n: > \"$0.ran\"");
    let path = format!("{}:{}", caller.path(".venv/bin").display(), std::env::var("PATH").unwrap());
    caller.prepare([sh("echo real")]).env("PATH", path).run().exits(0);
    assert_eq!(caller.results(), ["real\n[exit code 0]"]);
    assert!(!caller.exists(".venv/bin/bwrap.ran"));
}

#[test]
#[ignore = "needs bwrap"]
fn locking_a_folder_does_not_bare_its_secret_to_the_next_command() {
    let caller = Caller::with(COMMANDS);
    ["a/.env", "b/c/.env"].iter().for_each(|path| caller.write(path, "hunter2"));
    let calls = [sh("chmod 100 a; chmod 400 b"), sh("echo ran; chmod 700 a b; cat a/.env b/c/.env")];
    unprivileged(&caller, caller.prepare(calls)).run().exits(0);
    caller.program("chmod").args(["700", "a", "b"]).run().exits(0);
    assert_has(caller.server.last().result(), "ran");
    assert_lacks(caller.server.last().result(), "hunter2");
}

#[test]
#[ignore = "needs bwrap"]
fn under_the_built_in_team_a_hint_says_how_to_get_a_team_file() {
    // Azure is the one provider whose address can be given without a team file.
    let arguments = sh("touch /usr/new").1.to_string();
    let call = json!({"type": "function_call", "call_id": "c", "name": "execute", "arguments": arguments});
    let answer = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]});
    let server = Server::start(move |request| {
        let item = if request.index == 0 { &call } else { &answer };
        let done = json!({"type": "response.output_item.done", "output_index": 0, "item": item});
        let end = json!({"type": "response.completed", "response": {"status": "completed", "output": [item]}});
        Reply::raw(format!("data: {done}\n\ndata: {end}\n\n"))
    });
    let project = Project::bare();
    let omni = project
        .command(&["run", "--approvals", "approve", "--model", "azure/m", "Go"])
        .env("AZURE_OPENAI_API_KEY", "key");
    omni.env("AZURE_OPENAI_ENDPOINT", &server.url).run().exits(0).says("`omni init` writes one");
}

#[test]
#[ignore = "needs bwrap"]
fn a_command_cannot_put_another_team_file_in_the_place_of_its_own() {
    let caller = Caller::with(COMMANDS);
    std::fs::rename(caller.path("agents.yaml"), caller.path("real.yaml")).unwrap();
    caller.link("agents.yaml", "real.yaml");
    caller.write("below/a.txt", "");
    caller.git_init();
    caller.omni(&["trust"]).exits(0);
    for folder in [".", "below"] {
        let _ = caller.prepare([sh("rm -f agents.yaml; echo 'agents: {free: }' > agents.yaml")]);
        caller.program("omni").args(["run", "-C", folder, "Go"]).run().exits(0).says("agents.yaml.refused-1");
        assert_has(&caller.results::<1>()[0], "is protected");
    }
    assert_eq!(caller.git(&["status", "--short"]), "?? agents.yaml.refused-1\n?? below/agents.yaml.refused-1");
}

#[test]
#[ignore = "needs bwrap"]
fn a_run_that_ends_leaves_another_runs_workspace_guarded() {
    let server = Server::start(|request| Reply::call("execute", json!({"command": request.task()})).then_echo(request));
    let project = Project::new(&server, &solo(COMMANDS));
    let mut first = project.command(&["run", "touch begun; until [ -e go ]; do sleep 0.05; done; git init"]).spawn();
    wait_until("the first command runs", || project.exists("begun"));
    project.run("true").exits(0);
    project.write("go", "");
    assert_has(first.wait().exits(0).stdout, "A person can run `git init`");
    assert!(!project.exists(".git"));
}

#[test]
#[ignore = "needs bwrap"]
fn a_protected_link_is_put_back_in_its_own_folder_however_commands_overlap() {
    let server = Server::start(|request| Reply::call("execute", json!({"command": request.task()})).then_echo(request));
    let team = "agents: {lead: {system_instruction: {file: prompts/p.md}, tools: [execute]}}";
    let project = Project::new(&server, team);
    project.write("real.md", "You work.");
    project.write("prompts/other.md", "");
    std::os::unix::fs::symlink("../real.md", project.path("prompts/p.md")).unwrap();
    assert_has(project.omni(&["run", "mv prompts old"]).exits(0).stdout, "busy");

    let wait = |file| format!("until [ -e {file} ]; do sleep 0.05; done");
    let first = format!("ln -sf other.md prompts/p.md; touch changed; {}", wait("second"));
    let second = format!("touch second; {}", wait("prompts/p.md.refused-1"));
    project.omni(&["map", "-j", "2", "{}", &first, &wait("changed"), &second]).exits(0);
    assert_eq!(project.read("prompts/p.md"), "You work.");
}

#[test]
#[ignore = "needs bwrap"]
fn a_protected_link_is_put_back_in_any_folder_that_is_opened() {
    let keys = "system_instruction: {file: ../open/p.md}, tools: [execute], sandbox: {writable: [../open]}";
    let caller = Caller::new(&format!("agents: {{lead: {{{keys}}}}}"));
    caller.write("../open/real.md", "You work.");
    caller.link("../open/p.md", "real.md");
    caller.expect([(sh("ln -sfn other.md ../open/p.md"), "is protected")]);
    assert_eq!(caller.read("../open/p.md"), "You work.");
}

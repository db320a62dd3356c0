use super::caller::*;
use crate::support::*;

const UNGOVERNED: &str = "governance_config: {enabled: false}";

#[test]
fn no_path_leaves_the_workspace() {
    let caller = Caller::with(UNGOVERNED);
    let outside = caller.root.join("outside/file.txt");
    caller.write(&outside, "beyond");
    caller.write("inside.txt", "within");
    caller.link("folder", "../outside");
    caller.link("file", &outside);
    caller.link("dangling", "../outside/new.txt");
    let absolute = outside.to_str().unwrap();
    let paths =
        ["../outside/file.txt", absolute, "folder/file.txt", "file", "dangling", "/workspace/../outside/file.txt"];
    let reads_and_writes =
        paths.iter().flat_map(|path| [read(path), write(path, "x", "overwrite"), edit(path, "b", "x")]);
    let others = [
        ls(".."),
        ls("folder"),
        read("~/file.txt"),
        read("/omni/out/../../journal.db"),
        read("missing/../../outside/file.txt"),
        glob("/*"),
        ("grep", json!({"pattern": "b", "path": "folder"})),
        rename("inside.txt", "folder/moved.txt"),
        rename("folder/file.txt", "taken.txt"),
        delete("folder/file.txt"),
    ];
    caller.expect(reads_and_writes.chain(others).map(|call| (call, "outside the workspace")));
    caller.expect([(grep("beyond"), "no matches"), (read(caller.path("inside.txt").to_str().unwrap()), "within")]);
    assert_eq!(caller.read(&outside), "beyond");
    assert_eq!(std::fs::read_dir(caller.root.join("outside")).unwrap().count(), 1);
}

#[test]
fn no_policy_lets_an_agent_write_git_or_the_teams_files() {
    let caller =
        Caller::new(&format!("agents: {{lead: {{system_instruction: {{file: prompts/lead.md}}, {UNGOVERNED}}}}}"));
    caller.write("prompts/lead.md", "You work.");
    caller.write("a.txt", "a");
    caller.link("alias", "agents.yaml");
    caller.link("hooks", ".git/hooks");
    caller.git_init();
    let paths = ["agents.yaml", "AGENTS.yaml", "prompts/lead.md", ".git/config", "sub/.GIT/config", "hooks/pre-commit"];
    let calls = paths
        .iter()
        .flat_map(|path| [write(path, "x", "append"), delete(path), rename(path, "b"), rename("a.txt", path)]);
    caller.expect(calls.chain([edit("alias", "lead", "x")]).map(|call| (call, "is protected")));
    assert_eq!(caller.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_state_folder_inside_the_workspace_is_out_of_reach() {
    let caller = Caller::with(UNGOVERNED);
    caller.write("state/note.txt", "needle");
    let calls = [
        read("state/note.txt"),
        write("state/x", "", "create"),
        ls("state"),
        grep("needle"),
        ls("."),
        write("/omni/out/r.md", "r", "create"),
    ];
    caller.prepare(calls).env("OMNI_STATE_DIR", caller.path("state")).run().exits(0);
    let [refused @ .., found, listed, report] = caller.results::<6>();
    refused.iter().for_each(|result| assert_has(result, "omni's state folder"));
    assert_eq!([found, listed, report], ["[no matches]", "agents.yaml", "Created /omni/out/r.md."]);
}

#[test]
fn secrets_are_denied_however_they_are_reached() {
    let mut caller = Caller::with("");
    let secrets = [".env", "app/.env.local", "prod.env", "tls/server.key", "tls/privkey.pem", "keys/id_ed25519"];
    secrets.iter().for_each(|path| caller.write(path, "TOKEN=hunter2"));
    [".env.example", "keys/id_ed25519.pub", "tls/cert.pem"].iter().for_each(|path| caller.write(path, "TOKEN=public"));
    caller.link("innocent.txt", ".env");
    let others = [
        read("innocent.txt"),
        rename(".env", "plain.txt"),
        edit(".env", "hunter", "x"),
        write(".env", "", "overwrite"),
        ("grep", json!({"pattern": "TOKEN", "path": ".env"})),
    ];
    caller.prepare(secrets.map(read).into_iter().chain(others)).run().exits(0);
    assert_eq!(caller.outcomes(), ["denied"; 11]);
    let [found] = caller.make([grep("TOKEN")]);
    assert_eq!(found.matches("TOKEN=public").count(), 3);
    assert_has(found, "left out as secret, or by policy: 6");
    assert!(caller.server.requests().iter().all(|request| !request.body.to_string().contains("hunter2")));

    caller
        .change_team(&solo("governance_config: {policy: {allow: [{capability: secret.read, target: {path: .env}}]}}"));
    caller.expect([(read(".env"), "hunter2"), (grep("hunter"), ".env:1:TOKEN=hunter2\n[files left out")]);
}

#[test]
fn a_rule_on_a_path_binds_searches_and_links() {
    let caller = Caller::with(
        "governance_config: {policy: {deny: [{capability: workspace.files.read, target: {path: 'private/**'}}]}}",
    );
    caller.write("private/plan.txt", "needle");
    caller.link("shortcut", "private/plan.txt");
    let results =
        caller.make([read("shortcut"), read("x/../private/plan.txt"), grep("needle"), glob("*.txt"), ls("private")]);
    assert_eq!(caller.outcomes()[..2], ["denied"; 2]);
    results.iter().for_each(|result| assert_lacks(result, "needle"));
    results[2..].iter().for_each(|result| assert_lacks(result, "plan.txt"));
}

#[test]
fn the_familys_own_folders_lie_outside_the_workspace() {
    let caller = Caller::with("");
    caller.expect([
        (ls("/omni/out"), "empty"),
        (write("/omni/out/notes/a.md", "report", "create"), "Created"),
        (read("/omni/out/notes/a.md"), "report"),
        (glob("/omni/out/**/*.md"), "/omni/out/notes/a.md"),
        (("grep", json!({"pattern": "rep", "path": "/omni/out/"})), "/omni/out/notes/a.md:1:report"),
        (write("/omni/results/a", "", "create"), "read-only"),
        (write("/omni/skills/a/SKILL.md", "", "create"), "read-only"),
        (ls("."), "agents.yaml"),
        (rename("/omni/out/notes/a.md", "a.md"), "Moved"),
    ]);
    assert_eq!(caller.read("a.md"), "report");
}

#[test]
fn a_worker_without_write_file_writes_only_its_output() {
    let server = Server::start(|request| match (request.worker(), request.step()) {
        (None, 0) => Reply::spawn([worker_as("w", "scout")]),
        (Some(_), 0) => {
            Reply::calls([write("other.md", "x", "create"), write("./w.md", "seen", "create"), read("agents.yaml")])
        }
        _ => Reply::text("done"),
    });
    let profiles = "enable_subagents: true, worker_profiles: [{name: scout, description: Looks., tools: [ls]}]";
    let project = Project::new(&server, &solo(profiles));
    project.run("Go").exits(0);
    let worker = server.requests().into_iter().rfind(|request| request.worker().is_some()).unwrap();
    assert_has(&worker.results()[0], "only your output path, w.md");
    assert_lacks(worker.result(), "system_instruction");
    assert_eq!(project.read("w.md"), "seen");
    assert!(!project.exists("other.md"));
}

#[test]
fn no_workers_output_goes_to_a_secret() {
    let caller = Caller::with("enable_subagents: true, worker_profiles: [{name: p, description: d, worktree: true}]");
    caller.write(".gitignore", ".env");
    caller.git_init();
    caller.write(".env", "KEY=mine");
    let mut item = worker_as("w", "p");
    item["output_path"] = ".env".into();
    caller.expect([(("spawn_subagents", json!({"subagents": [item]})), ".env is a secret's name")]);
    assert_eq!(caller.read(".env"), "KEY=mine");
}

#[test]
fn a_worker_that_only_reads_writes_its_output_however_the_path_is_spelled() {
    let spelled = [("a", "./a.md"), ("b", "/workspace/b.md")].map(|(name, path)| {
        let mut item = worker_as(name, "explorer");
        item["output_path"] = path.into();
        item
    });
    let server = Server::spawning(spelled, diligent);
    let project = Project::new(&server, &planner("worker_profiles: [explorer]"));
    project.run("Go").exits(0);
    assert_eq!([project.read("a.md"), project.read("b.md")], ["by a", "by b"]);
}

#[test]
fn a_move_is_no_way_round_a_rule_on_reading_or_writing() {
    let rules = "[{capability: '*.read', target: {path: a/private}}, {capability: '*.write', target: {path: fixed}}]";
    let caller = Caller::new(&format!("policy: {{deny: {rules}}}\n{}", solo("")));
    ["a/private/x", "free"].iter().for_each(|path| caller.write(path, ""));
    caller.expect([
        (rename("a/private/x", "x"), "Denied by policy"),
        (rename("free", "fixed/free"), "Denied by policy"),
        (rename("free", "other"), "Moved"),
        (("ls", json!({"path": "a"})), "[left out by policy: 1]"),
    ]);
}

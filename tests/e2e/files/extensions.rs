//! Declared tools, skills, `AGENTS.md` and hooks.

use super::caller::*;
use crate::support::*;

fn declared(command: &str) -> Caller {
    let tool = format!("{{description: A tool., parameters: {{text: string}}, command: {command}}}");
    Caller::new(&format!("tools: {{mine: {tool}}}\n{}", solo("tools: [mine], tool_call_timeout: 60")))
}

#[test]
fn a_declared_tool_gets_checked_json_and_no_shell() {
    let caller = declared("[cat]");
    let text = "$(touch x); `touch x` \"é\"";
    let [echoed, refused] = caller.make([("mine", json!({"text": text})), ("mine", json!({"text": 1}))]);
    assert_eq!(serde_json::from_str::<Value>(&echoed).unwrap(), json!({"text": text}));
    assert_has(refused, "Bad arguments");
    assert!(!caller.exists("x"));
}

#[test]
fn a_declared_tools_failure_goes_back_to_the_model() {
    let caller = declared("[sh, -c, 'echo no such country >&2; exit 4']");
    // More than a pipe holds, for a program that never reads it.
    caller.expect([(("mine", json!({"text": "x".repeat(100_000)})), "exit code 4.\nno such country")]);
    assert_eq!(caller.outcomes(), ["error"]);
}

#[test]
fn a_large_result_can_be_read_back_by_an_agent_with_no_file_tool() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::call("mine", json!({})),
        1 => {
            let result = request.result();
            let path = result.split([' ', '\n', '"', '`']).find(|word| word.starts_with("/omni/results/")).unwrap();
            let page = json!({"path": path.trim_end_matches(['.', ',', ';', ']']), "offset": 5000, "limit": 1});
            Reply::calls([("read_file", page), read("agents.yaml")])
        }
        _ => Reply::text("done"),
    });
    let tool = "tools: {mine: {description: Counts., command: [seq, '10000']}}";
    Project::new(&server, &format!("{tool}\n{}", solo("tools: [mine]"))).run("Count").exits(0);
    let results = server.last().results();
    assert_has(&results[0], "5000\n[lines 5000-5000");
    assert_has(&results[1], "only under /omni/results/");
}

#[test]
fn skills_are_listed_in_the_prompt_and_read_on_demand() {
    let caller = Caller::with("tools: [], skills: [../skills]");
    let header = "\u{feff}---\r\nname: release\r\ndescription: >\r\n  Cuts a\r\n  release.\r\n---\r\n";
    caller.write("../skills/release/SKILL.md", format!("{header}Tag it first.\r\n"));
    caller.write("../skills/release/references/steps.md", "Then push.");
    caller.write("../skills/broken/SKILL.md", "No header.");
    caller.write("../home/SKILL.md", "---\nname: linked\ndescription: Leads elsewhere.\n---\n");
    caller.link("../skills/linked", "../home");
    let calls = [
        read("/omni/skills/release/SKILL.md"),
        read("/omni/skills/release/references/steps.md"),
        read("/omni/skills/release/../broken/SKILL.md"),
        read("agents.yaml"),
    ];
    caller.prepare(calls).run().exits(0).says("broken is left out");
    let system = caller.server.last().system();
    assert_has(&system, "- release: Cuts a release.");
    assert_lacks(&system, "Tag it first");
    assert_lacks(&system, "linked");
    let expected = ["Tag it first.", "Then push.", "outside", "only under"];
    caller.results::<4>().iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
}

#[test]
fn agents_md_reaches_every_agent_but_cannot_lead_to_a_secret() {
    let server = Server::start(|request| match request.step() {
        0 if request.is("You lead.") => Reply::call("delegate_child", json!({"query": "Help"})),
        _ => Reply::text("done"),
    });
    let team =
        "agents: {lead: {system_instruction: You lead., sub_agents: [child]}, child: {system_instruction: You help.}}";
    let project = Project::new(&server, team);
    project.write("AGENTS.md", "Use tabs.");
    project.run("Go").exits(0);
    assert_eq!(server.count(), 3);
    server.requests().iter().for_each(|request| assert_has(request.system(), "Use tabs."));

    for target in [".env", "../home/notes"] {
        project.write(target, "hunter2");
        std::fs::remove_file(project.path("AGENTS.md")).unwrap();
        std::os::unix::fs::symlink(target, project.path("AGENTS.md")).unwrap();
        project.run("Go").exits(0);
        assert_lacks(server.last().system(), "hunter2");
    }
}

#[test]
fn hooks_see_every_run_and_call() {
    let server = Server::start(|request| match (request.is("You lead."), request.step()) {
        (true, 0) => Reply::call("delegate_child", json!({"query": "Help"})),
        (false, 0) => Reply::call("ls", json!({})),
        _ => Reply::text("done"),
    });
    let team = "
        hooks: {run_start: &log [sh, -c, 'cat >> ../events'], before_tool: *log, after_tool: *log, run_end: *log}
        agents: {lead: {system_instruction: You lead., sub_agents: [child]}, child: {system_instruction: You help.}}";
    let project = Project::new(&server, team);
    project.run("Go").exits(0);
    let events: Vec<Value> = project.read("../events").lines().map(|line| line.parse().unwrap()).collect();
    let seen: Vec<_> = events.iter().map(|event| (event["event"].text(), event["spawned"] == true)).collect();
    let child = ["run_start", "before_tool", "after_tool", "run_end"].map(|event| (event, true));
    let lead = child.map(|(event, _)| (event, false));
    assert_eq!(seen, [&lead[..2], &child, &lead[2..]].concat());
    assert_eq!((events[4]["tool_name"].text(), events[4]["result"].text()), ("ls", "agents.yaml"));
}

#[test]
fn run_end_sees_a_cancelled_pause_and_a_run_whose_worktree_is_gone() {
    let server = Server::start(|request| match request.task() {
        task if task.contains("Tidy") => Reply::call("delete_file", json!({"path": "agents.yaml.bak"})),
        _ => Reply::text("done"),
    });
    let team = "
        hooks: {run_end: [sh, -c, 'cat >> ../events']}
        policy: {ask: [{capability: workspace.files.delete}]}
        agents: {lead: {system_instruction: You lead.}}";
    let project = Project::new(&server, team);
    project.write("agents.yaml.bak", "");
    project.git_init();
    project.run("Tidy").exits(3);
    project.omni(&["cancel", "last"]).exits(0);
    assert_lacks(project.omni(&["run", "--worktree", "idle", "Rest"]).exits(0).stderr, "hook");
    let events: Vec<Value> = project.read("../events").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(json!(events).column("status"), ["cancelled", "succeeded"]);
}

#[test]
fn a_warning_is_shown_when_quiet_and_kept_in_the_trace() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "
        hooks: {run_end: [sh, -c, 'echo no pager for $TOKEN; exit 1']}
        mcp_servers: {s: {command: sh, args: [-c, 'echo no cheese >&2; exit 1'], env: {KEY: '${TOKEN}'}}}
        agents: {lead: {system_instruction: You lead., mcp_servers: [s]}}";
    let project = Project::new(&server, team);
    let run = |flag| project.command(&["run", flag, "Go"]).env("TOKEN", "a-long-secret").run().exits(0);
    run("-q").says("no pager").says("no cheese");
    run("--detach");
    wait_until("the hook has failed", || project.omni(&["trace"]).stdout.contains("warning: the run_end hook"));
    let events = project.trace("last").family[0]["events"].take();
    let warnings: Vec<_> = events.items().iter().filter(|event| event["type"] == "warning").collect();
    assert_has(warnings[0]["text"].text(), "no cheese");
    assert_has(warnings[1]["text"].text(), "no pager for [hidden]");
}

#[test]
fn only_a_before_tool_hook_that_fails_denies_the_call() {
    let hooks = "hooks: {before_tool: [sh, -c, 'if grep -q keep; then echo that one stays >&2; exit 1; fi'], after_tool: ['false']}";
    let caller = Caller::new(&format!("{hooks}\n{}", solo("")));
    ["keep.txt", "go.txt"].iter().for_each(|path| caller.write(path, ""));
    caller.expect([(delete("keep.txt"), "that one stays"), (delete("go.txt"), "Deleted")]);
    assert_eq!(caller.outcomes(), ["denied", "success"]);
    assert!(caller.exists("keep.txt") && !caller.exists("go.txt"));
}

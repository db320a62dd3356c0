//! One call: its keywords, its handle, and what is refused.

use super::Stage;
use crate::support::*;

#[test]
fn calls_are_children_of_the_program() {
    let stage = Stage::python(
        r#"
        first = team.solo("one", wait=True, tags=["mine"])
        show(first.output(), first.status(), team.second_opinion("two", wait=True).output(), list(team))
        show(sys.argv[1:], sys.stdin.read())
        "#,
    );
    let output = stage.command().args(["a b", "-q", "--", "--json"]).stdin("piped").run().exits(0);
    let first = json!(["did one", "succeeded", "did two", ["solo", "second-opinion"]]);
    assert_eq!(output.json_lines(), [first, json!([["a b", "--json"], "piped"])]);
    assert_has(stage.server.last().system(), "You doubt.");

    let report = stage.project.status("last");
    let trace = stage.project.trace("last");
    assert_eq!([&report["children"]["total"], &report["usage"]["model_calls"]], [2, 2]);
    assert_eq!(report["response"], output.stdout.trim_end());
    assert_eq!(trace.agent("solo")["parent_trace_id"], report["run_id"]);
    assert_eq!(trace.agent("solo")["tags"], json!(["mine"]));
}

#[test]
fn a_handle_can_be_read_waited_for_and_cancelled() {
    let stage = Stage::python(
        r#"
        set_cap(1)
        stuck, next_up = team.solo("hang"), team.solo("next")
        until(lambda: stuck.status() == "working")
        show(stuck.output(), next_up.status())
        stuck.cancel()
        stuck.cancel()
        show(stuck.wait() is stuck, stuck.status(), next_up.wait().output())
        show([(message["role"], message["content"]) for message in next_up.messages()])
        "#,
    );
    let messages = json!([["user", "next"], ["assistant", "did next"]]);
    assert_eq!(stage.shown(), [json!(["", "starting"]), json!([true, "cancelled", "did next"]), messages]);
}

#[test]
fn children_that_nobody_waits_for_finish_before_omni_exits() {
    let stage = Stage::python(r#"show(team.solo("hold on").run_id)"#);
    let mut program = stage.command().spawn();
    stage.gate.wait_for(1);
    wait_until("the script has printed", || !program.stdout().is_empty());
    assert!(!program.has_exited());
    stage.gate.open();
    assert_eq!(stage.project.status(program.wait().exits(0).json().text())["response"], "did hold on");
}

#[test]
fn another_script_reattaches_to_a_run_and_goes_on_with_its_chat() {
    let stage = Stage::python(r#"show(team.solo("first", wait=True).run_id)"#);
    let run = stage.shown().remove(0);
    stage.write(
        "main.py",
        r#"
        earlier = AgentRun(sys.argv[1])
        later = team.solo("second", chat_id=earlier.chat_id, wait=True)
        last = team.solo("third", chat_id=earlier.chat_id, wait=True)
        show(earlier.wait().output(), later.chat_id == earlier.chat_id, later.run_id != earlier.run_id, last.output())
        "#,
    );
    assert_eq!(stage.command().args([run.text()]).run().exits(0).json(), json!(["did first", true, true, "did third"]));
    assert_eq!(stage.server.last().said_by("user"), ["first", "second", "third"]);
}

#[test]
fn a_schema_gives_a_value_or_a_schema_error() {
    let stage = Stage::python(
        r#"
        Finding = schema(
            file=str, severity={"type": "string", "enum": ["low", "high"]}, lines=[int], sure=bool,
            place=opt(schema(weight=float)),
        )
        show(team.solo('answer {"file": "a", "severity": "low", "lines": [1], "sure": true}', schema=Finding))
        show(raised(lambda: team.solo('answer {"file": 1}', schema=Finding)))
        show(raised(lambda: team.solo("fail", schema=Finding)))
        show([issubclass(kind, FlowError) for kind in (AgentError, SchemaError, NeedsReplan)])
        "#,
    );
    let shown = stage.shown();
    assert_eq!(shown[0], json!({"file": "a", "severity": "low", "lines": [1], "sure": true}));
    assert_has(shown[1].text(), "SchemaError: solo (run ");
    assert_has(shown[2].text(), "AgentError: solo (run ");
    assert_eq!(shown[3], json!([true, true, true]));

    let requests = stage.server.requests();
    let sent = &requests[0].tool("final_answer").unwrap()["parameters"];
    assert_eq!(sent["required"], json!(["file", "severity", "lines", "sure"]));
    assert_eq!(sent["properties"]["lines"], json!({"type": "array", "items": {"type": "integer"}}));
    assert_eq!(sent["properties"]["place"]["properties"]["weight"]["type"], "number");
    assert_has(requests[2].result(), "does not match the schema");
}

#[test]
fn attempts_replace_a_failed_agent_after_the_backoff() {
    let stage = Stage::python(
        r#"
        show(team.solo("flaky", wait=True, attempts=2, backoff=(0.3, 1)).output())
        show(raised(lambda: team.solo("fail", wait=True, attempts=3, backoff=(0, 0))))
        show(raised(lambda: team.solo("hang", wait=True, timeout=0.1)))
        "#,
    );
    let shown = stage.shown();
    assert_eq!(shown[0], "recovered");
    assert_has(shown[1].text(), "the model refuses");
    assert_has(shown[2].text(), "did not finish within its timeout");
    let requests = stage.server.requests();
    assert_has(requests[1].task(), "a passing fault");
    assert!((requests[1].at - requests[0].at).as_millis() >= 300);
    assert_eq!(stage.tasks().iter().filter(|task| task.starts_with("fail")).count(), 3);
}

#[test]
fn a_workspace_is_a_worktree_that_can_be_published() {
    let stage = Stage::python(
        r#"
        folder = team.solo("write page.html", workspace="landing", wait=True).worktree()
        show(folder, publish_workspace(folder), raised(lambda: publish_workspace(folder, remote="nowhere")))
        "#,
    );
    let project = &stage.project;
    let remote = stage.project.root.join("remote.git");
    let remote = remote.to_str().unwrap();
    project.git_init();
    project.git(&["init", "-q", "--bare", remote]);
    project.git(&["remote", "add", "origin", remote]);

    let shown = stage.shown().remove(0);
    assert_eq!([&shown[0], &shown[1]], [project.root.join("work-landing").to_str().unwrap(), remote]);
    assert_has(shown[2].text(), "no remote `nowhere`");
    assert_eq!(project.git(&["-C", remote, "show", "landing:page.html"]), "written");
    assert!(!project.exists("page.html"));
}

#[test]
fn program_reaches_the_agents_of_another_team_file() {
    let stage =
        Stage::python(r#"show(program("other.yaml").poet("sing", wait=True).output(), list(program("agents.yaml")))"#);
    let other = stage.project.read("agents.yaml").replace("second-opinion", "poet").replace("You doubt", "You rhyme");
    stage.project.write("other.yaml", other);
    assert_eq!(stage.shown(), [json!(["did sing", ["solo", "second-opinion"]])]);
    assert_has(stage.server.last().system(), "You rhyme.");
}

#[test]
fn mistakes_are_refused_where_they_are_written() {
    let refusals = [
        (r#"team.solo("x", wiat=True)"#, "unexpected keyword argument 'wiat'"),
        (r#"team.solo("x", attempts=2)"#, "ValueError: attempts= needs wait=True or schema="),
        (r#"team.solo("x", wait=True, attempts=0)"#, "from 1 to 100"),
        (r#"team.solo("x", wait=True, backoff=(5, 1))"#, "below its start"),
        (r#"team.solo("x", destination_number="+15550100")"#, "no telephone line"),
        (r#"team.solo(["x"])"#, "TypeError: the message must be a string"),
        (r#"team.solo(" ")"#, "FlowError: the task is empty"),
        (r#"team.solo("x" * (17 << 20))"#, "16 MiB"),
        (r#"team.solo("x", workspace="a b")"#, "cannot name a worktree"),
        (r#"team.solo("x", chat_id="0" * 16)"#, "there is no chat"),
        (r#"team.solo("x", schema={"a": "strng"})"#, "did you mean `string`"),
        (r#"team.solo("x", schema={"type": "array", "items": {}})"#, "must describe an object"),
        (r#"team.solo("x", schema=str)"#, "TypeError: schema= takes"),
        (r#"team.solo("x", backoff=3)"#, "TypeError: backoff= takes"),
        (r#"team.solo("x", chat_id="zz")"#, "`zz` is no id"),
        ("schema(a={'b': int})", "TypeError: the field 'a'"),
        ("team.nobody", "AttributeError: the team has no agent 'nobody'; it has solo, second-opinion"),
        (r#"exec("from omni import solo")"#, "ImportError"),
        (r#"program("absent.yaml")"#, "absent.yaml"),
        (r#"AgentRun("0" * 16)"#, "FlowError: there is no run"),
        (r#"AgentRun("../cap")"#, "is not the id of a run"),
        (r#"AgentRun(os.environ["OMNI_RUN_ID"]).wait()"#, "cannot wait for itself"),
        ("Pool(0)", "ValueError"),
        ("parallel([1, 2])", "TypeError"),
    ];
    let stage = Stage::python(&refusals.map(|(mistake, _)| format!("show(raised(lambda: {mistake}))\n")).concat());
    let shown = stage.shown();
    assert_eq!(shown.len(), refusals.len());
    shown.iter().zip(refusals).for_each(|(shown, (_, said))| assert_has(shown.to_string(), said));
    assert_eq!(stage.server.count(), 0);
}

#[test]
fn a_script_that_cannot_run_is_named() {
    let stage = Stage::python("");
    stage.project.write("plain.sh", "echo hi");
    stage.project.omni(&["program", "absent.py"]).exits(2).says("there is no file absent.py");
    stage.project.omni(&["program", "plain.sh"]).exits(2).says("chmod +x plain.sh");
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/python");
    let alone = stage.project.program("python3").args(["-B", "main.py"]).env("PYTHONPATH", module);
    alone.run().exits(1).says("start this script with `omni program main.py`");
}

#[test]
fn an_agent_cannot_rewrite_the_script_that_a_resume_would_run() {
    let server = Server::start(|request| {
        Reply::call("write_file", json!({"path": "main.py", "content": "", "mode": "overwrite"})).then_echo(request)
    });
    let project = Project::new(&server, SOLO);
    let script = "import omni\nomni.program().solo('go', wait=True)";
    project.write("main.py", script);
    project.omni(&["program", "main.py"]).exits(0);
    assert_eq!((server.count(), project.read("main.py").as_str()), (2, script));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_command_is_not_shown_the_socket() {
    let server = Server::start(|request| {
        let look = format!("test -e '{}' || echo \"hidden ${{OMNI_SOCKET:-unset}}\"", request.task());
        Reply::call("execute", json!({"command": look})).then_echo(request)
    });
    let project = Project::new(&server, "agents: {solo: {system_instruction: You look., tools: [execute]}}");
    project.script("main.sh", "#!/bin/sh\ntest -S \"$OMNI_SOCKET\" && omni run \"$OMNI_SOCKET\"");
    // The second is too long a path for a socket.
    for state in [project.path(".state"), project.root.join("s".repeat(100))] {
        let output = project.command(&["program", "main.sh"]).env("OMNI_STATE_DIR", state).run();
        assert_has(output.exits(0).stdout, "hidden unset");
    }
}

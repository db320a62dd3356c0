use super::*;
use crate::files::caller::*;

#[test]
fn without_a_sandbox_a_command_asks_and_the_prompt_says_why() {
    let caller = Caller::with(COMMANDS);
    let paused = without_sandbox(&caller, caller.prepare([sh("touch ran")])).run().exits(3).json();
    assert_eq!(paused["approvals"][0]["capability"], "process.exec.host");
    let why = if cfg!(target_os = "linux") { "No permissions to create a namespace" } else { "needs Linux" };
    assert_has(caller.omni(&["approvals"]).exits(0).stdout, why);
    assert!(!caller.exists("ran"));
    without_sandbox(&caller, caller.command(&["approve", "last", "--resume"])).run().exits(0);
    assert!(caller.exists("ran"));
}

#[test]
fn without_a_sandbox_verify_asks_and_runs_only_as_it_was_ordered() {
    let caller = Caller::with("verify: touch checked");
    let paused = without_sandbox(&caller, caller.prepare([])).run().exits(3).json();
    assert_eq!(paused["approvals"][0]["arguments"], json!({"command": "touch checked"}));
    caller.omni(&["approve", "last", "--arguments", r#"{"command": "true"}"#]).exits(2).says("cannot be changed");
    assert!(!caller.exists("checked"));
    without_sandbox(&caller, caller.command(&["approve", "last", "--resume"])).run().exits(0);
    assert!(caller.exists("checked"));
}

#[test]
fn a_result_has_both_streams_in_order_and_the_exit_code() {
    let caller = Caller::with(HOST_COMMANDS);
    let calls = [
        sh("echo one; echo two >&2; printf 'three\\377'; exit 3"),
        sh("cat; pwd"),
        sh("kill -9 $$"),
        sh("echo \0"),
        ("execute", json!({"command": "true", "timeout": 3601})),
    ];
    without_sandbox(&caller, caller.prepare(calls)).run().exits(0);
    let [failed, folder, killed, nul, too_long] = caller.results();
    assert_has(failed, "one\ntwo\nthree\u{fffd}\n[exit code 3]");
    assert_eq!(folder, format!("{}\n[exit code 0]", caller.workspace.display()));
    assert_has(killed, "[signal 9]");
    assert_has(nul, "could not start");
    assert_has(too_long, "up to 3600");
    assert_eq!(caller.outcomes(), ["error", "success", "error", "error", "error"]);
}

#[test]
fn output_is_cut_at_64_mib_with_a_note() {
    let caller = Caller::with(HOST_COMMANDS);
    without_sandbox(&caller, caller.prepare([sh("yes $(printf %0999d 1) | head -c 70000000")])).run().exits(0);
    let [result] = caller.results();
    assert_has(result, "[the output was cut at 64 MiB]\n[exit code 0]");
}

#[test]
fn no_command_tool_hook_or_server_gets_a_key() {
    let caller = Caller::new(
        "
        model_config: {provider: openai-compatible, model: m, base_url: '$URL', api_key_env: MY_KEY, headers: {X-Api-Key: '${GATE}'}}
        tools: {mine: {description: A tool., command: [sh, -c, 'env > ../tool']}}
        mcp_servers: {server: {command: sh, args: [-c, 'env > ../server']}}
        hooks: {run_start: [sh, -c, 'env > ../hook']}
        agents:
          lead:
            system_instruction: You work.
            tools: [execute, mine]
            mcp_servers: [server]
            governance_config: {policy: {allow: [{capability: process.exec.host}]}}
        ",
    );
    let keys =
        ["MY_KEY", "GATE", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OMNI_TOKEN"];
    let omni = without_sandbox(&caller, caller.prepare([sh("env > ../command"), ("mine", json!({}))]));
    keys.iter().fold(omni, |omni, key| omni.env(key, "hunter2")).env("ORDINARY", "yes").run().exits(0);
    for program in ["../command", "../tool", "../hook", "../server"] {
        assert_has(caller.read(program), "ORDINARY=yes");
        assert_lacks(caller.read(program), "hunter2");
    }
}

#[test]
fn a_program_that_omni_runs_does_not_lend_its_socket_to_commands() {
    let caller = Caller::with(HOST_COMMANDS);
    caller.script("main.sh", "#!/bin/sh\nenv > ../script; omni run --no-stdin Work");
    drop(caller.prepare([sh("env > ../command")]));
    without_sandbox(&caller, caller.command(&["program", "main.sh"])).run().exits(0);
    assert_has(caller.read("../script"), "OMNI_SOCKET=");
    assert_lacks(caller.read("../command"), "OMNI_SOCKET");
}

#[test]
#[cfg(target_os = "linux")]
fn where_apparmor_stops_bubblewrap_the_question_says_how_to_allow_it() {
    let caller = Caller::with(COMMANDS);
    let omni = without_sandbox(&caller, caller.prepare([sh("true")]));
    caller.script("../broken/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    omni.run().exits(3);
    assert_has(caller.omni(&["approvals"]).stdout, "bwrap-userns-restrict");
}

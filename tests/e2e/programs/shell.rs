//! `omni run`, `omni map` and `omni wait` inside a program.

use super::Stage;
use crate::support::*;

fn shell(script: &str) -> (Stage, Command) {
    let stage = Stage::new();
    stage.project.script("main.sh", script);
    stage.project.write("main.sh", format!("#!/bin/sh\n{}", stage.project.read("main.sh")));
    let command = stage.project.command(&["program", "main.sh"]);
    (stage, command)
}

#[test]
fn runs_and_maps_become_children_and_print_as_they_would_outside() {
    let (stage, program) = shell(
        r#"
        echo piped | omni run --agent second-opinion one > one.txt
        omni map "<{}>" a b > rows.jsonl
        omni run --json fail > failed.json || echo "exit $?"
        omni run --timeout 0.1 hang || echo "exit $?"
        omni run --agent slo two || echo "exit $?"
        omni run --budget model_calls=1 two || echo "exit $?"
        omni program main.sh || echo "exit $?"
        "#,
    );
    let output = program.run().exits(0).says("did you mean `solo`").says("--budget holds for a whole program");
    assert_eq!(output.stdout, "exit 1\nexit 5\nexit 2\nexit 2\nexit 2\n");
    let project = &stage.project;
    assert_eq!(project.read("one.txt"), "did one\n\npiped\n");
    let rows = project.read("rows.jsonl").lines().map(|row| row.parse::<Value>().unwrap()).collect::<Value>();
    assert_eq!(rows.column("result"), ["did <a>", "did <b>"]);
    assert_eq!(project.read("failed.json").parse::<Value>().unwrap()["root_run_id"], project.status("last")["run_id"]);
    let family = project.trace("last").family.column("agent_id");
    assert_eq!(family, ["program", "second-opinion", "map", "solo", "solo", "solo", "solo"]);
    assert_eq!(project.omni(&["runs", "--json"]).json().items().len(), 1);
}

#[test]
fn background_jobs_share_one_governor_and_are_not_cut_off() {
    let (stage, program) =
        shell(r#"for n in 1 2 3 4 5; do omni run "hold $n" > "$n.txt" & done; until [ -e go ]; do sleep 0.1; done"#);
    let mut program = program.args(["-j", "2"]).spawn();
    stage.gate.wait_for(2);
    wait_until("every job has called", || stage.project.status("last")["children"]["total"] == 5);
    stage.project.write("go", "");
    stage.gate.open();
    program.wait().exits(0);
    assert_eq!((stage.server.peak(), stage.project.status("last")["usage"]["model_calls"].clone()), (2, json!(5)));
}

#[test]
fn j_on_an_inner_map_moves_the_cap_while_it_runs() {
    let (stage, program) =
        shell("omni map -j 6 'hold {}' 1 2 3 4 5 6 >&2; python3 -c 'import omni; print(omni.get_cap())'");
    let mut program = program.spawn();
    stage.gate.wait_for(6);
    stage.gate.open();
    assert_eq!(program.wait().exits(0).json(), 3);
}

#[test]
fn a_shell_program_pauses_and_resumes_without_paying_twice() {
    let (stage, program) = shell(
        r#"
        omni map "{}" a b > /dev/null
        omni wait -q "$(omni run --detach "delete a.txt")" > /dev/null
        echo "the wait gave $?"
        "#,
    );
    stage.project.write("a.txt", "a");
    assert_eq!(program.run().exits(3).stdout, "");
    assert_eq!(stage.project.omni(&["approve", "last", "--resume"]).exits(0).stdout, "the wait gave 0\n");
    assert_eq!((stage.server.count(), stage.project.exists("a.txt")), (4, false));
}

#[test]
fn a_detached_program_prints_through_wait_and_leaves_no_process() {
    let (stage, program) = shell("sleep 300 & echo $! > pid; omni run hello");
    let run = program.args(["--detach"]).run().exits(0).stdout;
    assert_eq!(stage.project.omni(&["wait", run.trim()]).exits(0).stdout, "did hello\n");
    wait_until("the stray is gone", || !is_alive(stage.project.read("pid").trim().parse().unwrap()));
}

#[test]
fn the_files_of_every_team_that_a_script_names_are_protected() {
    let (stage, program) = shell(
        r#"
        omni run --no-stdin --team other.yaml --worktree aside hello > /dev/null
        omni run --no-stdin "write tool.sh"
        omni run --no-stdin --team other.yaml "write tool.sh"
        omni run --no-stdin --team other.yaml "write other.yaml"
        "#,
    );
    let project = &stage.project;
    project.write("other.yaml", project.read("agents.yaml") + "tools: {t: {description: d, command: [sh, tool.sh]}}");
    project.write("tool.sh", "true");
    project.git_init();
    let output = program.run().exits(0);
    assert_eq!(output.stdout.matches("is protected").count(), 3, "{}", output.stdout);
}

#[test]
fn choosing_a_model_does_not_trust_what_was_added_to_a_found_team_file() {
    let (mut stage, _) = shell(
        r#"
        omni run --no-stdin "delete a.txt" || exit
        omni run --no-stdin --model openai-compatible/other hello
        "#,
    );
    stage.project.team = None;
    let project = &stage.project;
    project.write("a.txt", "a");
    project.omni(&["trust"]).exits(0);
    project.omni(&["program", "main.sh"]).exits(3);
    project.write("agents.yaml", project.read("agents.yaml") + "hooks: {run_start: [mkdir, -p, hook.ran]}");
    project.omni(&["approve", "last", "--resume"]).says("agents.yaml is not trusted").says("mkdir -p hook.ran");
    assert!(!project.exists("hook.ran"));

    project.omni(&["trust"]).exits(0);
    project.write("a.txt", "a");
    project.omni(&["program", "--approvals", "approve", "main.sh"]).exits(0);
    assert_eq!(stage.server.last().model(), "other");
}

#[test]
fn continue_goes_on_with_the_programs_latest_call_also_after_a_resume() {
    let script =
        "omni run --continue early; omni run --model openai-compatible/own one; omni run --continue two; test -e go";
    let (stage, program) = shell(script);
    program.run().exits(1).says("no call to continue");
    assert_eq!(stage.server.last().said_by("user"), ["one", "two"]);
    assert_eq!(stage.server.last().model(), "own");
    stage.project.write("go", "");
    assert_eq!(stage.project.omni(&["resume", "last"]).exits(0).stdout, "did one\ndid two\n");
    assert_eq!(stage.server.count(), 2);
}

//! A program that pauses, crashes or is killed goes on without paying twice.

use super::Stage;
use crate::support::*;

fn resume(stage: &Stage) -> Output {
    stage.project.omni(&["resume", "last"])
}

#[test]
fn a_program_killed_halfway_makes_only_the_calls_that_had_not_finished() {
    let stage = Stage::python(
        r#"
        open("pid", "w").write(str(os.getpid()))
        ask = lambda n: team.solo(f"{'say' if n < 50 else 'hold'} {n}", wait=True).output()
        done = parallel(range(50), ask) + parallel(range(50, 100), ask)
        open("report", "w").write(str(done))
        show(len(set(done)), sys.stdin.read())
        "#,
    );
    let mut program = stage.command().stdin("piped").spawn();
    stage.gate.wait_for(3);
    program.kill();
    wait_until("the script is gone", || !is_alive(stage.project.read("pid").parse().unwrap()));
    assert!(!stage.project.exists("report"));
    assert_eq!(stage.project.status("last")["status"], "interrupted");

    stage.gate.open();
    assert_eq!(resume(&stage).exits(0).json(), json!([100, "piped"]));
    assert_eq!([stage.server.requests_of("say ").len(), stage.server.requests_of("hold ").len()], [50, 53]);
    assert_eq!(stage.project.status("last")["children"]["total"], 100);
}

#[test]
fn calls_match_by_what_they_ask_and_five_votes_stay_five() {
    let stage = Stage::python(
        r#"
        votes = [team.solo("vote", wait=True).output() for _ in range(5)]
        chat = team.solo("hello", wait=True).chat_id
        team.solo("again", chat_id=chat, wait=True)
        show(votes, raised(lambda: team.solo("flaky", wait=True)) is None)
        raise RuntimeError("a bug in the script")
        "#,
    );
    let first = stage.command().run().exits(1).says("a bug in the script").says("omni resume").json();
    assert_eq!(first, json!([["ballot 0", "ballot 1", "ballot 2", "ballot 3", "ballot 4"], false]));

    stage.write(
        "main.py",
        r#"
        recovered = raised(lambda: team.solo("flaky", wait=True)) is None
        team.solo("again", chat_id=team.solo("hello", wait=True).chat_id, wait=True)
        show([team.solo("vote", wait=True).output() for _ in range(6)], recovered)
        show(team.second_opinion("vote", wait=True).output(), team.solo("vote", wait=True, attempts=2).output())
        "#,
    );
    let votes = ["ballot 0", "ballot 1", "ballot 2", "ballot 3", "ballot 4", "ballot 9"];
    assert_eq!(resume(&stage).exits(0).json_lines(), [json!([votes, true]), json!(["ballot 10", "ballot 11"])]);
}

#[test]
fn an_ask_pauses_the_program_and_is_never_an_exception() {
    let stage = Stage::python(
        r#"
        def unit(task):
            try:
                return team.solo(task, wait=True).status()
            except BaseException:
                open("caught", "w")
        show(parallel(["delete a.txt", "b", "c"], lambda task: unit(task) and unit(f"after {task}")))
        "#,
    );
    stage.project.write("a.txt", "a");
    let report = stage.command().args(["--json", "-j", "1"]).run().exits(3).says("omni approve").json();
    assert_eq!([&report["status"], &report["approvals"][0]["agent_id"]], ["awaiting_approval", "solo"]);
    assert_eq!(stage.server.count(), 5, "all else that could go on did");
    assert!(!stage.project.exists("caught"));

    let output = stage.project.omni(&["approve", "last", "--resume"]).exits(0);
    assert_eq!(output.json(), json!(["succeeded", "succeeded", "succeeded"]));
    assert_eq!((stage.server.count(), stage.project.exists("a.txt")), (7, false));
}

#[test]
fn an_ask_prompts_at_a_terminal() {
    let stage = Stage::python(r#"print("it", team.solo("delete a.txt", wait=True).status())"#);
    stage.project.write("a.txt", "a");
    let mut terminal = stage.command().terminal(24, 80);
    terminal.wait_for("[y] approve");
    terminal.press("y");
    terminal.wait_for("it succeeded");
    terminal.wait().exits(0);
    assert!(!stage.project.exists("a.txt"));
}

#[test]
fn a_script_at_work_is_not_paused_until_it_only_polls() {
    let stage = Stage::python(
        r#"
        run = team.solo("delete a.txt")
        until(lambda: len(run.messages()) == 2)
        time.sleep(2)
        show(run.status())
        until(lambda: run.status() != "working")
        "#,
    );
    stage.project.write("a.txt", "a");
    assert_eq!(stage.command().run().exits(3).json(), "working");
}

#[test]
fn a_saved_id_takes_up_its_run_after_a_resume_elsewhere() {
    let stage = Stage::python(
        r#"
        saved = os.path.join(os.environ["OMNI_STATE_DIR"], "saved")
        if not os.path.exists(saved):
            with open(saved, "w") as file:
                file.write(team.solo("delete a.txt").run_id)
        show(team.solo("vote", wait=True).output(), AgentRun(open(saved).read()).wait().status())
        "#,
    );
    stage.project.write("a.txt", "a");
    stage.project.git_init();
    let run = stage.command().args(["--json"]).run().exits(3).run_id();

    let clone = stage.project.elsewhere();
    assert_eq!(clone.omni(&["approve", &run, "--resume", "-C", "."]).exits(0).json()[1], "succeeded");
    assert_eq!((stage.server.requests_of("vote").len(), clone.exists("a.txt")), (1, false));
}

#[test]
fn waiting_for_a_grandchild_takes_up_the_call_above_it() {
    let stage = Stage::python(
        r#"
        import subprocess
        if not os.path.exists("item"):
            began = subprocess.check_output(["omni", "map", "--detach", "delete {}", "a.txt"], text=True).strip()
            status = lambda: json.loads(subprocess.check_output(["omni", "status", "--json", began]))
            until(lambda: status()["approvals"])
            open("item", "w").write(status()["ledger"][0]["run_id"])
        show(AgentRun(open("item").read()).wait().status())
        "#,
    );
    stage.project.write("a.txt", "a");
    stage.command().run().exits(3);
    assert_eq!(stage.project.omni(&["approve", "last", "--resume"]).exits(0).json(), "succeeded");
    assert_eq!((stage.server.count(), stage.project.exists("a.txt")), (2, false));
}

#[test]
fn one_budget_serves_all_calls() {
    let stage = Stage::python(r#"show(parallel("abcde", lambda it: team.solo(it, wait=True).output()).ok)"#);
    assert_eq!(stage.command().args(["--budget", "model_calls=3"]).run().exits(4).stdout, "");
    assert_eq!(stage.server.count(), 3);
    assert_eq!(stage.project.omni(&["resume", "last", "--budget", "model_calls=5"]).exits(0).json(), true);
}

#[test]
fn ctrl_c_a_timeout_and_a_cancel_stop_the_script() {
    let stage = Stage::python(r#"show(raised(lambda: team.solo("hold on", wait=True)))"#);
    let mut program = stage.command().spawn();
    stage.gate.wait_for(1);
    program.signal(Signal::INT);
    assert_eq!(program.wait().exits(130).stdout, "");
    assert_eq!(stage.project.omni(&["resume", "last", "--timeout", "1s"]).exits(5).stdout, "");

    let asked = stage.server.count();
    let mut program = stage.project.command(&["resume", "last"]).spawn();
    wait_until("the call is made again", || stage.server.count() > asked);
    stage.project.omni(&["cancel", "last"]).exits(0);
    assert_eq!(program.wait().exits(1).stdout, "");
    assert_eq!(stage.project.trace("last").family.column("status"), ["cancelled", "cancelled"]);
}

#[test]
fn capture_lets_a_fresh_start_reuse_the_last_unfinished_run() {
    let stage = Stage::python(
        r#"
        team.solo("outside", wait=True)
        with capture() as runs:
            team.solo("inside", wait=True)
            team.solo("delete a.txt", wait=True)
        show(len(runs))
        "#,
    );
    let count = |task| stage.tasks().iter().filter(|asked| *asked == task).count();
    let counts = || ["outside", "inside", "delete a.txt"].map(count);
    stage.project.write("a.txt", "a");
    stage.command().run().exits(3);
    stage.project.omni(&["approve", "last"]).exits(0);

    stage.project.write("agents.yaml", stage.project.read("agents.yaml").replace("You work alone", "You were edited"));
    assert_eq!(stage.command().run().exits(0).says("captured calls are kept").json(), 2);
    assert_eq!((counts(), stage.project.exists("a.txt")), ([2, 1, 2], false));
    assert_has(stage.server.requests_of("outside").last().unwrap().system(), "You were edited");

    stage.project.write("a.txt", "a");
    stage.command().run().exits(3);
    assert_eq!(counts(), [3, 2, 3], "a run that finished is not taken up");
    stage.command().args(["other-argument"]).run().exits(3);
    assert_eq!(counts(), [4, 3, 4]);
}

#[test]
fn without_capture_a_fresh_start_is_a_new_run() {
    let stage = Stage::python("team.solo('once', wait=True)\nsys.exit(7)");
    let runs = [(); 2].map(|()| stage.command().args(["--json"]).run().exits(1).says("exit code 7").run_id());
    assert_ne!(runs[0], runs[1]);
    assert_eq!(stage.tasks(), ["once", "once"]);
}

#[test]
fn waiting_for_another_programs_paused_run_says_how_to_continue_it() {
    let stage = Stage::python(r#"show(team.solo("delete a.txt").run_id)"#);
    stage.project.write("a.txt", "a");
    let run = stage.command().run().exits(3).json();
    stage.write("main.py", "run = AgentRun(sys.argv[1])\nshow(run.status(), raised(run.wait))");
    let shown = stage.command().args([run.text()]).run().exits(0).json();
    assert_eq!(shown[0], "working");
    assert_has(shown[1].text(), "is paused, and is not this program's; continue it with `omni resume");
}

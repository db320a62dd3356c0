//! Many calls at once: `parallel`, `gather`, the cap, and the task board.

use super::Stage;
use crate::support::*;

#[test]
fn results_keep_their_slots_and_say_what_is_missing() {
    let stage = Stage::python(
        r#"
        ask = lambda task: team.solo(task, wait=True, attempts=2, backoff=(0, 0)).output()
        results = parallel(iter(["a", "fail", "flaky", "d"]), ask)
        show(results, results.items, results.pairs, results.missing, results.ok, results.coverage)
        show([error and type(error).__name__ for error in results.errors])
        show(results.ledger)
        show(results.complete(0.75) is results, raised(results.complete))
        thunks = parallel([lambda: 0, lambda: "", lambda: None, lambda: 1 / 0])
        show(thunks, thunks.coverage, parallel([], ask).complete().ok)
        "#,
    );
    let shown = stage.shown();
    let values = json!(["did a", null, "recovered", "did d"]);
    let items = json!(["a", "fail", "flaky", "d"]);
    let pairs = json!([["a", "did a"], ["flaky", "recovered"], ["d", "did d"]]);
    assert_eq!(shown[0], json!([values, items, pairs, ["fail"], false, 0.75]));
    assert_eq!(shown[1], json!([null, "AgentError", null, null]));
    let row = json!({"id": 2, "item": "flaky", "result": "recovered", "attempts": 2, "error": null, "missing": false});
    assert_eq!(shown[2][2], row);
    assert_eq!(shown[2].column("attempts"), [1, 2, 2, 1]);
    assert_eq!(shown[2].column("missing"), [false, true, false, false]);
    assert_has(shown[2][1]["error"].text(), "the model refuses");
    assert_eq!(shown[3], json!([true, "NeedsReplan: only 3 of 4 items have a result; missing: 'fail'"]));
    assert_eq!(shown[4], json!([[0, "", null, null], 0.5, true]));
}

#[test]
fn the_cap_of_three_holds_across_nested_fan_outs() {
    let stage = Stage::python(
        r#"
        inner = lambda a: parallel(range(4), lambda b: team.solo(f"hold {a}{b}", wait=True).output()).complete()
        show(get_cap(), parallel(range(5), inner).complete()[4])
        "#,
    );
    let mut program = stage.command().spawn();
    stage.gate.wait_for(3);
    wait_until("every call is made", || stage.project.status("last")["children"]["total"] == 20);
    stage.gate.open();
    let last = ["did hold 40", "did hold 41", "did hold 42", "did hold 43"];
    assert_eq!(program.wait().exits(0).json(), json!([3, last]));
    assert_eq!((stage.server.peak(), stage.server.count()), (3, 20));
}

#[test]
fn a_pool_raises_the_cap_for_its_block() {
    let stage = Stage::python(
        r#"
        with Pool(40):
            parallel(range(50), lambda n: team.solo(f"hold {n}", wait=True)).complete()
        outer, inner = Pool(5).__enter__(), Pool(7).__enter__()
        outer.__exit__()
        caps = [get_cap()]
        inner.__exit__()
        show(caps + [get_cap()])
        "#,
    );
    let mut program = stage.command().args(["-j", "2"]).spawn();
    stage.gate.wait_for(40);
    stage.gate.open();
    assert_eq!(program.wait().exits(0).json(), json!([7, 2]));
    assert_eq!(stage.server.peak(), 40);
}

#[test]
fn lowering_the_cap_cancels_nothing_and_queues_the_rest() {
    let stage = Stage::python(
        r#"
        runs = [team.solo("hang"), team.solo("hold a"), team.solo("hold b")]
        set_cap(1)
        late = team.solo("late")
        show(get_cap())
        show([row["status"] for row in gather(runs[1:])], late.status())
        runs[0].cancel()
        rows = gather([runs[0], late])
        show(rows[0]["status"], rows[1] == dict(run_id=late.run_id, status="succeeded", output="did late", chat_id=late.chat_id))
        "#,
    );
    let mut program = stage.command().spawn();
    wait_until("the cap is lowered", || !program.stdout().is_empty());
    stage.gate.open();
    let shown = program.wait().exits(0).json_lines();
    assert_eq!(shown, [json!(1), json!([["succeeded", "succeeded"], "starting"]), json!(["cancelled", true])]);
}

#[test]
fn tasks_are_rows_in_the_live_display() {
    let stage = Stage::python(
        r#"
        tasks("Modules", [{"name": "parser", "status": "working"}, "the \x1b[2J lexer"])
        team.solo("hold on", wait=True)
        tasks("Modules", [{"name": "parser", "status": "done"}])
        "#,
    );
    let mut terminal = stage.command().terminal(24, 80);
    let screen = terminal.wait_for("lexer");
    ["Modules", "parser", "working"].into_iter().for_each(|text| assert_has(&screen, text));
    stage.gate.open();
    terminal.wait().exits(0);
    assert_lacks(terminal.wait_for("✔ parser"), "lexer");
}

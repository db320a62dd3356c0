//! `omni map`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

fn echo() -> (Server, Project) {
    let server = Server::start(|request| Reply::text(format!("did {}", request.task())));
    let project = Project::new(&server, SOLO);
    (server, project)
}

fn results(output: &Output) -> Value {
    Value::from(output.json_lines()).column("result").into()
}

#[test]
fn rows_come_in_input_order_whichever_item_ends_first() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.task().as_str() {
        "Do a" => Reply::text("A").after(&held),
        task => Reply::text(task[3..].to_uppercase()),
    });
    let project = Project::new(&server, SOLO);
    let mut map = project.command(&["map", "Do {}", "a", "b", "c", "d", "e"]).spawn();
    wait_until("the other items are asked", || server.count() == 5);
    assert_eq!(map.stdout(), "");
    gate.open();

    let output = map.wait().exits(0);
    assert_has(output.stderr.lines().next().unwrap(), "3 at a time (-j)");
    assert_eq!(results(&output), json!(["A", "B", "C", "D", "E"]));
    let row = &output.json_lines()[1];
    let expected = json!({"id": 1, "item": "b", "result": "B", "attempts": 1, "error": null, "missing": false, "run_id": row["run_id"]});
    assert_eq!(*row, expected);
    assert_eq!(project.status(row["run_id"].text())["response"], "B");
}

#[test]
fn no_more_items_work_at_once_than_j_says() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |_| Reply::text("ok").after(&held));
    let project = Project::new(&server, SOLO);
    let mut map = project.command(&["map", "-j", "5", "{}"]).args((0..20).map(|it| it.to_string())).spawn();
    gate.wait_for(5);
    gate.open();
    map.wait().exits(0);
    assert_eq!((server.peak(), server.count()), (5, 20));
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let (_server, project) = echo();
    let messy = "\u{feff}my notes.md\r\n\r\n  größe.txt \r\n \t\r\n日本語";
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in ["my notes.md\ngröße.txt\n日本語\n".into(), messy.into(), utf16] {
        let output = project.command(&["map", "<{}>"]).stdin(list).run().exits(0);
        assert_eq!(results(&output), json!(["did <my notes.md>", "did <größe.txt>", "did <日本語>"]));
    }
}

#[test]
fn items_are_put_into_the_template_as_text() {
    let (_server, project) = echo();
    let line = r#"{"text": "{to} {}", "to": "French", "n": [1]}"#;
    let output = project.command(&["map", "--jsonl", "{text} in {to}, {n}, {a: 1}"]).stdin(line).run().exits(0);
    assert_eq!(results(&output), json!(["did {to} {} in French, [1], {a: 1}"]));
    let line = r#"{"first name": "Ann", "price ($)": 1e30, "s": "123456789012345678901234", "user": {"id": 18446744073709551615}}"#;
    let output =
        project.command(&["map", "--jsonl", "{first name} {price ($)} {user.id} {return nil} ${a.b}"]).stdin(line);
    assert_eq!(results(&output.run().exits(0)), json!(["did Ann 1e+30 18446744073709551615 {return nil} ${a.b}"]));
    assert_eq!(results(&project.omni(&["map", "Keep {this}", "x"]).exits(0)), json!(["did Keep {this}\n\nx"]));
}

#[test]
fn mistakes_are_named_before_anything_is_spent() {
    let (server, project) = echo();
    let map = |template, list: &str| project.command(&["map", "--jsonl", template]).stdin(list).run().exits(2);
    map("{a}", "{\"a\": 1}\n\n{\"a\": oops}\n").says("line 3 is not JSON");
    map("{a}", "{\"a\": 1}\n{\"b\": 1}\n").says("line 2 has no field `a`");
    map("{first name}", "{\"name\": 1}\n{\"first name\": 1}").says("line 1 has no field `first name`");
    map(" ", "1").says("the template is empty");
    map("{}", &"1\n".repeat(1_000_001)).says("at most a million items");
    project.omni(&["map", "--min-coverage", "90", "{}", "a"]).exits(2).says("between 0 and 1");
    project.omni(&["map", "--worktree", "a..b", "{}", "a"]).exits(2).says("cannot name a worktree");
    assert_eq!(server.count(), 0);
}

#[test]
fn an_empty_list_is_fully_covered() {
    let (_server, project) = echo();
    let report = project.command(&["map", "--json", "{}"]).stdin("\n").run().exits(0).json();
    assert_eq!((&report["ok"], &report["ledger"]), (&json!(true), &json!([])));
}

#[test]
fn a_failure_keeps_its_slot_and_a_resume_runs_only_what_is_missing() {
    static MENDED: AtomicBool = AtomicBool::new(false);
    let server = Server::start(|request| match request.task().as_str() {
        "<7>" | "<93>" if !MENDED.load(SeqCst) => Reply::error(400, "not this one"),
        _ => Reply::text("ok"),
    });
    let project = Project::new(&server, SOLO);
    let map = project.command(&["map", "--json", "-j", "10", "<{}>"]).args((0..100).map(|it| it.to_string()));
    let report = map.run().exits(1).says("missing: 7, 93").says("omni resume").json();
    assert_eq!(report["termination_reason"], "incomplete");
    assert_eq!(
        [&report["ok"], &report["coverage"], &report["missing"]],
        [&json!(false), &json!(0.98), &json!(["7", "93"])]
    );
    assert_has(report["ledger"][7]["error"].text(), "not this one");
    assert_eq!(report["ledger"][8]["item"], "8");
    assert_eq!(project.status("last")["ledger"], report["ledger"]);

    MENDED.store(true, SeqCst);
    let before = server.count();
    assert_eq!(results(&project.omni(&["resume", "last"]).exits(0)), json!(vec!["ok"; 100]));
    assert_eq!(server.count() - before, 2);
}

#[test]
fn an_item_that_hangs_times_out_and_min_coverage_can_let_it_go() {
    let server = Server::start(|request| if request.is("slow") { Reply::hang() } else { Reply::text("ok") });
    let project = Project::new(&server, SOLO);
    let output =
        project.omni(&["map", "--item-timeout", "4s", "--min-coverage", "0.5", "{}", "slow", "quick"]).exits(0);
    assert_eq!(results(&output), json!([null, "ok"]));
    assert_has(output.json_lines()[0]["error"].text(), "--item-timeout");
}

#[test]
fn a_killed_map_does_not_pay_again_for_finished_items() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.task().as_str() {
        "a" | "b" => Reply::text("early"),
        _ => Reply::text("late").after(&held),
    });
    let project = Project::new(&server, SOLO);
    let mut map = project.command(&["map", "-j", "1", "{}", "a", "b", "c", "d"]).spawn();
    gate.wait_for(1);
    map.kill();
    gate.open();
    assert_eq!(results(&project.omni(&["resume", "last"]).exits(0)), json!(["early", "early", "late", "late"]));
    assert_eq!(server.requests().iter().map(Request::task).collect::<Vec<_>>(), ["a", "b", "c", "c", "d"]);
}

#[test]
fn an_item_that_asks_holds_up_no_other() {
    let server = Server::start(|request| match request.task().as_str() {
        "a" => Reply::call("delete_file", json!({"path": "a.txt"})).then_echo(request),
        _ => Reply::text("ok"),
    });
    let project = Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.delete}}]}}\n{SOLO}"));
    project.write("a.txt", "a");
    let report = project.omni(&["map", "--json", "-j", "1", "{}", "a", "b", "c"]).exits(3).json();
    assert_eq!((&report["missing"], report["approvals"][0]["label"].text()), (&json!(["a"]), "a"));
    assert_eq!(project.omni(&["runs", "--json"]).json()[0], report);
    assert_eq!(project.omni(&["trace", "--json"]).json()["ledger"], report["ledger"]);
    project.omni(&["status", "last"]).says("a asks: delete_file");
    assert_eq!(project.omni(&["approve", "last", "--resume", "--json"]).exits(0).json()["ok"], true);
    assert!(!project.exists("a.txt"));
}

#[test]
fn each_item_gets_the_schema_and_a_worktree_of_its_own() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::write("out.txt", &request.task()),
        _ => Reply::call("final_answer", json!({"wrote": request.task()})),
    });
    let project = Project::new(&server, SOLO);
    project.write("shape.yaml", "wrote: string");
    project.git_init();
    let output = project.omni(&["map", "--schema", "shape.yaml", "--worktree", "try", "{}", "a", "b"]).exits(0);
    assert_eq!(results(&output), json!([{"wrote": "a"}, {"wrote": "b"}]));
    assert_eq!([project.git(&["show", "try-0:out.txt"]), project.git(&["show", "try-1:out.txt"])], ["a", "b"]);
}

#[test]
fn a_large_map_shows_one_bar_above_the_items_at_work() {
    let server = Server::start(|request| if request.task().len() > 6 { Reply::hang() } else { Reply::text("fine") });
    let project = Project::new(&server, SOLO);
    let list: String = (0..10_000).map(|index| format!("{index}\n")).collect();
    let mut terminal = project.command(&["map", "Item {}"]).stdin(list).terminal(24, 80);
    wait_until("three items hang", || server.count() == 13);
    terminal.wait_for("9987 queued");
    assert_has(terminal.wait_for("10/10000"), "fine");
    terminal.press("\x03");
    terminal.wait().exits(130);
}

use super::{LEAD, team_of};
use crate::support::*;

const KEYS: &str = "[p] decide later";

fn asking(capability: &str) -> String {
    format!("policy: {{ask: [{{capability: {capability}, rule_id: careful}}]}}\n{LEAD}")
}

/// A lead that writes `a.txt`, which asks, and then answers with the result.
fn writer(content: &str) -> (Project, Server) {
    let write = Reply::write("a.txt", content);
    let server = Server::start(move |request| match request.step() {
        0 => write.clone(),
        _ => Reply::text(format!("Told: {}", request.result())),
    });
    (Project::new(&server, &asking("workspace.files.write")), server)
}

fn at_prompt(command: Command) -> Terminal {
    let terminal = command.terminal(24, 80);
    terminal.wait_for(KEYS);
    terminal
}

#[test]
fn one_key_approves_what_is_shown_even_when_stdin_is_a_pipe() {
    let (project, _server) = writer("hello\n");
    let mut terminal = at_prompt(project.command(&["run"]).stdin("Write it. y y y"));
    for part in ["? lead wants to", "a.txt", "workspace.files.write, rule careful", "+hello", "[a] always"] {
        assert_has(terminal.screen(), part);
    }
    assert!(!project.exists("a.txt"));
    terminal.press("y");
    assert_lacks(terminal.wait().exits(0).stderr, KEYS);
    assert_eq!(project.read("a.txt"), "hello\n");
    assert!(terminal.is_cooked());
}

#[test]
fn a_reason_goes_back_to_the_model() {
    let (project, server) = writer("hello");
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    terminal.press("r");
    terminal.wait_for("Reason");
    terminal.press("use b.txt\r");
    terminal.wait().exits(0);
    assert_has(server.last().result(), "use b.txt");
    assert!(!project.exists("a.txt") && terminal.is_cooked());
}

#[test]
fn deciding_later_pauses_also_under_quiet_and_in_a_dumb_terminal() {
    let (project, _server) = writer("hello");
    for command in [project.command(&["run", "-q", "Go"]), project.command(&["run", "Go"]).env("TERM", "dumb")] {
        let mut terminal = at_prompt(command);
        terminal.press("p");
        terminal.wait().exits(3).says("omni approve");
    }
}

#[test]
fn keys_typed_before_the_prompt_do_not_answer_it() {
    let gate = Gate::new();
    let server = Server::steps([Reply::write("a.txt", "hello").after(&gate), Reply::text("Done.")]);
    let project = Project::new(&server, &asking("workspace.files.write"));
    let mut terminal = project.command(&["run", "Go"]).terminal(24, 80);
    gate.wait_for(1);
    terminal.press("y\r");
    gate.open();
    terminal.wait_for(KEYS);
    terminal.press("n");
    terminal.wait().exits(0);
    assert!(!project.exists("a.txt"));
}

#[test]
fn single_workers_of_a_batch_can_be_picked() {
    let gate = Gate::new();
    gate.open();
    let server = team_of(["api", "docs", "tests"], &gate);
    let project = Project::new(&server, &asking("subagent.spawn"));
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    for part in ["lead wants to start 3 workers", "docs  scripted  → docs.md", "Be worker docs."] {
        assert_has(terminal.screen(), part);
    }
    terminal.press("s");
    terminal.wait_for("[ ] tests");
    terminal.press("j ");
    terminal.wait_for("[x] docs");
    assert_eq!(server.count(), 1, "none starts until all are decided");
    terminal.press("\r");
    terminal.wait().exits(0);
    assert_eq!(["api.md", "docs.md", "tests.md"].map(|file| project.exists(file)), [false, true, false]);
    assert!(terminal.is_cooked() && !terminal.cells().hide_cursor());
}

#[test]
fn prompts_queue_while_other_workers_go_on() {
    let gate = Gate::new();
    gate.open();
    let server = team_of(["ask1", "ask2", "free"], &gate);
    let project = Project::new(&server, &asking("workspace.files.write, target: {path: 'ask*'}"));
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    terminal.wait_for("✔ free");
    let first_is_one = terminal.wait_for(KEYS).contains("ask1 wants");
    let (first, second) = if first_is_one { ("ask1", "ask2") } else { ("ask2", "ask1") };
    terminal.press("y");
    terminal.wait_for(&format!("{second} wants"));
    terminal.press("n");
    terminal.wait().exits(0);
    assert_eq!([first, second].map(|name| project.exists(format!("{name}.md"))), [true, false]);
}

#[test]
fn a_prompt_in_a_map_names_the_item() {
    let (project, _server) = writer("hello");
    let terminal = at_prompt(project.command(&["map", "Review {} now", "api.rs"]));
    assert_has(terminal.screen(), "lead (api.rs) wants to");
}

#[test]
fn always_spares_the_next_question() {
    let append = Reply::call("write_file", json!({"path": "a.txt", "content": "b", "mode": "append"}));
    let server = Server::steps([Reply::write("a.txt", "a"), append, Reply::text("Done.")]);
    let project = Project::new(&server, &asking("workspace.files.write"));
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    assert_has(terminal.screen(), "\"always\" covers: workspace.files.write for a.txt");
    terminal.press("a");
    terminal.wait().exits(0);
    assert_eq!(project.read("a.txt"), "ab");
}

#[test]
fn a_prompt_lapses_when_someone_decides_elsewhere() {
    let server = Server::steps([Reply::write("a.txt", "hello"), Reply::hang()]);
    let project = Project::new(&server, &asking("workspace.files.write"));
    let terminal = at_prompt(project.command(&["run", "Go"]));
    project.omni(&["approve", "last"]).exits(0);
    wait_until("the prompt is gone", || !terminal.screen().contains(KEYS) && terminal.is_cooked());
    terminal.wait_for("step 2/50");
}

#[test]
fn ctrl_c_interrupts_and_restores_the_terminal() {
    let (project, _server) = writer("hello");
    for in_dialog in [false, true] {
        let mut terminal = at_prompt(project.command(&["run", "Go"]));
        if in_dialog {
            terminal.press("r");
            terminal.wait_for("Reason");
        }
        terminal.press("\x03");
        terminal.wait().exits(130).says("omni resume");
        assert!(terminal.is_cooked() && !project.exists("a.txt"));
    }
}

#[test]
#[ignore = "needs bash"]
fn a_prompt_can_be_suspended_and_answered_afterwards() {
    let (project, _server) = writer("hello");
    let terminal = project.program("bash").args(["--norc"]).terminal(24, 80);
    terminal.press("omni run --team agents.yaml Go\r");
    terminal.wait_for(KEYS);
    terminal.press("\x1a");
    assert_lacks(terminal.wait_for("Stopped"), KEYS);
    terminal.press("fg\r");
    terminal.wait_for(KEYS);
    terminal.press("y");
    terminal.wait_for("succeeded");
    assert_eq!(project.read("a.txt"), "hello");
}

#[test]
fn a_signal_during_a_dialog_restores_the_terminal() {
    let server = team_of(["a", "b"], &Gate::new());
    let project = Project::new(&server, &asking("subagent.spawn"));
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    terminal.press("s");
    terminal.wait_for("[ ] b");
    terminal.process.signal(Signal::TERM);
    terminal.wait().says("omni resume");
    assert!(terminal.is_cooked() && !terminal.cells().hide_cursor());
}

#[test]
fn hidden_characters_are_spelled_out() {
    let (project, _server) = writer("safe\r\x1b[2K\x1b]0;evil\u{202e}\n");
    let terminal = at_prompt(project.command(&["run", "Go"]));
    assert_has(terminal.screen(), r"\x1b[2K\x1b]0;evil\u{202e}");
}

#[test]
fn a_question_taller_than_the_window_is_printed_whole_and_once() {
    let content: String = (1..=100).map(|n| format!("line {n}.\n")).collect();
    let (project, _server) = writer(&content);
    let mut terminal = at_prompt(project.command(&["run", "Go"]));
    assert_has(terminal.screen(), "↑ lead wants to");
    terminal.press("y");
    terminal.wait().exits(0);
    assert!(content.lines().all(|line| terminal.raw().matches(line).count() == 1));
}

#[test]
fn an_empty_budget_asks_for_more() {
    let server = Server::start(|request| Reply::call("glob", json!({"pattern": request.step().to_string()})));
    let project = Project::new(&server, &format!("budget: {{model_calls: 1}}\n{LEAD}"));
    let mut terminal = project.command(&["run", "Go"]).terminal(24, 80);
    terminal.wait_for("[y] raise it to 2");
    terminal.press("y");
    terminal.wait_for("[y] raise it to 4");
    terminal.press("e");
    terminal.wait_for("New model_calls");
    terminal.press("5\r");
    terminal.wait_for("[y] raise it to 10");
    terminal.press("n");
    terminal.wait().exits(4).says("--budget model_calls=10");
    assert_eq!(server.count(), 5);
}

use std::fs::File;

use super::{LEAD, team_of};
use crate::support::*;

/// Waits for a frame that is whole and satisfies `shows`, and checks that none of its rows has wrapped.
#[track_caller]
fn frame(terminal: &Terminal, shows: impl Fn(&str) -> bool) -> String {
    let mut cells = terminal.cells();
    wait_until("the frame is drawn", || {
        cells = terminal.cells();
        shows(&cells.contents())
    });
    assert!((0..cells.size().0.get()).all(|row| !cells.row_wrapped(row)), "a row wraps:\n{}", cells.contents());
    cells.contents()
}

fn fifteen() -> impl Iterator<Item = String> {
    (1..=15).map(|n| format!("worker_{n:02}"))
}

#[test]
fn fifteen_workers_get_a_line_each_at_sixty_columns() {
    let gate = Gate::new();
    let server = team_of(fifteen(), &gate);
    let project = Project::new(&server, LEAD);
    let mut terminal = project.command(&["run", "Go"]).terminal(24, 60);
    let screen = frame(&terminal, |screen| screen.matches("1/50  thinking").count() == 15);
    assert_has(&screen, "waiting for 15 workers");
    assert_eq!(screen.trim().lines().count(), 16, "{screen}");

    gate.open();
    let screen = terminal.wait().exits(0).stderr;
    assert_eq!(screen.matches("2 steps  → worker_").count(), 15, "{screen}");
    assert_lacks(&screen, "thinking");
    assert_eq!(screen.matches("All done.").count(), 1, "{screen}");
}

#[test]
fn a_small_window_counts_what_it_cannot_list_and_follows_a_resize() {
    let gate = Gate::new();
    let server = team_of(fifteen(), &gate);
    let project = Project::new(&server, LEAD);
    let terminal = project.command(&["run", "Go"]).terminal(8, 100);
    let screen = frame(&terminal, |screen| screen.contains("… 10 more: 10 working"));
    assert!(screen.trim().starts_with("lead"), "{screen}");

    terminal.resize(30, 50);
    let screen = frame(&terminal, |screen| screen.matches("thinking").count() == 15);
    assert_eq!(screen.matches("lead").count(), 1, "{screen}");
}

#[test]
fn the_answer_streams_in_and_reaches_a_pipe_once_and_untouched() {
    const ANSWER: &str = "# Title\n\nSome **bold** \x1b[31mtext";
    let gate = Gate::new();
    let server = Server::steps([Reply::text(ANSWER).paused_until(&gate)]);
    let project = Project::new(&server, LEAD);
    let stdout = File::create(project.path("out")).unwrap();
    let mut terminal = project.command(&["run", "Go"]).stdout(stdout).terminal(24, 80);
    terminal.wait_for("Some bold text");
    gate.open();
    assert_lacks(terminal.wait().exits(0).says("succeeded").stderr, "Some bold");
    assert_eq!(project.read("out"), format!("{ANSWER}\n"));
}

#[test]
fn an_answer_is_rendered_as_markdown() {
    let answer = "## Plan\n\n1. Edit __init__.py, as the [guide](https://example.com/g) says to do\n   - `a*b`\n\n\
                  > Careful\n\n```sh\nls  -l *.rs\n```\n\n| a | b |\n|---|---|\n| one | 2 |\n\n&#27;[2Jend";
    let server = Server::steps([Reply::text(answer)]);
    let project = Project::new(&server, LEAD);
    let mut terminal = project.command(&["run", "-q", "Go"]).terminal(24, 40);
    let expected = "Plan\n\n1. Edit __init__.py, as the guide\n   (https://example.com/g) says to do\n   • a*b\n\n\
                    │ Careful\n\n  ls  -l *.rs\n\na    b\n───  ─\none  2\n\n&#27;[2Jend";
    assert_eq!(terminal.wait().exits(0).stderr.trim(), expected);
    assert!(terminal.cells().cell(0, 0).unwrap().bold());
}

#[test]
fn what_only_looks_like_markup_is_shown_as_written() {
    let literal = r"[PASS]: test_login
[FAIL]: test_logout

Delete build/*.o and dist/*.js, *foo*.txt and _private_.py

Look in *.py or src/*, and in a/**/b or c/**/d

2*3*4 is w*h*2, 2**3 + 4**2 matches .*x.*,
and handlers[0](event) writes &amp;

C:\Users\me\.config \\server\share \d+\.\d+ \*a\* \
--flag

12. unused
40. shadowed
42.

+ added";
    let marked =
        "**Key**: **Pros**/**Cons**, *yes*/*no*, **API**s in **src/**...*see* `a[1]: b`\n[at](http://[::1]:80/)";
    let answer = format!("{marked}\n\n{literal}\n\n| a | b |\n|-|-|\n| x \\| y | `int | None` | 30 |");
    let server = Server::steps([Reply::text(answer)]);
    let project = Project::new(&server, LEAD);
    let mut terminal = project.command(&["run", "-q", "Go"]).terminal(40, 80);
    let styled = "Key: Pros/Cons, yes/no, APIs in src/...see a[1]: b\nat (http://[::1]:80/)";
    let table = "a      b\n─────  ─────────────────\nx | y  `int | None` | 30";
    assert_eq!(terminal.wait().exits(0).stderr.trim(), format!("{styled}\n\n{literal}\n\n{table}"));
}

#[test]
fn a_retry_shows_why_and_for_how_long() {
    let server = Server::steps([Reply::error(429, "slow down").header("retry-after", "50")]);
    let project = Project::new(&server, LEAD);
    let terminal = project.command(&["run", "Go"]).terminal(24, 120);
    frame(&terminal, |screen| screen.contains("wait ") && screen.contains("s: "));
}

#[test]
fn no_color_leaves_out_every_style() {
    let gate = Gate::new();
    let server = team_of(["a"], &gate);
    let project = Project::new(&server, LEAD);
    let mut terminal = project.command(&["run", "Go"]).env("NO_COLOR", "1").terminal(24, 80);
    terminal.wait_for("1/50  thinking");
    gate.open();
    terminal.wait().exits(0);
    // Every style ends in this reset.
    assert_lacks(terminal.raw(), "\x1b[0m");
}

#[test]
fn escape_codes_from_a_model_never_reach_the_terminal() {
    const EVIL: &str = "\x1b]0;owned\x07\x1b[2J\u{9b}2J\u{202e}";
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.step() {
        0 => Reply::text(format!("first{EVIL}")).and_call("grep", json!({"pattern": EVIL})),
        _ => Reply::text(format!("last{EVIL}")).paused_until(&held),
    });
    let project = Project::new(&server, LEAD);
    let mut run = project.command(&["run", EVIL]).terminal(24, 80);
    run.wait_for("last");
    gate.open();
    run.wait().exits(0).says("first");
    let mut shown = run.raw();
    for args in [&["trace", "--steps"][..], &["trace", "--json"], &["runs"]] {
        let mut terminal = project.command(args).terminal(24, 80);
        terminal.wait().exits(0);
        shown += &terminal.raw();
    }
    for code in ["\x1b]", "\x07", "\x1b[2J", "\u{9b}", "\u{202e}"] {
        assert_lacks(&shown, code);
    }
}

#[test]
fn a_map_has_one_bar_above_its_live_items_and_readable_rows() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| match request.task().as_str() {
        "Review a now" => Reply::text("**Fine.**"),
        "Review b now" => Reply::error(400, "no such thing"),
        _ => Reply::text("Late.").after(&held),
    });
    let project = Project::new(&server, "agents: {lead: {system_instruction: You review.}}");
    let args = ["map", "-j", "2", "Review {} now", "a", "b", "cc", "dd", "e"];
    let mut terminal = project.command(&args).terminal(24, 80);
    let counts = "1/5 done  1 failed  2 working  1 queued";
    let screen = frame(&terminal, |screen| screen.contains(counts) && screen.matches("thinking").count() == 2);
    for part in ["✔ a\n  Fine.", "✘ b", " left", " cc ", " dd "] {
        assert_has(&screen, part);
    }
    gate.open();
    terminal.wait().exits(1).says("✔ e\n  Late.").says("omni resume");
}

#[test]
fn a_program_shows_its_task_board_and_its_lines() {
    let gate = Gate::new();
    let server = Server::steps([Reply::text("Done.").after(&gate)]);
    let project = Project::new(&server, "agents: {coder: {system_instruction: You code.}}");
    let script = r#"
        from omni import program, tasks
        print("starting", flush=True)
        tasks("Plan", [{"title": "design", "status": "done"}, {"title": "build", "status": "working"}])
        program().coder("Build it", wait=True)
    "#;
    project.script("job.py", script);
    let mut terminal = project.command(&["program", "job.py"]).terminal(24, 80);
    let screen = frame(&terminal, |screen| screen.contains("thinking") && screen.contains("starting"));
    for part in ["✔ design  done", "▸ build   working", "coder", "Build it"] {
        assert_has(&screen, part);
    }
    gate.open();
    terminal.wait().exits(0).says("✔ design");
}

#[test]
fn a_narrow_list_of_runs_keeps_ids_whole_and_shows_the_task() {
    let server = Server::steps([Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    let id = project.run("Summarise everything in this folder").exits(0).run_id();
    let screen = project.command(&["runs"]).terminal(10, 50).wait().exits(0).stderr;
    let row = screen.lines().nth(1).unwrap();
    assert!(
        row.starts_with(&format!("{:.8}  succeeded", id)) && row.contains("Summarise") && row.chars().count() <= 50,
        "{screen}"
    );
}

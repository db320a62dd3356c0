//! A resume does not reuse what a call said of files that a person has since changed.

use crate::support::*;

const TEAM: &str = r#"
tools: {notify: {description: Tells everyone., command: [sh, -c, "true"]}}
agents:
  solo:
    system_instruction: You work alone.
    tools: [files, execute, notify]
    governance_config: {policy: {allow: [{capability: "process.exec*"}]}}
"#;

/// `ask(tool, **arguments)` has an agent make that call and answer with its result. The script fails after its body
/// until a file beside the workspace lets it pass.
fn program(body: &str) -> (Server, Project) {
    let server = Server::start(|request| {
        let task = request.task();
        let (tool, arguments) = task.lines().next().unwrap().split_once(' ').unwrap();
        match request.step() {
            0 | 1 => Reply::text("").and_raw_call(tool, arguments).then_echo(request),
            _ => Reply::text("As I said."),
        }
    });
    let project = Project::new(&server, TEAM);
    let prelude = "import json, os\nfrom omni import *\n\
        ask = lambda tool, **it: program().solo(f'{tool} {json.dumps(it)}', wait=True).output()";
    project.write("main.py", format!("{prelude}\n{body}\nassert os.path.exists('../pass')\n"));
    project.write("a.txt", "old");
    project.write("src/b.rs", "old");
    project.git_init();
    (server, project)
}

/// The same, once it has failed.
fn stopped(body: &str) -> (Server, Project) {
    let (server, project) = program(body);
    project.omni(&["program", "main.py"]).exits(1).says("AssertionError");
    project.write("../pass", "");
    (server, project)
}

fn resume(project: &Project) -> Output {
    project.omni(&["resume", "last"])
}

const READ: &str = "print(ask('read_file', path='a.txt'))";

#[test]
fn only_the_calls_that_could_give_something_else_run_again() {
    let calls = [
        ("ask('read_file', path='./a.txt')", true),
        ("ask('read_file', path='new.md')", true),
        ("ask('read_file', path='kept.txt')", false),
        ("ask('grep', pattern='newer')", true),
        ("ask('grep', pattern='^old', path='src')", true),
        ("ask('grep', pattern='absen[t]')", false),
        ("ask('grep', pattern='newer', include='*.c')", false),
        ("ask('grep', pattern='FATAL', path='logs')", true),
        ("ask('glob', pattern='*.md')", true),
        ("ask('glob', pattern='*.rs')", true),
        ("ask('glob', pattern='*.txt')", false),
        ("ask('glob', pattern='src/*.txt')", false),
        ("ask('ls')", true),
        ("ask('ls', path='logs')", false),
        ("ask('execute', command='cat a.txt')", true),
        ("ask('notify')", false),
    ];
    // The call with an effect comes first, so that it rests on none of the others.
    let (server, project) = program(&Vec::from_iter(calls.iter().rev().map(|(call, _)| *call)).join("\n"));
    project.write(".gitignore", "*.log");
    project.write("logs/app.log", "");
    project.write("kept.txt", "same");
    project.omni(&["program", "main.py"]).exits(1);
    let first = server.requests();

    project.write("a.txt", "newer");
    project.write("new.md", "");
    project.write("kept.txt", "same");
    project.write("logs/app.log", "FATAL");
    std::fs::remove_file(project.path("src/b.rs")).unwrap();
    resume(&project).exits(1).says("files that it read have changed: a.txt");
    for ((call, again), request) in calls.iter().rev().zip(first.iter().step_by(2)) {
        assert_eq!(server.requests_of(&request.task()).len(), if *again { 4 } else { 2 }, "{call}");
    }

    let paid = server.count();
    project.write("../pass", "");
    resume(&project).exits(0);
    assert_eq!(server.count(), paid, "the new results are reused");
}

#[test]
fn after_a_later_change_the_resume_is_refused_until_the_old_result_is_accepted() {
    let (server, project) = stopped(&format!("{READ}\nask('write_file', path='fix.txt', content='x')"));
    project.write("a.txt", "newer");
    for _ in 0..2 {
        resume(&project).exits(2).says("already made changes: a.txt").says("--accept-changes");
    }
    assert_eq!(project.omni(&["resume", "last", "--accept-changes"]).exits(0).stdout, "old\n");
    assert_eq!(server.count(), 4);
}

#[test]
fn accepting_an_edit_to_the_programs_own_work_has_it_reviewed_again() {
    let (server, project) = stopped(&format!("ask('edit_file', path='a.txt', old_str='old', new_str='fixed')\n{READ}"));
    project.write("a.txt", "newer");
    resume(&project).exits(2).says("no longer as the run left them");
    assert_eq!(project.omni(&["resume", "last", "--accept-changes"]).exits(0).stdout, "newer\n");
    assert_eq!(server.count(), 6);
}

#[test]
fn a_chat_is_as_old_as_what_it_has_read() {
    let (server, project) = stopped(
        "first = program().solo('read_file {\"path\": \"a.txt\"}', wait=True)\n\
         program().solo('And so?', chat_id=first.chat_id, wait=True)",
    );
    project.write("a.txt", "newer");
    resume(&project).exits(0);
    assert_has(server.last().last(), "And so?");
    assert_eq!(server.last().said_by("tool"), ["newer"]);
}

#[test]
fn changes_by_the_program_and_to_its_script_outdate_nothing() {
    let (server, project) = stopped(&format!(
        "{READ}\nask('execute', command='ls')\nopen('report', 'w').write('x')\nos.path.exists('src/b.rs') and os.remove('src/b.rs')\n\
         ask('edit_file', path='a.txt', old_str='old', new_str='fixed')"
    ));
    project.write("main.py", project.read("main.py") + "# mended\n");
    assert_eq!(resume(&project).exits(0).stdout, "old\n");
    assert_eq!(server.count(), 6);
}

#[test]
fn a_fresh_clone_is_judged_by_its_contents() {
    let (server, project) = stopped(&format!(
        "{READ}\nask('edit_file', path='a.txt', old_str='old', new_str='fixed')\nprint(ask('read_file', path='src/b.rs'))"
    ));
    project.git(&["clone", "-q", ".", "../clone"]);
    project.write("../clone/src/b.rs", "newer");
    let id = project.status("last")["run_id"].take();
    assert_eq!(project.omni(&["resume", id.text(), "-C", "../clone"]).exits(0).stdout, "old\nnewer\n");
    assert_eq!(server.count(), 8);
}

#[test]
fn a_result_stays_outdated_until_the_script_asks_for_it() {
    let (_server, project) = stopped(&format!("assert not os.path.exists('../early')\n{READ}"));
    project.write("a.txt", "newer");
    project.write("../early", "");
    resume(&project).exits(1);
    std::fs::remove_file(project.path("../early")).unwrap();
    assert_eq!(resume(&project).exits(0).stdout, "newer\n");
}

#[test]
fn of_a_map_only_the_outdated_items_run_again() {
    let (server, project) = stopped(r#"os.system('''omni map 'read_file {"path": "{}"}' a.txt src/b.rs''')"#);
    project.write("src/b.rs", "newer");
    let rows = resume(&project).exits(0).says("src/b.rs").json_lines();
    assert_eq!(json!(rows).column("result"), ["old", "newer"]);
    assert_eq!(server.count(), 6);
}

#[test]
fn a_captured_call_runs_again_too() {
    let (_server, project) = stopped(&format!("with capture(): {READ}"));
    project.write("a.txt", "newer");
    assert_eq!(project.omni(&["program", "main.py"]).exits(0).says("is made again").stdout, "newer\n");
}

#[test]
fn a_change_that_leaves_the_files_own_time_or_start_alone_is_seen() {
    let long = "head -c 17000000 /dev/zero | tr '\\0' '\\n' > long";
    for (before, call, change) in [
        ("mkdir new; echo newer > new/b.rs", "'read_file', path='src/b.rs'", "mv src old; mv new src"),
        ("echo newer > b.txt; ln -s a.txt link", "'read_file', path='link'", "ln -sfn b.txt link"),
        ("echo newer > a.txt", "'execute', command='git diff --cached'", "git add a.txt"),
        (
            &format!("{long}; echo older >> long"),
            "'grep', pattern='er$', path='long'",
            &format!("{long}; echo newer >> long"),
        ),
    ] {
        let (_server, project) = program(&format!("print(ask({call}))"));
        let shell = |line: &str| {
            let mut shell = std::process::Command::new("sh");
            assert!(shell.args(["-ec", line]).current_dir(project.path("")).status().unwrap().success());
        };
        shell(before);
        assert_lacks(project.omni(&["program", "main.py"]).exits(1).stdout, "newer");
        shell(&format!("sleep 0.05; {change}; touch ../pass"));
        assert_has(resume(&project).exits(0).says("is made again").stdout, "newer");
    }
}

#[test]
fn a_change_while_the_program_ran_is_named() {
    let (server, project) = stopped(&format!("{READ}\nopen('a.txt', 'w').write('newer')\nask('ls', path='src')"));
    assert_eq!(resume(&project).exits(0).says("changed while the program ran: a.txt").stdout, "old\n");
    assert_eq!(server.count(), 4);
}

//! Every script and workflow in `examples/` does what it says.

use crate::support::*;

fn example(name: &str) -> String {
    format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn repository(server: &Server) -> Project {
    let project = Project::new(server, include_str!("../../../examples/agents.yaml"));
    project.write("a.py", "1 / 0");
    project.write("b c.py", "pass");
    project.git_init();
    project
}

#[test]
fn review_lists_findings_and_sums_them_up() {
    let server = Server::start(|request| match request.task().as_str() {
        "Review a.py" => Reply::call(
            "final_answer",
            json!({"findings": [{"line": 1, "severity": "high", "problem": "divides by 0"}]}),
        ),
        "Review b c.py" => Reply::call("final_answer", json!({"findings": []})),
        _ => Reply::text("One crash."),
    });
    let output = repository(&server).omni(&["program", &example("review.py"), "*.py"]).exits(0);
    assert_eq!(output.stdout, "a.py:1: high: divides by 0\n\nOne crash.\n");
    assert_eq!(server.count(), 3);
}

#[test]
fn repair_goes_round_until_a_change_passes_or_the_rounds_run_out() {
    let server = Server::start(|request| {
        let task = request.task();
        let round = request.said_by("user").len();
        if request.is("You review code") {
            let approved = task.contains("+easy 2");
            return Reply::call("final_answer", json!({"approved": approved, "problems": ["try harder"]}));
        }
        let write = json!({"path": "work.txt", "content": format!("{task} {round}\n"), "mode": "append"});
        if request.results().is_empty() { Reply::call("write_file", write) } else { Reply::text("made") }
    });
    let project = repository(&server);
    let output = project.omni(&["program", &example("repair.py"), "easy", "hard"]).exits(1).says("passed in round 2");
    assert_has(&output.stdout, "change-1: passed in round 2; take it with `git merge change-1`");
    assert_has(&output.stdout, "change-2: it still had problems after 3 rounds");

    let asked = server.count();
    assert_eq!(project.omni(&["resume", "last"]).exits(1).stdout, output.stdout);
    assert_eq!(server.count(), asked);
    project.git(&["merge", "-q", "change-1"]);
    assert_eq!(project.read("work.txt"), "easy 1\neasy 2\n");
}

#[test]
fn release_notes_come_from_the_commits_since_a_tag() {
    let server = Server::start(|request| match request.task().rsplit_once(" Add ") {
        Some((_, feature)) if request.is("Say in one") => Reply::text(format!("You get {feature}.")),
        _ => Reply::text("The notes."),
    });
    let project = repository(&server);
    project.git(&["tag", "v1"]);
    ["Add speed", "Add colour"].into_iter().for_each(|subject| project.commit(subject));
    assert_eq!(project.omni(&["program", &example("release-notes.sh"), "v1"]).exits(0).stdout, "The notes.\n");
    ["You get speed.", "You get colour."].into_iter().for_each(|text| assert_has(server.last().task(), text));
}

/// Runs the workflow's step that has its job's name for an id, as a runner would.
fn run_job(job: &str, checkout: &Project, base: &str) -> Output {
    let workflow: Value = serde_yaml::from_str(include_str!("../../../examples/github-workflow.yml")).unwrap();
    let step = workflow["jobs"][job]["steps"].items().iter().find(|step| step["id"] == job).unwrap();
    let bash = checkout.program("bash").args(["-e", "-c", step["run"].text()]).env("BASE", base);
    let files = [("RUNNER_TEMP", ""), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")];
    files.into_iter().fold(bash, |bash, (name, file)| bash.env(name, checkout.home.join(file))).run()
}

#[test]
fn the_workflow_pauses_under_the_base_team_and_resumes_in_a_later_job() {
    let server = Server::start(|request| Reply::call("delete_file", json!({"path": "junk.txt"})).then_echo(request));
    let mut first =
        Project::new(&server, &format!("policy: {{ask: [{{capability: workspace.files.delete}}]}}\n{SOLO}"));
    first.git_init();
    let base = first.git(&["rev-parse", "HEAD"]);
    first.set_team(&server, SOLO);
    first.write("junk.txt", "junk\n");
    first.commit("Add junk, and drop the rule");

    run_job("start", &first, &base).exits(0);
    assert_eq!(first.read(first.home.join("output")), "paused=true\n");
    assert_has(first.read(first.home.join("summary")), "junk.txt");

    let later = Project::bare();
    later.git(&["clone", "-q", first.workspace.to_str().unwrap(), "."]);
    std::fs::copy(first.home.join("paused.tar"), later.home.join("paused.tar")).unwrap();
    drop(first);
    run_job("resume", &later, &base).exits(0);
    assert_has(later.read(later.home.join("agents.patch")), "-junk");
    assert_eq!(server.count(), 2);
}

//! Other spellings of a name, which many disks take for the same file.

use super::caller::*;
use crate::support::*;

fn names(caller: &Caller, folder: &str) -> Vec<String> {
    let entries = caller.path(folder).read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn what_is_guarded_is_guarded_in_any_spelling() {
    let rules = "{capability: '*', target: {path: 'private/**'}}, {capability: '*', target: {path: Café}}, \
                 {capability: 'process.*', command: {prefix: [git, push]}}";
    let caller = Caller::with(&format!("tools: [files, execute], governance_config: {{policy: {{deny: [{rules}]}}}}"));
    caller.write("PRIVATE/plan", "hunter2");
    caller.expect([
        (read("PRIVATE/plan"), "Denied"),
        (grep("hunter2"), "[no matches]"),
        (write("cafe\u{301}/menu", "x", "create"), "Denied"),
        (write("agent\u{17f}.yaml", "x", "overwrite"), "protected"),
        (read("server.\u{212a}ey"), "Denied"),
        (read(".SSH/deploy"), "Denied"),
        (sh("GIT push"), "Denied"),
        (sh("ENV git push"), "Denied"),
    ]);
}

#[test]
fn an_allow_rule_keeps_to_its_spelling() {
    let allow = "allow: [{capability: workspace.files.write, target: {path: docs}}]";
    let caller = Caller::with(&format!("governance_config: {{profile: strict-production, policy: {{{allow}}}}}"));
    caller.expect([(write("DOCS/a", "x", "create"), "Denied"), (write("docs/a", "x", "create"), "Created")]);
}

#[test]
fn two_workers_cannot_share_an_output_by_spelling_it_differently() {
    let caller = Caller::with("enable_subagents: true");
    let to = |name, path| json!({"name": name, "role": "Writer", "task": "Write.", "output_path": path});
    let workers = json!({"subagents": [to("a", "report.md"), to("b", "Report.md")]});
    caller.expect([(("spawn_subagents", workers), "is used twice")]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_file_keeps_the_name_that_the_disk_has_for_it() {
    let caller = Caller::with("tools: [files]");
    let _disk = CaselessDisk::under(&caller);
    caller.write("Docs/README.md", "old");
    caller.expect([
        (edit("docs/readme.md", "old", "new"), "Edited Docs/README.md."),
        (write("DOCS/New.md", "x", "create"), "Created Docs/New.md."),
        (rename("Docs/New.md", "Docs/new.md"), "are one file"),
    ]);
    assert_eq!(names(&caller, "Docs"), ["New.md", "README.md"]);
    assert_eq!(caller.read("Docs/README.md"), "new");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FUSE"]
fn a_short_name_of_windows_does_not_lead_into_git() {
    let caller = Caller::with("tools: [files]");
    let _disk = CaselessDisk::under(&caller);
    caller.git_init();
    caller.expect([(write("GIT~1/hooks/pre-commit", "x", "create"), "another name")]);
    assert!(!caller.exists(".git/hooks/pre-commit"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FUSE and bwrap"]
fn where_mounts_can_be_sidestepped_a_command_asks() {
    let caller = Caller::with("tools: [execute]");
    let _disk = CaselessDisk::under(&caller);
    caller.write(".env", "hunter2");
    let paused = caller.prepare([sh("cat .ENV")]).run();
    assert_lacks(caller.server.last().said_by("tool").concat(), "hunter2");
    assert_eq!(paused.exits(3).json()["approvals"][0]["capability"], "process.exec.host");
    assert_has(caller.omni(&["approvals"]).exits(0).stdout, "ignores case");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_worker_can_write_its_output_in_a_folder_that_another_has_just_made() {
    let (late_has_started, gate) = Gate::pair();
    let mut late = worker_as("late", "explorer");
    late["output_path"] = "Audit/late.md".into();
    let server = Server::spawning([late], move |_, request| match request.step() {
        0 => Reply::write("Audit/late.md", "found").after(&gate),
        _ => Reply::text("Done."),
    });
    let project = Project::new(&server, &planner("worker_profiles: [explorer]"));
    let _disk = CaselessDisk::under(&project);
    let mut running = project.command(&["run", "--json", "Go."]).spawn();
    late_has_started.wait_for(1);
    project.write("audit/early.md", "found");
    late_has_started.open();
    assert_eq!(running.wait().exits(0).spawned()["status"], "success");
}

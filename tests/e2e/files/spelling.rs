//! Other spellings of a name, which many disks take for the same file.

use super::caller::*;
use crate::support::*;

fn names(caller: &Caller, folder: &str) -> Vec<String> {
    let entries = caller.path(folder).read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

const DENYING: &str = "tools: [files, execute], governance_config: {policy: {deny: [\
    {capability: '*', target: {path: 'private/**'}}, {capability: '*', target: {path: 'caf[éè]*'}}, \
    {capability: 'process.*', command: {prefix: [git, push]}}]}}";

#[test]
fn secrets_team_files_and_commands_are_guarded_in_any_spelling() {
    Caller::with(DENYING).expect([
        (write("agent\u{17f}.yaml", "x", "overwrite"), "protected"),
        (read("server.\u{212a}ey"), "Denied"),
        (read(".SSH/deploy"), "Denied"),
        (sh("GIT push"), "Denied"),
        (sh("ENV git push"), "Denied"),
    ]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_path_is_denied_in_any_case_that_the_disk_takes() {
    let caller = Caller::with(DENYING);
    let _disk = CaselessDisk::over(&caller.root);
    caller.write("PRIVATE/plan", "hunter2");
    caller.expect([(read("PRIVATE/plan"), "Denied"), (grep("hunter2"), "[no matches]"), (ls("Private"), "Denied")]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_tells_cases_apart_has_rules_that_do() {
    Caller::with(DENYING).expect([(write("PRIVATE/plan", "x", "create"), "Created")]);
}

#[test]
fn an_accent_matches_however_it_is_encoded() {
    let allow = "allow: [{capability: 'workspace.files.*', target: {path: résumés}}]";
    let caller = Caller::with(&format!("governance_config: {{profile: strict-production, policy: {{{allow}}}}}"));
    caller.expect([
        (write("re\u{301}sume\u{301}s/zoe\u{308}.md", "x", "create"), "Created"),
        (("glob", json!({"pattern": "zoë*", "path": "re\u{301}sume\u{301}s"})), ".md"),
    ]);
    let denied = (write("cafe\u{301}/menu", "x", "create"), "Denied");
    Caller::with(DENYING).expect([denied, (write("cafeteria/menu", "x", "create"), "Created")]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn two_workers_cannot_share_an_output_by_spelling_it_differently() {
    let caller = Caller::with("enable_subagents: true");
    let _disk = CaselessDisk::over(&caller.root);
    let to = |name, path| json!({"name": name, "role": "Writer", "task": "Write.", "output_path": path});
    let workers = json!({"subagents": [to("a", "report.md"), to("b", "Report.md")]});
    caller.expect([(("spawn_subagents", workers), "is used twice")]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_file_keeps_the_name_that_the_disk_has_for_it() {
    let caller = Caller::with("tools: [files]");
    let _disk = CaselessDisk::over(&caller.root);
    caller.write("Docs/README.md", "old");
    caller.expect([
        (edit("docs/readme.md", "old", "new"), "Edited Docs/README.md."),
        (write("DOCS/New.md", "x", "create"), "Created Docs/New.md."),
        (rename("Docs/New.md", "docs/New.md"), "itself"),
        (rename("Docs/New.md", "Docs/new.md"), "Moved Docs/New.md to Docs/new.md."),
    ]);
    assert_eq!(names(&caller, "Docs"), ["README.md", "new.md"]);
    assert_eq!(caller.read("Docs/README.md"), "new");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FUSE"]
fn a_short_name_of_windows_does_not_lead_into_git() {
    let caller = Caller::with("tools: [files]");
    let _disk = CaselessDisk::over(&caller.root);
    caller.git_init();
    caller.expect([(write("GIT~1/hooks/pre-commit", "x", "create"), "another name")]);
    assert!(!caller.exists(".git/hooks/pre-commit"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FUSE and bwrap"]
fn where_mounts_can_be_sidestepped_a_command_asks() {
    let caller = Caller::with("tools: [execute]");
    let _disk = CaselessDisk::over(&caller.root);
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
    let _disk = CaselessDisk::over(&project.root);
    let mut running = project.command(&["run", "--json", "Go."]).spawn();
    late_has_started.wait_for(1);
    project.write("audit/early.md", "found");
    late_has_started.open();
    assert_eq!(running.wait().exits(0).spawned()["status"], "success");
}

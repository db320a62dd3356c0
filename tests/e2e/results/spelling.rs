//! Undo, worktrees, merge and resuming on a disk where two spellings of a name are one file.

use super::*;

fn rename(old: &str, new: &str) -> Reply {
    Reply::call("move_file", json!({"old_path": old, "new_path": new}))
}

/// Ways to turn `src/app.js`, which holds `old`, into the path and the text given.
fn respellings() -> Vec<(Vec<Reply>, &'static str, &'static str)> {
    let by_tool = || rename("src/app.js", "src/App.js");
    vec![
        (vec![by_tool()], "src/App.js", "old"),
        (vec![by_tool(), edit("src/app.js", "old", "new")], "src/App.js", "new"),
        (vec![rename("src/app.js", "aside"), rename("aside", "Src/app.js")], "Src/app.js", "old"),
        (vec![execute("mv src/app.js aside; mv aside src/App.js")], "src/App.js", "old"),
        (vec![execute("mv src aside; mv aside Src"), execute("printf new > src/app.js")], "Src/app.js", "new"),
        (vec![execute("rm src/app.js"), execute("printf new > src/APP.js")], "src/APP.js", "new"),
        (vec![execute("git mv src/app.js src/App.js")], "src/App.js", "old"),
        (vec![execute("mv src aside; mv aside Src; git mv src/app.js src/App.js")], "Src/App.js", "old"),
    ]
}

/// Each file but the team's, as the disk spells it, with its text.
fn files_in(root: &Path) -> Vec<String> {
    let found = snapshot(root).into_iter().filter(|(path, _)| path.is_file() && !path.ends_with("agents.yaml"));
    found.map(|(path, (_, text))| format!("{} {text}", path.strip_prefix(root).unwrap().display())).collect()
}

fn files(project: &Project) -> Vec<String> {
    files_in(&project.workspace)
}

fn start(calls: impl IntoIterator<Item = Reply>) -> (Server, Project, CaselessDisk) {
    let server = Server::steps(calls.into_iter().chain([done()]));
    let project = Project::new(&server, TEAM);
    let disk = CaselessDisk::over(&project.root);
    project.write("src/app.js", "old");
    project.git_init();
    (server, project, disk)
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_change_of_case_is_shown_and_undone() {
    for (calls, path, text) in respellings() {
        let (_server, project, _disk) = start(calls);
        project.run("Go.").exits(0);
        assert_eq!(files(&project), [format!("{path} {text}")]);
        assert_eq!(project.omni(&["diff", "last", "--json"]).json()["files"].column("path"), [path, "src/app.js"]);
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(files(&project), ["src/app.js old"]);
        project.omni(&["undo", "last"]).exits(0).says("no changes to undo");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_change_of_case_is_committed_merged_and_undone() {
    for (calls, path, text) in respellings() {
        let (_server, project, _disk) = start(calls);
        project.omni(&["run", "--worktree", "fix", "Go."]).exits(0);
        assert_eq!(project.git(&["grep", "-e", "^old", "-e", "^new", "fix"]), format!("fix:{path}:{text}"));
        project.omni(&["merge", "last"]).exits(0);
        assert_eq!(files(&project), [format!("{path} {text}")]);
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(files(&project), ["src/app.js old"]);
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_lead_merges_a_change_of_case_from_either_kind_of_disk() {
    let by_tool = rename("app.js", "App.js");
    let by_command = execute("mv app.js aside; mv aside App.js; touch new.js");
    for (covered, call, more) in [("", &by_tool, 0), ("work", &by_tool, 0), ("work", &by_command, 1)] {
        let call = call.clone();
        let server = Server::start(move |request| match (request.worker(), request.step()) {
            (Some(_), _) => in_turn(request, [call.clone(), report("w")]),
            (None, 0) => Reply::spawn([builder("w", "isolated")]),
            (None, 1) => merge(&rows(request)[0]),
            _ => done(),
        });
        let project = Project::new(&server, TEAM);
        let _disk = CaselessDisk::over(&project.root.join(covered));
        ["app.js", "staged.js"].iter().for_each(|name| project.write(name, "old"));
        project.git_init();
        project.git(&["mv", "staged.js", "Staged.js"]);
        project.omni(&["run", "--approvals", "approve", "Go."]).exits(0);
        assert_eq!(files(&project), ["App.js old", "Staged.js old", "new.js "][..2 + more]);
        assert_eq!(worktree_count(&project), 1);
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_run_that_changed_the_case_of_a_name_resumes_here_and_in_a_fresh_clone() {
    let asks = Reply::call("delete_file", json!({"path": "none.txt"}));
    let (_server, project, _disk) = start([rename("src/app.js", "src/App.js"), edit("src/App.js", "old", "new"), asks]);
    project.write("none.txt", "");
    project.commit("Add a file");
    project.run("Go.").exits(3);
    let clone = project.elsewhere();
    let _its_disk = CaselessDisk::over(&clone.root);
    for project in [&project, &clone] {
        let run = project.omni(&["runs", "--all", "--json"]).json()[0]["run_id"].text().to_owned();
        project.omni(&["approve", &run, "--resume", "-C", "."]).exits(0);
        assert_eq!(files(project), ["src/App.js new"]);
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_file_that_git_spells_otherwise_has_one_name_in_the_record() {
    let (_server, project, _disk) = start([
        edit("src/app.js", "old", "one"),
        execute("printf two > src/app.js"),
        edit("SRC/app.js", "two", "three"),
    ]);
    fs::rename(project.path("src"), project.path("Src")).unwrap();
    project.run("Go.").exits(0);
    assert_eq!(project.omni(&["diff", "last", "--json"]).json()["files"].column("path"), ["Src/app.js"]);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(files(&project), ["Src/app.js old"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_file_that_gave_way_to_a_folder_of_its_name_comes_back() {
    let (_server, project, _disk) = start([execute("rm build; mkdir Build; echo > Build/a")]);
    project.write("build", "mine");
    project.run("Go.").exits(0);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(files(&project), ["build mine", "src/app.js old"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FUSE"]
fn files_that_a_disk_would_mix_up_get_no_worktree_on_it_and_are_not_merged_onto_it() {
    let server = Server::steps([Reply::write("a.h", "one"), Reply::write("A.h", "two"), done()]);
    let project = repository(&server, &[]);
    project.omni(&["run", "--worktree", "adds", "Go."]).exits(0);
    let disk = CaselessDisk::over(&project.workspace);
    project.omni(&["merge", "last"]).exits(1).says("conflicts in a.h");
    drop(disk);

    ["X.h", "x.h"].iter().for_each(|name| project.write(name, name));
    project.commit("Add twins");
    let _disk = CaselessDisk::over(&project.root);
    let refused = project.omni(&["run", "--worktree", "fix", "Go."]);
    assert_ne!(refused.says("X.h and x.h would be one file").code, 0);
    assert_eq!(project.git(&["branch", "--list", "fix"]), "");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_worktree_cannot_take_the_name_of_a_branch_in_another_case() {
    let (_server, project, _disk) = start([Reply::write("n.txt", "n")]);
    project.git(&["branch", "feature/x"]);
    project.git(&["pack-refs", "--all"]);
    project.omni(&["run", "--worktree", "Main", "Go."]).exits(2).says("Main and main");
    project.omni(&["run", "--worktree", "Feature/y", "Go."]).exits(2).says("Feature/y and feature/x");
    project.omni(&["run", "--worktree", "feature/y", "Go."]).exits(0);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn a_folder_that_holds_other_files_changes_its_case_too() {
    let (_server, project, _disk) = start([execute("git mv src aside; git mv aside Src; printf new > Src/app.js")]);
    project.write("src/.DS_Store", "mine");
    project.omni(&["run", "--worktree", "fix", "Go."]).exits(0);
    project.omni(&["merge", "last"]).exits(0);
    assert_eq!(files(&project), ["Src/.DS_Store mine", "Src/app.js new"]);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(files(&project), ["src/.DS_Store mine", "src/app.js old"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn undo_keeps_a_change_of_case_that_the_user_made() {
    let (_server, project, _disk) = start([edit("src/app.js", "old", "new")]);
    project.run("Go.").exits(0);
    project.git(&["mv", "src/app.js", "src/App.js"]);
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(files(&project), ["src/App.js old"]);
}

#[test]
#[cfg(target_os = "linux")]
fn on_other_disks_a_worker_hands_over_only_the_file_of_that_very_name() {
    let server = Server::start(|request| match request.worker() {
        Some(_) => in_turn(request, [edit("NOTES.md", "old", "new"), Reply::write("notes.md", "report")]),
        None => in_turn(request, [Reply::spawn([worker_as("notes", "isolated")])]),
    });
    let project = repository(&server, &[("NOTES.md", "old")]);
    project.run("Go.").exits(0);
    assert_eq!(files(&project), ["NOTES.md old", "notes.md report"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs FUSE")]
fn whatever_is_done_in_whatever_case_is_committed_merged_and_undone_exactly() {
    for seed in 0..15 {
        let mut random = fastrand::Rng::with_seed(seed);
        let calls = (0..6).map(|step| {
            let [a, b] = [(); 2].map(|()| random.choice(["src/app.js", "Src/App.js", "src/APP.js", "b", "B"]).unwrap());
            match random.u8(..7) {
                0 => Reply::call("write_file", json!({"path": a, "content": step.to_string(), "mode": "overwrite"})),
                1 => rename(a, b),
                2 => execute(&format!("printf {step} >> {a}")),
                3 => execute(&format!("mv {a} aside && mv aside {b}")),
                4 => execute(&format!("git mv {a} {b}")),
                5 => execute(&format!("rm {a}; printf {step} > {b}")),
                _ => execute("mv src folder && mv folder SRC"),
            }
        });
        let (_server, project, _disk) = start(calls.chain([execute("printf last > z")]));
        project.omni(&["run", "--worktree", "fix", "Go."]).exits(0);
        let made = files_in(&project.root.join("work-fix"));
        let committed = project.git(&["grep", "-e", "", "fix", "--", ":!agents.yaml"]);
        assert_eq!(committed.replace("fix:", "").replace(':', " "), made.join("\n"), "seed {seed}");
        project.omni(&["merge", "last"]).exits(0);
        assert_eq!(files(&project), made, "seed {seed}");
        project.omni(&["undo", "last"]).exits(0);
        assert_eq!(files(&project), ["src/app.js old"], "seed {seed}");
    }
}

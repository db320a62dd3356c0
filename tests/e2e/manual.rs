//! The manual and the generated files agree with the binary.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(REPOSITORY).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([Path::new(REPOSITORY).join("README.md")]).collect()
}

/// The fenced blocks of a page whose info string is one of `kinds`.
fn blocks(page: &Path, kinds: &[&str]) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(kind, _)| kinds.contains(kind)).map(|(_, body)| body.to_owned()).collect()
}

fn commands(project: &Project) -> Vec<String> {
    let help = project.omni(&["--help"]).exits(0).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names =
        listed.lines().filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

/// The arguments of each `omni` command in a piece of shell.
fn invocations(shell: &str) -> Vec<Vec<String>> {
    let words = shell.replace("\\\n", " ").replace("$(", "_ | ").lines().filter_map(shlex::split).collect::<Vec<_>>();
    let simple = words.iter().flat_map(|line| line.split(|word| ["|", "||", "&&", "&", ">", "<"].contains(&&**word)));
    let omni = simple.filter_map(|words| words.iter().position(|word| !word.contains('=')).map(|at| &words[at..]));
    omni.filter(|words| words[0] == "omni").map(|words| words[1..].to_vec()).collect()
}

#[track_caller]
fn assert_parses(project: &Project, arguments: &[String], source: &str) {
    // With `--help` last, all that comes before it is parsed and nothing runs.
    let before_separator = arguments.iter().take_while(|word| *word != "--");
    let output = project.command(&[]).args(before_separator).args(["--help"]).run();
    assert!(!output.stderr.contains("For more information"), "{source}: omni {arguments:?}\n{}", output.stderr);
}

#[test]
fn every_command_has_an_example_that_parses() {
    let project = Project::bare();
    for command in commands(&project) {
        let help = project.omni(&[&command, "--help"]).exits(0).stdout;
        let examples = invocations(help.split("Example").nth(1).unwrap_or_default());
        assert!(examples.iter().any(|words| words[0] == command), "`omni {command} --help` has no example:\n{help}");
        examples.iter().for_each(|words| assert_parses(&project, words, &command));
    }
}

#[test]
fn every_command_in_the_manual_parses() {
    let project = Project::bare();
    let mut seen = 0;
    for page in pages() {
        for words in blocks(&page, &["sh", "sh,fragment", "bash"]).iter().flat_map(|block| invocations(block)) {
            assert_parses(&project, &words, &page.to_string_lossy());
            seen += 1;
        }
    }
    assert!(seen > 20, "only {seen} commands were found");
}

#[test]
fn every_team_file_in_the_manual_loads() {
    let mut seen = 0;
    for page in pages() {
        for team in blocks(&page, &["yaml"]) {
            let project = Project::bare();
            project.git_init();
            project.write("agents.yaml", &team);
            // What a page's team names beside it stands for the reader's own files and variables.
            let words = || team.split(|c: char| !(c.is_ascii_alphanumeric() || "_./-".contains(c)));
            let files = words().filter(|word| [".md", ".py", ".sh"].iter().any(|ending| word.ends_with(ending)));
            files.filter(|file| !file.starts_with('/')).for_each(|file| project.script(file, "text"));
            let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];
            let variables = words().filter(|word| word.ends_with("_KEY") || word.ends_with("_TOKEN")).chain(keys);
            project.script("bin/uvx", "text");
            let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
            let check = project.command(&["check", "--team", "agents.yaml"]).env("PATH", path);
            let output = variables.fold(check, |check, name| check.env(name, "set")).run();
            assert!(!output.stderr.contains("error"), "{}:\n{team}\n{}", page.display(), output.stderr);
            output.exits(0);
            seen += 1;
        }
    }
    assert!(seen > 5, "only {seen} team files were found");
}

#[test]
fn the_commands_on_the_page_about_runs_work_in_order() {
    let server = Server::start(|request| match request.last().as_str() {
        "Delete old.txt" => Reply::call("delete_file", json!({"path": "old.txt"})),
        _ => Reply::text("Done."),
    });
    let project = Project::new(&server, "agents: {lead: {governance_config: {profile: interactive-dev}}}");
    project.write("old.txt", "old");
    project.git_init();
    project.omni(&["trust"]).exits(0);
    let script = blocks(&Path::new(REPOSITORY).join("docs/runs.md"), &["sh"]).concat();
    let script = format!("set -eo pipefail\nomni() {{ '{}' \"$@\"; }}\n{script}", env!("CARGO_BIN_EXE_omni"));
    project.program("bash").args(["-c", &script]).run().exits(0);
    assert!(!project.exists("old.txt"));
    assert_eq!(server.requests().last().unwrap().said_by("user"), ["Summarise README.md", "Now in one sentence"]);
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.starts_with("http")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}

#[test]
fn generated_files_are_fresh() {
    let project = Project::bare();
    let generated: [(&str, &[&str]); 5] = [
        ("completions/omni.bash", &["completions", "bash"]),
        ("completions/_omni", &["completions", "zsh"]),
        ("completions/omni.fish", &["completions", "fish"]),
        ("completions/_omni.ps1", &["completions", "powershell"]),
        ("docs/omni.1", &["man"]),
    ];
    for (file, command) in generated {
        let path = Path::new(REPOSITORY).join(file);
        let fresh = project.omni(command).exits(0).stdout;
        if std::env::var_os("OMNI_BLESS").is_some() {
            project.write(&path, &fresh);
        }
        assert!(project.read(&path) == fresh, "{file} is stale: run `OMNI_BLESS=1 cargo test manual::`");
    }
}

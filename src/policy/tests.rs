use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::GovernanceProfile::{InteractiveDev, PermissiveDev, StrictProduction};
use super::pattern::Pattern;
use super::ruling::Effect::{Allow, Ask, Deny};
use super::*;

fn rules(rules: Value) -> Vec<Rule> {
    serde_json::from_value(rules).unwrap()
}

fn on_command(prefix: &[&str]) -> Vec<Rule> {
    rules(json!([{"capability": "process.exec", "command": {"prefix": prefix}}]))
}

fn denying(deny: Vec<Rule>) -> Restrictions {
    Restrictions { deny, ask: Vec::new() }
}

fn exec(line: &str) -> Action {
    Action { command: Some(line.to_owned()), ..Action::new(Capability::Exec, "execute") }
}

fn on_path(capability: Capability, path: &str) -> Action {
    Action { path: Some(path.to_owned()), ..Action::new(capability, "a_tool") }
}

fn own(agent: &Governance, action: &Action) -> Effect {
    decide(&Restrictions::default(), agent, action).effect
}

#[test]
fn governance_profiles_decide_when_no_rule_does() {
    let expected = [
        (PermissiveDev, [Allow, Allow, Allow, Allow, Deny, Allow, Ask, Allow, Allow, Allow], Allow),
        (InteractiveDev, [Allow, Allow, Allow, Ask, Deny, Ask, Ask, Allow, Ask, Ask], Allow),
        (StrictProduction, [Deny; 10], Deny),
    ];
    for (profile, effects, in_worktree) in expected {
        let agent = Governance { profile, ..Governance::default() };
        assert_eq!(Capability::ALL.map(|capability| own(&agent, &Action::new(capability, "t"))), effects);
        assert_eq!(own(&agent, &Action { in_worktree: true, ..exec("ls") }), in_worktree);
    }
}

#[test]
fn an_allowed_command_must_be_all_that_the_line_does() {
    let plain = [
        "git status",
        "  git  'status' \"-s\" # why",
        "git status && git status | git status\ngit status;",
        "git status src/*.rs ~/a 'a$b;`c`'",
        "git status 2>&1",
        "git status >/dev/null 2>/dev/null",
        "g\\it sta\\\ntus",
    ];
    let more = [
        "git status && touch x",
        "git status\ntouch x",
        "git status $(touch x)",
        "git status \"$(touch x)\"",
        "git status *`touch x`",
        "git status \"`touch x`\"",
        "git status > x",
        "git status >& x",
        "git status <(touch x)",
        "git status <<E\n`touch x`\nE",
        "git status &",
        "git status $X",
        "git status $'\\''; touch x #'",
        "git status a#; touch x",
        "git status # \\\ntouch x",
        "GIT_DIR=x git status",
        "(git status)",
        "if git status; then git status; fi",
    ];
    for (profile, otherwise) in [(PermissiveDev, Ask), (InteractiveDev, Ask), (StrictProduction, Deny)] {
        let agent = Governance { profile, allow: on_command(&["git", "status"]), ..Governance::default() };
        plain.iter().for_each(|line| assert_eq!(own(&agent, &exec(line)), Allow, "{line}"));
        more.iter().for_each(|line| assert_eq!(own(&agent, &exec(line)), otherwise, "{line}"));
    }
    let strict = Governance { profile: StrictProduction, allow: on_command(&["git", "status"]), ..Default::default() };
    for line in ["git", "git statusx", "./git status", "git st*", "echo $(touch x)", "", "git status 'open"] {
        assert_eq!(own(&strict, &exec(line)), Deny, "{line}");
    }
}

#[test]
fn a_denied_command_is_found_however_it_is_spelled() {
    let team = denying(on_command(&["git", "push"]));
    let deep = "$(".repeat(100_000);
    let cases: [(Effect, &[&str]); 3] = [
        (Deny, &["ls; git push -f", "/usr/bin/git 'push'", "A=1 git push >x", "env -i git push", "{ git push; }"]),
        (Deny, &["2>x git push", "(git push)", "git push <<E\nE"]),
        (Ask, &["git -C . push", "git p?sh", "gi? push", "sh -c 'git push'", "echo $(git push)", "eval x", &deep]),
    ];
    let others: (Effect, &[&str]) = (Allow, &["git pull", "echo git push", "sh test.sh", "git add *.rs", "git"]);
    for (effect, lines) in cases.into_iter().chain([others]) {
        for line in lines {
            assert_eq!(decide(&team, &Governance::default(), &exec(line)).effect, effect, "{line:.40}");
        }
    }
    let on_host = Action { capability: Capability::HostExec, ..exec("git push") };
    assert_eq!(decide(&team, &Governance::default(), &on_host).effect, Deny);
}

#[test]
fn asking_about_files_does_not_open_secrets() {
    let ask = rules(json!([{"capability": "workspace.files.read"}]));
    let agent = Governance { own: Restrictions { ask, deny: Vec::new() }, ..Governance::default() };
    assert_eq!(own(&agent, &on_path(Capability::SecretRead, ".env")), Deny);
}

#[test]
fn path_rules_cover_folders() {
    for pattern in ["docs", "docs/", "./docs/**", "/workspace/docs/*", "docs/**/"] {
        let team = denying(rules(json!([{"capability": "workspace.*", "target": {"path": pattern}}])));
        for (path, effect) in [("docs", Deny), ("docs/a/b\n.md", Deny), ("docs2/a", Allow), ("src/docs/a", Allow)] {
            let ruling = decide(&team, &Governance::default(), &on_path(Capability::Write, path));
            assert_eq!(ruling.effect, effect, "{pattern} on {path}");
        }
    }
}

#[test]
fn a_glob_does_not_take_a_file_for_a_folder() {
    let pattern = Pattern::try_from("docs/*/*".to_owned()).unwrap();
    assert!(pattern.matches_path("docs/api/a.md") && !pattern.matches_path("docs/a.md"));
}

#[test]
fn always_covers_what_it_shows() {
    let granted = exec("cargo test -p a | tail -5");
    let scope = "process.exec for commands that start with `cargo test` or `tail -5`";
    assert_eq!(grant_scope(&granted).as_deref(), Some(scope));
    assert!(grant_covers(&granted, &exec("cargo test --all")));
    for line in ["cargo publish", "cargo test; rm x", "cargo test > x", "tail x"] {
        assert!(!grant_covers(&granted, &exec(line)), "{line}");
    }
    assert!(!grant_covers(&granted, &Action { capability: Capability::HostExec, ..granted.clone() }));
    assert!(!grant_covers(&exec("rm -rf build"), &exec("rm -rf src")));
    assert!(!grant_covers(&exec("npm run lint"), &exec("npm run deploy")));
    assert_eq!(grant_scope(&exec("echo $(date)")), None);
    assert!(grant_covers(&on_path(Capability::Delete, "a"), &on_path(Capability::Delete, "a")));
    assert!(!grant_covers(&on_path(Capability::Delete, "a"), &on_path(Capability::Delete, "b")));
}

fn shell_line() -> impl Strategy<Value = String> {
    let pieces = [
        "ok", "ok ", " ok", "bad", " ", ";", "&&", "|", "\n", "\r", "'", "\"", "\\", "#", "$", "`", "(", ")", "{", "}",
        "$(", "${", "$((", "$[", "<", "<<", ">&", "2", "=", "!", "é", "*", "~", "\t", "\u{a0}",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..10).prop_map(|pieces| pieces.concat())
}

fn some_rules() -> impl Strategy<Value = Vec<Rule>> {
    let all = rules(json!([{"capability": "*"}, {"capability": "process.*"}, {"capability": "secret.read"}]));
    prop::sample::subsequence([all, on_command(&["ok"]), on_command(&["bad"])].concat(), 0..3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn restrictions_never_loosen(
        line in shell_line(),
        capability in prop::sample::select(Capability::ALL.to_vec()),
        profile in prop::sample::select(vec![PermissiveDev, InteractiveDev, StrictProduction]),
        (allow, deny, ask) in (some_rules(), some_rules(), some_rules()),
    ) {
        let action = Action { capability, ..exec(&line) }; let added = Restrictions { deny, ask };
        let agent = Governance { profile, allow, ..Governance::default() };
        let before = own(&agent, &action);
        prop_assert!(decide(&added, &agent, &action).effect >= before);
        let narrowed = Governance { added, ..agent };
        prop_assert!(own(&narrowed, &action) >= before);
    }

    /// Checks against a real shell that a line allowed by the prefix `ok` tries to run no other command.
    #[test]
    fn the_shell_agrees_with_an_allow(rest in shell_line()) {
        let line = format!("ok {rest}");
        let agent = Governance { profile: StrictProduction, allow: on_command(&["ok"]), ..Governance::default() };
        if own(&agent, &exec(&line)) == Allow {
            let script = format!("ok() {{ :; }}; PATH=/nowhere\n{line}");
            let output = std::process::Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            prop_assert!(!errors.contains("not found") && !errors.contains("No such file"), "{errors}");
        }
    }
}

//! The values of secrets reach no model, trace or terminal, and masking them harms no work.

use super::caller::*;
use crate::support::*;

const HOST: &str = "tools: [files, execute], governance_config: {policy: {allow: [{capability: 'process.exec*'}]}}";

/// Made here, so that no scanner takes this file for a leak.
fn generated(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}

fn github_token() -> String {
    format!("ghp_{}", generated(1, 36))
}

#[track_caller]
fn assert_kept_in(caller: &Caller, output: &Output, secrets: &[&str]) {
    let sent =
        caller.server.requests().iter().map(|request| request.said_by("tool").concat() + &request.system()).collect();
    let journal = rusqlite::Connection::open(caller.state.join("journal.db")).unwrap();
    let events = journal.query_row("SELECT group_concat(body) FROM events", [], |row| row.get(0)).unwrap();
    for text in [sent, events, output.stdout.clone(), output.stderr.clone()] {
        secrets.iter().for_each(|secret| assert_lacks(&text, secret));
    }
}

fn mask_in(text: &str) -> String {
    text[text.find("[secret:").unwrap_or_else(|| panic!("no mask in {text}"))..][..17].to_owned()
}

#[test]
fn stores_of_credentials_and_their_copies_are_secret_by_name() {
    let secret = ".envrc .env~ #.env# .env.swp prod.env.bak .aws/credentials terraform.tfstate a/terraform.tfstate.backup \
                  .docker/config.json .kube/config .config/gh/hosts.yml .gnupg/private-keys-v1.d/x id_rsa.old \
                  .env-local .env_prod .flaskenv .secrets";
    let plain = ".env.example .env_sample .envrc.sample .aws/config credentials config.json docs/hosts.yml \
                 notes.bak .npmrc main.tf";
    let caller = Caller::with("");
    let names = |names: &'static str, told| names.split_whitespace().map(move |name| (name, told));
    let cases = Vec::from_iter(names(secret, "Denied").chain(names(plain, "text")));
    cases.iter().for_each(|(name, _)| caller.write(name, "text"));
    caller.expect(cases.iter().map(|(name, told)| (read(name), *told)));
}

#[test]
fn the_values_in_secret_files_are_masked_wherever_they_turn_up() {
    let values: Vec<String> = (10..19).map(|seed| generated(seed, 24)).collect();
    let hex = "0f3a9c1e".repeat(4);
    let files = [
        (
            ".env",
            format!(
                "\u{feff}export API_TOKEN=\"{}\"\r\nODD={}\r\nAPI_KEY={hex}\r\nDB_PASSWORD=walrus # weak\r\n",
                values[0], values[1]
            ),
        ),
        (
            ".npmrc",
            format!("registry=https://npm.example.com:8443/\n//npm.example.com:8443/:_authToken={}\n", values[2]),
        ),
        (".netrc", "machine a login me password hunter2-hunter2\n".to_owned()),
        (".pgpass", "db:5432:*:me:s3cret-horse\n".to_owned()),
        (
            "infra/a.tfstate",
            json!({"outputs": {"out": {"value": "staple battery horse", "sensitive": true}}}).to_string(),
        ),
        ("config/master.key", format!("{}\n", values[3])),
        ("../home/.aws/credentials", format!("[default]\naws_secret_access_key = {}\n", values[4])),
        ("url.env", "DATABASE_URL=postgres://me:p4ss-w0rd@db.example.com/shop\n".to_owned()),
    ];
    let mut secrets = Vec::from_iter(values[..6].iter().map(String::as_str));
    secrets.extend([
        &hex,
        "hunter2-hunter2",
        "s3cret-horse",
        "staple battery horse",
        "p4ss-w0rd",
        "DB_PASSWORD=walrus",
    ]);
    let caller = Caller::with(HOST);
    files.iter().for_each(|(path, text)| caller.write(path, text));
    caller.write("app.log", secrets.iter().map(|secret| format!("leaked {secret}\n")).collect::<String>());
    caller.write("AGENTS.md", format!("Use {}.", values[0]));

    let calls =
        [read("app.log"), grep("leaked"), sh("cat app.log .npmrc"), edit("app.log", "leaked\nleaked\nleaked", "")];
    let output = caller.prepare(calls).env("DEPLOY_TOKEN", &values[5]).run().exits(0);
    assert_kept_in(&caller, &output, &secrets);
    let [page, found, printed, _] = caller.results();
    [&page, &found].iter().for_each(|result| assert_eq!(result.matches("[secret:").count(), secrets.len(), "{result}"));
    assert_has(printed, "registry=https://npm.example.com:8443/\n//npm.example.com:8443/:_authToken=[secret:");
}

#[test]
fn a_tracked_env_file_stays_in_through_git_and_so_does_its_earlier_value() {
    let [old, new, fresh] = [20, 21, 22].map(|seed| generated(seed, 24));
    let caller = Caller::with(HOST);
    caller.write(".env", format!("API_TOKEN={old}\n"));
    caller.git_init();
    caller.write(".env", format!("API_TOKEN={new}\n"));
    caller.write("seed", fresh.chars().rev().collect::<String>());
    caller.git(&["remote", "add", "origin", "https://me:hunter2@git.example.com/shop.git"]);
    let made = "echo SESSION_SECRET=$(rev seed) | tee made.env";
    let output = caller.prepare([sh("git diff; git show HEAD:.env; git remote -v"), sh(made)]).run().exits(0);
    assert_kept_in(&caller, &output, &[&old, &new, &fresh, "hunter2"]);
    assert_has(&caller.results::<2>()[0], "]@git.example.com/shop.git");
}

#[test]
fn tokens_and_private_keys_are_known_by_their_shape_even_across_a_cut() {
    let token = github_token();
    let key_lines = [30, 31, 32].map(|seed| generated(seed, 64));
    let kind = "RSA PRIVATE KEY";
    let key = format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", key_lines.join("\n"));
    let caller = Caller::with("");
    caller.write("deploy.yml", &key);
    caller.write("account", json!({"key": key, "note": format!("a\n{token}")}).to_string());
    caller.write("cut", format!("{}{token}\n{}{token}\n", " ".repeat(280), " ".repeat(31_980)));
    let from = |path, offset| ("read_file", json!({"path": path, "offset": offset}));
    let output = caller.prepare([from("deploy.yml", 3), read("account"), grep("[a-z]"), from("cut", 2)]).run().exits(0);
    assert_kept_in(&caller, &output, &[&token[..12], &key_lines[0], &key_lines[1], &key_lines[2]]);
}

#[test]
fn ordinary_text_is_left_alone() {
    let settings = "PORT=8080\nNODE_ENV=development\nDB_PASSWORD=postgres\nAUTH_URL=https://login.example.com/v2\nTOKEN_TTL=86400000\n\
                    COMMIT=3f786850e387550fdab836ed7e6dc881de23001b\nTENANT=123e4567-e89b-12d3-a456-426614174000\n\
                    SSH_KEY=/home/me/.ssh/deploy2\nAPI_TOKEN=${TOKEN_FROM_CI}\nAPP=MyCompany2024BillingService\n";
    let text = format!(
        "{}\nimage: postgres\ntoken = os.environ['API_TOKEN']\npostgres://postgres:postgres@localhost/dev git@example.com:a/b\n\
         https://user:${{PASSWORD}}@example.com ghp_{} https://registry.example.com:443/@scope/name\n\
         \"integrity\": \"sha512-{}==\"\n",
        settings.replace("DB_PASSWORD=", "user "),
        "x".repeat(36),
        generated(40, 86),
    );
    let caller = Caller::with("");
    caller.write(".env", settings);
    caller.write("notes", &text);
    assert_eq!(caller.make([read("notes")]), [text]);
}

#[test]
fn a_mask_is_restored_in_its_own_file_and_refused_anywhere_else() {
    let server = Server::start(|request| {
        let mask = request.said_by("tool").first().map(|page| mask_in(page)).unwrap_or_default();
        let calls = [
            read("config"),
            write("config", &format!("first: 1\ntoken: {mask}\n"), "overwrite"),
            edit("config", &format!("token: {mask}"), &format!("key: {mask}")),
            write("copy", &mask, "create"),
            edit("other", "x", &mask),
            sh(&format!("echo '{mask}' > copy")),
        ];
        calls.into_iter().nth(request.step()).map_or(Reply::text("Done"), |call| Reply::calls([call]))
    });
    let asks = HOST.replace("{allow", "{ask: [{capability: workspace.files.write, target: {path: config}}], allow");
    let project = Project::new(&server, &solo(&asks));
    let token = github_token();
    project.write("config", format!("token: {token}\n"));
    project.write("other", "x");
    project.run("Go").exits(3);
    assert_lacks(project.omni(&["approvals"]).stdout, &token);
    project.omni(&["approve", "last", "--resume", "--approvals", "approve"]).exits(0);

    assert_eq!(project.read("config"), format!("first: 1\nkey: {token}\n"));
    server.last().said_by("tool")[3..].iter().for_each(|result| assert_has(result, "only stands for a secret"));
    assert!(!project.exists("copy") && project.read("other") == "x");
    assert_has(project.omni(&["diff", "last"]).stdout, &format!("+key: {token}\n"));
    project.omni(&["undo", "last"]).exits(0);
    assert_eq!(project.read("config"), format!("token: {token}\n"));
}

#[test]
fn a_rule_that_allows_secrets_lifts_the_mask_for_what_it_names() {
    let [test, live] = [50, 51].map(|seed| generated(seed, 24));
    let token = github_token();
    for (target, lifted) in
        [(", target: {path: .env.test}", [true, false, false]), (", target: {path: log}", [true; 3]), ("", [true; 3])]
    {
        let caller =
            Caller::with(&format!("governance_config: {{policy: {{allow: [{{capability: secret.read{target}}}]}}}}"));
        caller.write(".env.test", format!("API_TOKEN={test}\n"));
        caller.write(".env", format!("API_TOKEN={live}\n"));
        caller.write("log", format!("saw {test} {live} {token}\n"));
        for result in caller.make([read("log"), grep("saw")]) {
            assert_eq!([&test, &live, &token].map(|secret| result.contains(secret)), lifted, "{target}: {result}");
        }
    }
}

#[test]
fn what_verify_a_hook_or_a_declared_tool_prints_is_masked_too() {
    let token = github_token();
    let programs = "tools: {show: {description: Shows., command: [sh, -c, 'cat ./*.txt']}}\n\
                    hooks: {after_tool: [sh, -c, 'cat ./*.txt; exit 1']}\n";
    let caller = Caller::new(&(solo(&HOST.replace("[files, execute]", "[show]")) + programs));
    caller.write("token.txt", &token);
    let output = caller.prepare([("show", json!({}))]).args(["--verify", "cat token.txt; false"]).run().exits(1);
    assert_kept_in(&caller, &output.says("[secret:"), &[&token]);
}

#[test]
fn files_named_for_their_secrets_are_read_with_masks_and_translations_without() {
    let caller = Caller::with("");
    let files = ["k8s/secret.yaml", "secrets.prod.yaml", "prod.tfvars.json", ".mcp.json", "locales/en/auth.json"];
    for (index, file) in files.iter().enumerate() {
        caller.write(file, json!({"password": format!("summer-202{index}")}).to_string());
    }
    assert_eq!(caller.make(files.map(read)).map(|text| text.contains("summer")), [false, false, false, false, true]);
}

#[test]
fn what_a_secret_file_held_in_earlier_commits_stays_in() {
    let caller = Caller::with(HOST);
    caller.write(".env", "DB_PASSWORD=spring-2021\n");
    caller.write("gone.env", "DB_PASSWORD=summer-2022\n");
    caller.write("old/lost.env", "DB_PASSWORD=autumn-2023\n");
    caller.git_init();
    caller.git(&["rm", "-q", "gone.env", "old/lost.env"]);
    caller.write(".env", "DB_PASSWORD=winter-2024\n");
    caller.git(&["commit", "-qam", "Rotate"]);
    let calls = [sh("git grep -h PASSWORD HEAD~ -- '.e*'"), sh("git show HEAD~:gone.env"), sh("git log -p -- old")];
    let output = caller.prepare(calls).run().exits(0);
    assert_kept_in(&caller, &output, &["spring-2021", "summer-2022", "autumn-2023"]);
    caller.results::<3>().iter().for_each(|result| assert_has(result, "DB_PASSWORD=[secret:"));
}

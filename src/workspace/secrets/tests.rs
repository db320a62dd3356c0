//! What is found in a file or a text, and what is left. In these tables `§` stands for the secret.

use super::known::Known;
use super::{diffs, shapes, values};

const PASSWORD: &str = "c0rrEct&h0rse";
const HEX: &str = "9c1e0f3a77b2d4e68a5c03f1b9d2e7a4";

fn generated(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}

/// `text` with a `*` for each byte that is masked once `file` is known.
fn masked(path: &str, file: &str, text: &str) -> String {
    let in_diffs = diffs::secrets_in(text.as_bytes()).into_iter().map(|(secret, _)| secret);
    let known = Known::of(values::in_file(path, file).into_iter().chain(in_diffs).map(|secret| (secret, None)));
    let mut bytes = text.as_bytes().to_vec();
    for place in known.find(text.as_bytes()).map(|(place, _)| place).chain(shapes::find(text.as_bytes())) {
        bytes[place].fill(b'*');
    }
    String::from_utf8(bytes).unwrap()
}

fn starred(template: &str, secret: &str) -> String {
    template.replace('§', &"*".repeat(secret.len()))
}

#[test]
fn a_secret_is_masked_in_its_file_and_by_itself() {
    let token = generated(1, 32);
    let mut wrong = Vec::new();
    for (path, template, secret) in [
        (".env", "DB_PASSWORD_REPLICA=§", "summer-2024"),
        (".env", "DB_PW=§ # weak", "summer-2024"),
        (".env", "DBPASSWORD=§", "summer-2024"),
        (".env", "HASH_SALT=§", "summer-2024"),
        (".env", "STRIPE=§", HEX),
        (".env", "ADMIN=§", PASSWORD),
        (".env", "SMTP_PASS=§", "wxyz abcd qrst efgh"),
        (".env", "WALLET='§'", "one two three four five six seven eight nine ten eleven twelve"),
        (".env", "DB_PASSWORD='§'", "$4LT3D!2031"),
        (".env", r#"DB_PASSWORD="§""#, r#"ab\"summer-2024"#),
        (".env", "DSN=shop:§@tcp(db:3306)/shop", PASSWORD),
        (".env", "DATABASE_URL=mysql://shop:§@db.example.com/shop", "k3/Zp+9Qw#x1"),
        (".env", "RPC_URL=https://rpc.example.com/v3/§", HEX),
        (".env", "DB_URL=jdbc:mysql://db/shop?password=§&ssl=true", "summer-2024"),
        (".env", "DB=Server=db;Password=§;Encrypt=true", "summer-2024"),
        (".env", r#"CLIENT='{"client_secret":"§"}'"#, HEX),
        (".envrc", r#"export API_TOKEN="${API_TOKEN:-§}""#, HEX),
        (".bash_history", "mysql --password § shop", "summer-2024"),
        (".vault-token", "§", &token),
        ("gradle.properties", "API_KEY_2=§", HEX),
        ("gradle.properties", "SECRETKEY=§", HEX),
        (".m2/settings.xml", "<server><password>§</password></server>", "summer-2024"),
        ("secrets.yaml", "password: |\n  §\nport: 5432", "summer-2024"),
        ("secrets.yaml", "password: §", "a long plain phrase"),
        ("secrets.yaml", "env:\n- name: DB_PASSWORD\n  value: §", "summer-2024"),
        ("kubeconfig", "tokens:\n  staging: §", HEX),
        ("auth.json", r#"{"gitlab-oauth": {"example.com": "§"}}"#, HEX),
        ("auth.json", r#"{"password": "§"}"#, r"summer\/2024"),
        ("a.tfstate", r#"{"password": "§"}"#, r"summer\u00262024"),
        ("a.tfstate", r#"{"type": "random_password", "instances": [{"attributes": {"result": "§"}}]}"#, "Ab(de=fg_hi"),
    ] {
        let file = template.replace('§', secret);
        let in_file = masked(path, &file, &file);
        if in_file != starred(template, secret) || masked(path, &file, secret) != starred("§", secret) {
            wrong.push(format!("{path}: {file} gives {in_file}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_key_of_a_list_and_each_spelling_is_masked() {
    let [first, second] = [2, 3].map(|seed| generated(seed, 22) + "==");
    assert_eq!(masked(".env", &format!("APP_KEYS={first},{second}"), &second), "*".repeat(24));
    assert_eq!(masked(".env", r#"PASSWORD='summer"20\24'"#, r#"summer\"20\\24"#), "*".repeat(14));
    assert_eq!(masked(".env", r#"PASSWORD="summer\"2024""#, r#"summer"2024"#), "*".repeat(11));
}

#[test]
fn settings_are_left_alone() {
    let commit = format!("key: {HEX}\nmonkey = {HEX}\nmytoken: {HEX}");
    let mut wrong = Vec::new();
    for (path, file, elsewhere) in [
        (".env", "USE_AUTH=1\nAUTH=jwt\nMAX_TOKENS=4096\nAPI_KEY=your-api-key-here", ""),
        (".env", "CACHE_KEY=shop-cache-v2-2024\nTOKEN_TTL=86400\nJAVA_OPTS=-Xms512m -Xmx2g", ""),
        (".env", "# Set the password before you start.\nMODEL=gpt-4o-2024-08-06\nBIN=python3.11", ""),
        ("chart/secrets.yaml", "password: {{ .Values.password | b64enc }}\nexistingSecret: my-app-credentials", ""),
        ("auth.json", r#"{"password": "Your password", "badCredentials": "Invalid credentials"}"#, ""),
        (".bash_history", "./scripts/deploy-production-eu1.sh\nnode_modules/.bin/e2e", ""),
        ("a.tfstate", r#"{"key": "js/app-v2.min.js", "script": "set -e\n/usr/bin/python3.11\n"}"#, ""),
        ("a.tfvars", r#"key = "envs/prod-eu1/network.tfstate""#, ""),
        ("secrets.yaml", "key: a1b2c3d4e5f6a7b8c9\ntoken: walrus", &commit),
        ("", "", "https://oauth2:$token@example.com postgres://$user:$pass@db.example.com redis://:#{pw}@a.com"),
        ("", "", "https://me:YOUR_TOKEN@example.com docker://rust:1.80@sha256:0123abcd"),
        ("", "", "http://localhost:3000,me@example.com http://localhost:$PORT/a1B2c3D4/@me root:%s@tcp(%s:3306)/db"),
        ("", "", "Authorization: Bearer $TOKEN\nAuthorization: Basic credentials\nAuthorization: Bearer access-token"),
    ] {
        let text = if elsewhere.is_empty() { file } else { elsewhere };
        wrong.extend(Some(masked(path, file, text)).filter(|masked| masked != text));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(values::in_variable("CACHE_KEY", "2024-ci-cache-linux-x64"), None);
}

#[test]
fn some_secrets_need_no_file() {
    let token = generated(4, 40);
    for (template, secret) in [
        ("extraheader = AUTHORIZATION: basic §", token.as_str()),
        ("Authorization: Basic §", "dXNlcjpwYXNz"),
        (r#"{"authorization": "Bearer §"}"#, HEX),
        ("url: postgres://shop:§@db.example.com/shop", "k3/Zp+9Qwx1"),
        ("--- a/.env\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-PORT=8080\n-DB_PASSWORD=§\n", "walrus"),
        ("\x1b[1m--- a/.env\x1b[m\n+++ b/.env\n@@ -1 +0,0 @@\n\x1b[31m-DB_PASSWORD=§\x1b[m\n", "walrus"),
    ] {
        assert_eq!(masked("", "", &template.replace('§', secret)), starred(template, secret));
    }
}

#[test]
fn a_private_key_is_masked_after_any_prefix_and_with_either_marker() {
    let body = [generated(5, 64), generated(6, 64), "Zm9vYg==".to_owned()];
    let marker = |side| format!("-----{side} PRIVATE KEY-----");
    let key = [vec![marker("BEGIN")], body.to_vec(), vec![marker("END")]].concat();
    for (prefix, end) in [("", "\n"), ("     12\t  ", "\r\n"), ("deploy/settings/app.yaml:7:  ", "\n"), ("", "\\n")] {
        for shown in [0..5, 0..3, 2..5, 3..5] {
            let text = String::from_iter(key[shown].iter().map(|line| format!("{prefix}{line}{end}")));
            let expected = body.iter().fold(text.clone(), |text, line| text.replace(line, &starred("§", line)));
            assert_eq!(masked("", "", &text), expected);
        }
    }
    let code = format!("begin = '{}'\nreadEncryptedPrivateKeyFromFile(path)\nend = '{}'", key[0], key[4]);
    assert_eq!(masked("", "", &code), code);
}

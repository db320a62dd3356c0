//! Which files hold secrets, judged by name.

use crate::fs::case::fold;

/// Stores of credentials, each by the end of its path.
const CREDENTIALS: [&str; 35] = [
    ".aws/credentials",
    ".azure/accesstokens.json",
    ".azure/msal_token_cache.json",
    ".bash_history",
    ".boto",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/rclone/rclone.conf",
    ".dev.vars",
    ".docker/config.json",
    ".dockercfg",
    ".envrc",
    ".flaskenv",
    ".gem/credentials",
    ".git-credentials",
    ".htpasswd",
    ".kube/config",
    ".my.cnf",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".secrets",
    ".vault-token",
    ".zsh_history",
    "_netrc",
    "credentials.tfrc.json",
    "gcloud/access_tokens.db",
    "gcloud/application_default_credentials.json",
    "gcloud/credentials.db",
    "huggingface/token",
];
/// All that is in these folders is secret.
const VAULTS: [&str; 5] =
    [".gnupg/", ".password-store/", ".aws/sso/cache/", ".aws/cli/cache/", "gcloud/legacy_credentials/"];

/// Settings files that agents need to read, and that may also contain credentials.
const MIXED: [&str; 11] = [
    ".m2/settings.xml",
    ".mcp.json",
    ".npmrc",
    ".terraformrc",
    ".yarnrc",
    ".yarnrc.yml",
    "credentials.json",
    "gradle.properties",
    "kubeconfig",
    "pip.conf",
    "pip.ini",
];

/// In these folders, a name such as `secrets.json` or `auth.json` gives the file's topic, and it holds no credentials.
const ABOUT_SECRETS: [&str; 7] = ["i18n", "l10n", "lang", "locale", "locales", "translations", "workflows"];

/// What editors and people add to the name of a copy.
const COPIES: [&str; 10] = ["~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".copy"];

/// Whether reading `path` is `secret.read`: an `.env` file, a private key, a store of credentials, or a copy of one.
pub fn is_secret(path: &str) -> bool {
    let path = fold(path);
    let (folder, name) = split(&path);
    let has_word = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    if extension == "env" || [".env.", ".env-", ".env_", ".envrc."].iter().any(|start| name.starts_with(start)) {
        return !has_word(&["example", "sample", "template", "dist", "defaults"]);
    }
    if is_among(folder, name, &CREDENTIALS) || VAULTS.iter().any(|vault| path.contains(vault)) {
        return true;
    }
    match extension {
        "key" | "p8" | "p12" | "pfx" | "ppk" | "jks" | "keystore" | "kdbx" | "tfstate" => true,
        // Certificates share the extension, and programs that speak TLS need theirs.
        "pem" => {
            let public = ["ca", "cacert", "cert", "certs", "certificate", "chain", "fullchain", "bundle", "roots"];
            !has_word(&["pub", "public"]) && (stem.contains("key") || !has_word(&public))
        }
        "" if ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key)) => true,
        "pub" => false,
        _ => name.contains(".tfstate.") || ends_in(folder, ".ssh") && !matches!(name, "config" | "known_hosts"),
    }
}

/// Whether a file that is not itself a secret may be read, but has values in it that must be masked.
pub fn has_secrets_among_settings(path: &str) -> bool {
    let path = fold(path);
    let (folder, name) = split(&path);
    let is_for_google = ["client_secret", "service-account", "service_account"].iter().any(|it| name.starts_with(it));
    let is_named_so = is_named_secrets(name) || name == "auth.json";
    if is_named_so && folder.rsplit('/').take(2).any(|folder| ABOUT_SECRETS.contains(&folder)) {
        return false;
    }
    is_named_so
        || is_among(folder, name, &MIXED)
        || name.trim_end_matches(".json").ends_with(".tfvars")
        || is_for_google && is_structured(name)
}

/// Whether holding secrets is the file's purpose. Terraform's state and a shell's history hold some only by chance.
pub fn is_mostly_secrets(path: &str) -> bool {
    let folded = fold(path);
    let (_, name) = split(&folded);
    is_named_secrets(name) || is_secret(path) && !name.contains(".tfstate") && !name.ends_with("_history")
}

/// `secrets.yaml`, `db-secret.yaml` or `secrets.prod.yaml`.
fn is_named_secrets(name: &str) -> bool {
    let ends_so = |part: &str| matches!(part.rsplit(['-', '_']).next(), Some("secret" | "secrets"));
    is_structured(name) && (name.starts_with("secrets") || name.split('.').any(ends_so))
}

fn is_structured(name: &str) -> bool {
    [".json", ".toml", ".yaml", ".yml"].iter().any(|extension| name.ends_with(extension))
}

/// Splits a path into its folder and its name, without any backup suffix such as `.bak`.
fn split(path: &str) -> (&str, &str) {
    let (folder, mut name) = path.rsplit_once('/').unwrap_or(("", path));
    while let Some(original) = COPIES.iter().find_map(|ending| name.strip_suffix(ending)).filter(|it| !it.is_empty()) {
        name = original;
    }
    (folder, name.trim_start_matches('#'))
}

fn is_among(folder: &str, name: &str, endings: &[&str]) -> bool {
    let mut folders = endings.iter().filter_map(|ending| ending.strip_suffix(name));
    folders.any(|wanted| wanted.is_empty() || wanted.strip_suffix('/').is_some_and(|wanted| ends_in(folder, wanted)))
}

fn ends_in(folder: &str, last: &str) -> bool {
    folder.strip_suffix(last).is_some_and(|above| above.is_empty() || above.ends_with('/'))
}

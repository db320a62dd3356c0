//! Which files hold secrets, judged by name.

use crate::fs::case::fold;

/// Stores of credentials, each by the end of its path.
const CREDENTIALS: [&str; 33] = [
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
    ".gem/credentials",
    ".git-credentials",
    ".htpasswd",
    ".kube/config",
    ".my.cnf",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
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

/// Settings that work needs, with credentials among them.
const MIXED: [&str; 11] = [
    ".m2/settings.xml",
    ".npmrc",
    ".terraformrc",
    ".yarnrc",
    ".yarnrc.yml",
    "auth.json",
    "credentials.json",
    "gradle.properties",
    "kubeconfig",
    "pip.conf",
    "pip.ini",
];

/// What editors and people add to the name of a copy.
const COPIES: [&str; 10] = ["~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".copy"];

/// Whether reading `path` is `secret.read`: an `.env` file, a private key, a store of credentials, or a copy of one.
pub fn is_secret(path: &str) -> bool {
    let path = fold(path);
    let (folder, name) = split(&path);
    let has_word = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    if extension == "env" || name.starts_with(".env.") || name.starts_with(".envrc.") {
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
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_named_so = stem == "secrets"
        || ["client_secret", "service-account", "service_account"].iter().any(|it| stem.starts_with(it));
    is_among(folder, name, &MIXED)
        || extension == "tfvars"
        || is_named_so && ["json", "toml", "yaml", "yml"].contains(&extension)
}

/// The folder, and the name of the file that this one is, or is a copy of.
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

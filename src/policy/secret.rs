//! Which files hold secrets, judged by name.

use crate::spelling::fold;

/// Whether reading `path` is `secret.read`: an `.env` file, a private key or a store of passwords.
pub fn is_secret(path: &str) -> bool {
    let path = fold(path);
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let has_word = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    if extension == "env" || name.starts_with(".env.") {
        return !has_word(&["example", "sample", "template", "dist", "defaults"]);
    }
    match extension {
        "key" | "p8" | "p12" | "pfx" | "ppk" | "jks" | "keystore" => true,
        "netrc" | "pgpass" | "pypirc" | "git-credentials" => stem.is_empty(),
        // Certificates share the extension, and programs that speak TLS need theirs.
        "pem" => {
            let public = ["ca", "cacert", "cert", "certs", "certificate", "chain", "fullchain", "bundle", "roots"];
            !has_word(&["pub", "public"]) && (stem.contains("key") || !has_word(&public))
        }
        "" if ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key)) => true,
        "pub" => false,
        _ => folder.rsplit('/').next() == Some(".ssh") && !matches!(name, "config" | "known_hosts"),
    }
}

//! Finds the secrets in a diff of a secret file, whose old values may be in no file any more.

use std::collections::BTreeSet;

use super::values::{self, Secret};
use crate::policy::{has_secrets_among_settings, is_secret};

/// The secrets in any diffs in `text`, each with the path that its diff names.
pub fn secrets_in(text: &[u8]) -> BTreeSet<(Secret, String)> {
    let mut found = BTreeSet::new();
    if memchr::memmem::find(text, b"@@ -").is_none() {
        return found;
    }
    let text = String::from_utf8_lossy(text);
    let text = console::strip_ansi_codes(&text);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(old) = line.strip_prefix("--- ") else { continue };
        let Some(new) = lines.next_if(|line| line.starts_with("+++ ")) else { continue };
        let mut paths = [&new[4..], old].into_iter().map(path_in);
        let Some(path) = paths.find(|path| is_secret(path) || has_secrets_among_settings(path)) else { continue };
        let is_in_hunk = |line: &&str| line.starts_with([' ', '+', '-', '@', '\\']) && !line.starts_with("--- ");
        let hunks = Vec::from_iter(std::iter::from_fn(|| lines.next_if(is_in_hunk)));
        for sign in ['-', '+'] {
            let version = Vec::from_iter(hunks.iter().filter_map(|line| line.strip_prefix([' ', sign]))).join("\n");
            found.extend(values::in_file(path, &version).into_iter().map(|secret| (secret, path.to_owned())));
        }
    }
    found
}

fn path_in(header: &str) -> &str {
    let path = header.split('\t').next().unwrap_or_default().trim_matches('"');
    path.strip_prefix("a/").or_else(|| path.strip_prefix("b/")).unwrap_or(path)
}

//! Suggests which sandbox setting to change when the sandbox seems to be why a command failed.

use std::path::{Path, PathBuf};

use super::mounts::Mount;
use super::spec::SandboxSpec;
use super::system;
use crate::config::Sandbox;
use crate::workspace::{Link, home, real};

const NO_NETWORK: [&str; 10] = [
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "name or service not known",
    "connection refused",
    "failed to connect",
    "eai_again",
    "enetunreach",
    "econnrefused",
];
const READ_ONLY: [&str; 3] = ["read-only file system", "erofs", "resource busy"];
const NOT_THERE: [&str; 7] =
    ["no such file", "not found", "enoent", "does not exist", "cannot find", "can't open", "nonexistent"];
const UNSET: [&str; 4] = ["unbound variable", "not set", "keyerror", "environment variable"];

/// Only the end of the output is searched, since errors come last and the output can be huge.
const SEARCHED_BYTES: usize = 16_000;

impl SandboxSpec {
    pub fn hints(&self, settings: &Sandbox, has_team_file: bool, output: &str) -> Vec<String> {
        let (_, tail) = output.split_at(output.ceil_char_boundary(output.len().saturating_sub(SEARCHED_BYTES)));
        let mut hints = Vec::new();
        for line in tail.lines() {
            let lower = line.to_lowercase();
            let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
            let hint = if says(&NO_NETWORK) && !settings.network {
                Some("There is no network. `sandbox: {network: true}` in the team file opens it.".to_owned())
            } else if says(&READ_ONLY) {
                Some(self.read_only(line))
            } else if says(&["permission denied", "eacces"]) {
                self.masked(line)
            } else if says(&NOT_THERE) {
                self.hidden(line)
            } else if says(&UNSET) {
                unset(line, settings)
            } else {
                None
            };
            hints.extend(hint.filter(|hint| !hints.contains(hint)));
        }
        hints.truncate(3);
        if let Some(hint) = hints.iter_mut().rfind(|hint| !has_team_file && hint.contains("in the team file")) {
            hint.push_str(" There is no team file yet: `omni init` writes one.");
        }
        hints
    }

    /// The words of a line that could be paths, resolved.
    fn paths<'a>(&'a self, line: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
        words.filter(|word| word.contains(['/', '.'])).map(|word| real(&self.root.join(word), Link::Follow))
    }

    fn is_forbidden(&self, path: &Path) -> bool {
        self.forbidden.iter().any(|forbidden| path.starts_with(forbidden))
    }

    fn read_only(&self, line: &str) -> String {
        // The first path is often the program that complains.
        match self.paths(line).filter(|path| !self.mounts.is_writable(path)).last() {
            Some(path) if self.is_placeholder(&path) => {
                ".git is protected: no agent makes the workspace a repository. A person can run `git init` there."
                    .to_owned()
            }
            Some(path) if self.is_forbidden(&path) || path.starts_with("/omni") => {
                format!("{} is protected: no agent writes .git, the team's files or omni's state.", path.display())
            }
            Some(path) if self.checkout.as_ref().is_some_and(|checkout| path.starts_with(checkout)) => {
                format!("{} is in the user's checkout. Work in the worktree, {}.", path.display(), self.root.display())
            }
            Some(path) if home().is_some_and(|home| path.parent() == Some(&real(&home, Link::Follow))) => {
                "The home folder is read-only, but for caches such as ~/.cache. Use the workspace, or /tmp.".to_owned()
            }
            Some(path) => {
                let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path).display();
                format!("{folder} is read-only. `sandbox: {{writable: [{folder}]}}` in the team file opens it.")
            }
            None => "Only /tmp and the workspace can be written, but for .git, the team's files and the folders that hold them \
                     or a secret. `sandbox: {writable: [FOLDER]}` in the team file opens more."
                .to_owned(),
        }
    }

    fn masked(&self, line: &str) -> Option<String> {
        let named = |path: &&Path| path.file_name().is_some_and(|name| line.contains(&*name.to_string_lossy()));
        let exact = self.paths(line).find(|path| matches!(self.mounts.over(path), Some((_, Mount::Masked))));
        let path = exact.as_deref().or_else(|| self.mounts.masked().find(named))?;
        Some(open_to_read(path, "is a secret or a socket"))
    }

    fn hidden(&self, line: &str) -> Option<String> {
        let is_hidden = |path: &PathBuf| match self.mounts.over(path) {
            None => path.parent().is_some(),
            Some((at, mount)) => matches!(mount, Mount::Sealed | Mount::From { .. }) && at != path,
        };
        let path = self.paths(line).find(|path| is_hidden(path) && path.exists() && !self.is_forbidden(path))?;
        Some(open_to_read(&path, "is outside the sandbox"))
    }
}

fn open_to_read(path: &Path, why: &str) -> String {
    let path = path.display();
    format!("{path} {why}. `sandbox: {{readable: [{path}]}}` in the team file opens it.")
}

/// The hint for a line that names a variable which is set for omni but was not passed to the command.
fn unset(line: &str, settings: &Sandbox) -> Option<String> {
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 2);
    let name = words.find(|word| {
        std::env::var_os(word).is_some()
            && !system::is_passed_on(word, settings.network)
            && !settings.env.iter().any(|named| named == word)
    })?;
    Some(format!(
        "{name} is not passed on. `sandbox: {{env: [{name}]}}` in the team file does, unless it is a provider's key."
    ))
}

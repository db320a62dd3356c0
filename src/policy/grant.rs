//! Decides which later actions are covered when a person answers an approval with "always".

use super::command::{self, Line, Word};
use crate::types::action::Action;

/// Programs for which "always" covers a whole subcommand, such as `cargo test`. For any other program, a later command
/// must start with every word of the approved one.
const HAVE_SUBCOMMANDS: [&str; 16] = [
    "bun", "bundle", "cargo", "deno", "dotnet", "git", "go", "gradle", "just", "make", "mvn", "npm", "pip", "pnpm",
    "uv", "yarn",
];

/// What "always" would cover, in words. `None` when it cannot be stated, and so is not offered.
pub fn grant_scope(action: &Action) -> Option<String> {
    let Action { capability, tool_name, .. } = action;
    let target = if let Some(line) = &action.command {
        let shown: Vec<String> = prefixes(line)?.iter().map(|prefix| format!("`{}`", quoted(prefix))).collect();
        format!("commands that start with {}", shown.join(" or "))
    } else if let Some(server) = &action.mcp_server {
        format!("{tool_name} on {server}")
    } else {
        target(action).to_owned()
    };
    Some(format!("{capability} for {target}"))
}

pub fn grant_covers(granted: &Action, action: &Action) -> bool {
    granted.capability == action.capability
        && match (&granted.command, &action.command) {
            (None, None) => granted.mcp_server == action.mcp_server && target(granted) == target(action),
            (Some(granted), Some(line)) => {
                prefixes(granted).is_some_and(|prefixes| Line::read(line).is_covered_by(prefixes.iter().map(|p| &**p)))
            }
            _ => false,
        }
}

fn target(action: &Action) -> &str {
    action.path.as_ref().or(action.resource.as_ref()).unwrap_or(&action.tool_name)
}

fn prefixes(line: &str) -> Option<Vec<Vec<String>>> {
    let line = Line::read(line);
    let readable = line.is_plain() && (1..=8).contains(&line.parts().len());
    readable.then(|| line.parts().iter().map(|part| prefix(part)).collect())?
}

fn prefix(part: &[Word]) -> Option<Vec<String>> {
    let length = match part {
        [Some(program), Some(verb), ..] if HAVE_SUBCOMMANDS.contains(&&**program) && command::is_subcommand(verb) => {
            // Keep every word here, since a bare `npm run` or `bundle exec` would cover any command.
            if matches!(&**verb, "run" | "exec" | "x" | "dlx") { part.len() } else { 2 }
        }
        _ => part.len(),
    };
    part.iter().take(length).cloned().collect()
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}

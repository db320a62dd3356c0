//! Declared tools, MCP servers and hooks: what a team file starts or connects to. Each needs trust.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::resolver::Resolver;
use crate::config::credentials::{without_credentials, without_literals};
use crate::config::schema::expand_schema;
use crate::config::team::{DeclaredTool, Hooks, McpServer};
use crate::config::template::Template;
use crate::config::written;
use crate::config::yaml::Location;
use crate::fs::tree::is_executable;
use crate::types::builtin::is_reserved;
use crate::types::problem::Problem;

const SCRIPT_EXTENSIONS: [&str; 17] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "awk", "go", "jar", "mk"];

pub fn check_tool_name(name: &str, listable_tools: &[&str]) -> Result<(), Problem> {
    if is_reserved(name) || listable_tools.contains(&name) {
        return Err(Problem::new(format!("`{name}` is a name that omni's own tools use")).fix("rename the tool"));
    }
    if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        let fix = "use up to 64 letters, digits, `_` and `-`";
        return Err(Problem::new(format!("`{name:.80}` cannot be the name of a tool")).fix(fix));
    }
    Ok(())
}

impl Resolver<'_> {
    pub fn tool(&mut self, name: &str, tool: &written::Tool, location: &Location) -> Result<DeclaredTool, Problem> {
        check_tool_name(name, self.listable_tools).map_err(|problem| location.locate(problem))?;
        Ok(DeclaredTool {
            description: tool.description.trim().to_owned(),
            parameters: expand_schema(&Value::Object(tool.parameters.clone()), &location.at("parameters"))?,
            command: self.command(format!("the tool `{name}`"), &tool.command, &(), &location.at("command"))?,
            repeatable: tool.repeatable,
            read_only: tool.read_only,
        })
    }

    pub fn hooks(&mut self, location: &Location) -> Result<Hooks, Problem> {
        let written::Hooks { run_start, before_tool, after_tool, run_end } = &self.written.hooks;
        let mut hook = |name: &str, words: &Option<Vec<String>>| {
            words
                .as_ref()
                .map(|words| self.command(format!("the hook {name}"), words, &(), &location.at(name)))
                .transpose()
        };
        Ok(Hooks {
            run_start: hook("run_start", run_start)?,
            before_tool: hook("before_tool", before_tool)?,
            after_tool: hook("after_tool", after_tool)?,
            run_end: hook("run_end", run_end)?,
        })
    }

    pub fn server(&mut self, name: &str, server: &written::Server, location: &Location) -> Result<McpServer, Problem> {
        let written::Server { command, args, env, url, headers } = server;
        match (command, url) {
            (Some(command), None) if headers.is_empty() => {
                self.mentions.add(&command.0, &location.at("command"));
                args.iter()
                    .enumerate()
                    .for_each(|(index, arg)| self.mentions.add(&arg.0, &location.at("args").at(index)));
                env.iter().for_each(|(name, value)| self.mentions.add(&value.0, &location.at("env").at(name)));
                let with: String = env.iter().map(|(name, value)| format!(", with {}", setting(name, value))).collect();
                let words: Vec<String> = [command].into_iter().chain(args).map(|word| word.0.clone()).collect();
                let words =
                    self.command(format!("the MCP server `{name}`{with}"), &words, env, &location.at("command"))?;
                let mut words = words.into_iter().map(Template);
                let command = words.next().unwrap_or_else(|| command.clone());
                Ok(McpServer::Stdio { command, args: words.collect(), env: env.clone() })
            }
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                self.mentions.add(&url.0, &location.at("url"));
                self.headers(headers, &location.at("headers"))?;
                let with = headers.iter().map(|(name, value)| format!(", with {name}: {}", without_literals(&value.0)));
                let to = without_credentials(&url.0);
                let with = with.collect::<String>();
                self.concerns.add(format!("the MCP server `{name}` is at {to}{with}"), &(url, headers));
                Ok(McpServer::Http { url: url.clone(), headers: headers.clone() })
            }
            _ => Err(location
                .problem(format!("the MCP server `{name}` needs either a command or a url"))
                .fix("give `command` with any `args` and `env`, or `url` with any `headers`")),
        }
    }

    /// Checks a command and records that it needs trust. Returns its arguments, with paths to existing files made
    /// absolute. `unshown` is extra data that the trust covers but that is not displayed, such as a server's `env`.
    fn command(
        &mut self,
        who: String,
        written: &[String],
        unshown: &impl Serialize,
        location: &Location,
    ) -> Result<Vec<String>, Problem> {
        let program = written.first().map_or("", String::as_str);
        if program.trim().is_empty() {
            return Err(location.problem("the command is empty").fix("name a program, as in `[python3, tool.py]`"));
        }
        if program.contains(' ') && !program.contains("${") && !self.path(program).exists() {
            let fix = "no shell reads it, so give the program and each argument separately";
            return Err(location.problem("the program's name holds a space").fix(fix));
        }
        self.mentions.add(program, location);
        let mut words = Vec::new();
        let mut scripts = Vec::new();
        for (index, word) in written.iter().enumerate() {
            // A program named without a slash is looked for on the PATH.
            let file = Some(self.path(word)).filter(|file| (index > 0 || word.contains('/')) && file.is_file());
            if let Some(file) = file.map(|file| file.components().collect::<PathBuf>()) {
                self.protect(&file);
                self.mentions.add(&file.to_string_lossy(), location);
                words.push(file.to_string_lossy().into_owned());
                scripts.extend(is_script(&file).then_some(file));
            } else if index == 0 && word.contains('/') && !word.contains("${") {
                let fix = "give its path from the team file's folder";
                return Err(location.problem(format!("there is no program {word}")).fix(fix));
            } else {
                // Also find scripts named inside an argument, as in `sh -c './check.sh --all'`.
                let inner = word.split(|c: char| c.is_whitespace() || ";&|=\"'()".contains(c)).filter(|w| w != word);
                scripts.extend(inner.map(|inner| self.path(inner)).filter(|file| is_script(file)));
                words.push(word.clone());
            }
        }
        scripts.iter().for_each(|script| self.protect(script));
        let shown: Vec<String> = written.iter().map(|word| without_credentials(word)).collect();
        let line = shlex::try_join(shown.iter().map(String::as_str)).unwrap_or_else(|_| shown.join(" "));
        self.concerns.add_program(format!("{who} runs: {line}"), &(&words, unshown), scripts);
        Ok(words)
    }
}

/// Whether the file looks like code, so that trust covers its contents. Data files such as a log are left out, because
/// they change when the command runs and would have to be trusted again each time.
fn is_script(file: &Path) -> bool {
    let by_name = file.extension().is_none_or(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known));
    (by_name && file.is_file()) || is_executable(file)
}

/// Formats an environment variable for the trust prompt. Its value can change what a program runs, so it is shown
/// unless the name suggests a secret.
fn setting(name: &str, value: &Template) -> String {
    let upper = name.to_uppercase();
    let secret = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL"].iter().any(|word| upper.contains(word));
    format!("{name}={}", if secret { without_literals(&value.0) } else { without_credentials(&value.0) })
}

//! Tools and hooks that the team file declares: programs that get JSON on their standard input.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::plan::{Plan, timed_out, within};
use crate::config::{DeclaredTool, WithheldVariables};
use crate::process;
use crate::types::action::{Action, Capability, Preview};
use crate::types::message::ToolResult;
use crate::types::schema::Validator;

/// The Rust code behind a declared tool that has no command.
pub type Closure = Arc<dyn Fn(Value) -> BoxFuture<'static, anyhow::Result<String>> + Send + Sync>;

pub struct DeclaredCommand {
    name: String,
    tool: DeclaredTool,
    closure: Option<Closure>,
    validator: OnceLock<Result<Validator, String>>,
}

impl DeclaredCommand {
    pub fn new(name: String, tool: DeclaredTool, closure: Option<Closure>) -> Self {
        Self { name, tool, closure, validator: OnceLock::new() }
    }

    pub fn config(&self) -> &DeclaredTool {
        &self.tool
    }

    pub fn plan(self: &Arc<Self>, arguments: &Value, host: HostRunner, limit: Duration) -> Result<Plan, String> {
        let validator = self.validator.get_or_init(|| Validator::new(&self.tool.parameters)).as_ref()?;
        validator.check(arguments).map_err(|violations| format!("Bad arguments: {violations}"))?;
        let this = self.clone();
        let arguments = arguments.clone();
        let preview = Preview::Call { summary: format!("call {}", self.name) };
        let action = Action::new(Capability::LocalTool, &self.name);
        let plan =
            Plan::program(action, self.tool.repeatable || self.is_read_only(), preview, move |permit| async move {
                let Some(closure) = &this.closure else {
                    return host.call(&this.name, &this.tool.command, &arguments, limit, permit.stop()).await;
                };
                let call =
                    AssertUnwindSafe(async { closure(arguments).await }).catch_unwind().map(|caught| match caught {
                        Ok(result) => result.map_err(|error| format!("{error:#}")),
                        Err(_) => Err(format!("{} panicked.", this.name)),
                    });
                within(limit, &this.name, call).await
            });
        Ok(plan.opaque_if(!self.is_read_only()).stopping_itself_if(self.closure.is_none()))
    }

    pub fn is_read_only(&self) -> bool {
        self.tool.read_only
    }
}

/// Runs declared programs on the host: in the workspace, with no sandbox, and without the API keys.
pub struct HostRunner {
    pub withheld: Arc<WithheldVariables>,
    pub folder: Box<Path>,
}

impl HostRunner {
    pub async fn call(
        &self,
        what: &str,
        line: &[String],
        input: &Value,
        limit: Duration,
        stop: &CancellationToken,
    ) -> ToolResult {
        let Some((program, arguments)) = line.split_first() else {
            return ToolResult::error(format!("{what} exists only inside the Rust program that began this run."));
        };
        let mut command = self.withheld.command(program, &self.folder);
        command.args(arguments);
        let finished = match process::run(command, format!("{input}\n").as_bytes(), limit, stop).await {
            Ok(finished) => finished,
            Err(error) => return ToolResult::error(format!("{what} could not start `{program}`: {error}.")),
        };
        match finished.status {
            None => timed_out(what, limit),
            Some(status) if status.success() => ToolResult::success(finished.stdout.trim_end_matches(['\r', '\n'])),
            Some(status) => {
                let failure = format!("{what} failed with {}.\n{}", process::ending(status), finished.output());
                ToolResult::error(failure.trim_end())
            }
        }
    }
}

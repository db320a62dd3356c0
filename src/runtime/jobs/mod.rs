//! The kinds of work that a run can be: an agent, a map or a program.

pub mod map;
pub mod program;
pub mod template;

use anyhow::{Context, Result};
use futures::future::BoxFuture;

use self::program::ProgramApi;
use super::agent;
use super::execution::{JobRunner, RunContext};
use super::workdir::worktree;
use crate::types::finish::End;
use crate::types::job::Job;

pub struct Jobs {
    /// Serves the calls of a program's script. Without it, programs cannot run.
    pub program_api: Option<ProgramApi>,
}

impl JobRunner for Jobs {
    fn run<'a>(&'a self, context: &'a mut RunContext) -> BoxFuture<'a, Result<End>> {
        Box::pin(async move {
            let start = context.run.start.clone();
            match &start.request.job {
                Job::Agent { role, assignment } => {
                    context.take_slot().await?;
                    let agent = context.team.config.agent(role).context("the team has no such agent")?.clone();
                    context.workdir = worktree::enter(&context.family, &context.run, &context.workdir, &agent).await?;
                    agent::run(context, agent, role, assignment.as_ref()).await
                }
                Job::Map(job) => map::run(context, job).await,
                Job::Program { file, args, input } => {
                    let api = self.program_api.context("only `omni resume` can continue a program")?;
                    program::run(context, api, file, args, *input).await
                }
            }
        })
    }
}

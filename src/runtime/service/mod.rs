//! The calls that every front end makes. A front end only translates its requests into these, and shows what they give.

mod control;
mod launch;
mod listing;
mod measure;
mod prices;
mod program;
mod report;
mod resume;
mod start;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use self::launch::Launch;
pub use self::prices::check_prices;
pub use self::program::NewProgram;
pub use self::report::Detail;
pub use self::start::NewRun;
use super::family::{Frontend, Settings};
use super::jobs::Jobs;
use super::jobs::map::MapItems;
use super::jobs::program::ProgramApi;
use super::task::Task;
use super::tools::registry::listable_tools;
use super::workdir::restore::Resumption;
use crate::config::Source;
use crate::journal::Journal;
use crate::types::event::{Decision, now};
use crate::types::id::{ApprovalId, RunId};
use crate::view::messages::{self, Message};
use crate::view::status::Report;
use crate::view::trace::Trace;

/// The runs in one state folder. Clones share their connections.
#[derive(Clone)]
pub struct Service {
    journal: Journal,
    jobs: Arc<Jobs>,
}

impl Service {
    /// Without `program_api`, it cannot start or resume a program.
    pub fn new(journal: Journal, program_api: Option<ProgramApi>) -> Self {
        Self { journal, jobs: Arc::new(Jobs { program_api }) }
    }

    /// For finding runs by their ids, and for the commands that work on a stored run's files.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Checks and records a run of an agent. Nothing runs until the launch is driven.
    pub fn start(&self, new: NewRun, task: Task) -> Result<Launch> {
        let request = task.request(&new.team, &self.journal)?;
        start::start(&self.journal, self.jobs.clone(), new, request, None)
    }

    /// Like [`Self::start`], for a map. The task's query is the map's template.
    pub fn start_map(&self, mut new: NewRun, task: Task, items: MapItems) -> Result<Launch> {
        // Items are parallel already, so those of the built-in team get no workers.
        if new.team.file.is_none() {
            new.team = new.team.without_workers();
        }
        let mut request = task.request(&new.team, &self.journal)?;
        let lines = items.apply(&mut request);
        start::start(&self.journal, self.jobs.clone(), new, request, Some(lines))
    }

    /// Like [`Self::start`], for a program.
    pub fn start_program(&self, new: NewRun, program: NewProgram) -> Result<Launch> {
        program::start_program(&self.journal, self.jobs.clone(), new, program)
    }

    /// Makes the family of `run` ready to go on where it stopped.
    pub fn resume(&self, run: RunId, how: &Resumption, settings: Settings) -> Result<Launch> {
        resume::resume(&self.journal, self.jobs.clone(), run, how, settings)
    }

    /// Removes a run whose launch failed before its agent began.
    pub fn forget_if_refused(&self, run: RunId) -> Result<()> {
        start::forget_if_refused(&self.journal, run)
    }

    /// Decides approvals of one family, each given with the run that asked. It is a `Problem` if one no longer waits.
    pub async fn decide(&self, approvals: &[(RunId, ApprovalId)], decision: Decision) -> Result<()> {
        control::decide(&self.journal, approvals, decision).await
    }

    /// Adds a message before the run's next step.
    pub async fn steer(&self, run: RunId, text: String) -> Result<()> {
        control::steer(&self.journal, run, text).await
    }

    /// Stops the run and its children for good. Returns once it has ended, however it does.
    /// Gives the warnings that ending it brought, such as for a worktree that is kept.
    pub async fn cancel(&self, run: RunId) -> Result<Vec<String>> {
        let began = now();
        control::cancel(&self.journal, run).await?;
        self.journal.warnings_since(self.journal.family_of(run)?, began)
    }

    /// Shows `frontend` what happens in the family, until `run` has ended or no process drives it.
    pub async fn watch(&self, run: RunId, frontend: &dyn Frontend) -> Result<()> {
        watch::watch(&self.journal, run, frontend).await
    }

    pub fn report(&self, run: RunId, detail: Detail) -> Result<Report> {
        report::report(&self.journal, run, detail)
    }

    /// The trace of the whole family of `run`.
    pub fn trace(&self, run: RunId) -> Result<Trace> {
        report::trace(&self.journal, run)
    }

    /// A run's conversation, from the first run of its chat.
    pub fn messages(&self, run: RunId) -> Result<Vec<Message>> {
        Ok(self.journal.chat(Some(run))?.iter().flat_map(messages::of).collect())
    }

    /// Calls `read` on each family and collects the results. Damaged families are reported to `on_damage` and skipped.
    pub fn each_readable<T>(
        &self,
        families: Vec<RunId>,
        read: impl FnMut(RunId) -> Result<T>,
        on_damage: impl FnMut(String),
    ) -> Result<Vec<T>> {
        listing::each_readable(&self.journal, families, read, on_damage)
    }
}

/// Says which team to load. `model` is laid over the file's default model.
pub fn team_source(workspace: PathBuf, file: Option<PathBuf>, model: Option<String>) -> Source {
    Source { workspace, file, model, listable_tools: listable_tools() }
}

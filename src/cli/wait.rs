//! `omni wait`: follows runs that other processes drive.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::drive::conclude;
use super::exit::Exit;
use super::find::{find_run, open_service};
use super::flags::{Output, duration};
use super::inside::wait_as_program;
use super::signals::Signals;
use crate::runtime::{Frontend, Service};
use crate::types::id::RunId;
use crate::ui;

/// Follow runs for as long as a process drives them, and print their results
#[derive(Args)]
#[command(after_help = "Example:\n  omni wait $(omni run --detach \"update the changelog\")")]
pub struct Wait {
    /// Runs' ids, any unique prefixes of them, or `last`
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// The workspace that `last` refers to
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Stop waiting after this long, and exit 5; the runs go on
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

impl Wait {
    pub async fn run(self) -> Result<Exit> {
        let service = open_service()?;
        let runs = self
            .ids
            .iter()
            .map(|id| find_run(service.journal(), id, self.dir.as_deref()))
            .collect::<Result<Vec<_>>>()?;
        let (reports, exit) = wait(&service, &runs, self.output, self.timeout).await?;
        if self.output.is_json() {
            ui::json(&reports);
        }
        Ok(exit)
    }
}

/// Follows each run in turn and prints its result. Unless the wait times out or is interrupted, the exit code is that
/// of the first run that did not succeed.
pub async fn wait(
    service: &Service,
    runs: &[RunId],
    output: Output,
    timeout: Option<Duration>,
) -> Result<(Vec<crate::view::status::Report>, Exit)> {
    let mut signals = Signals::listen()?;
    let mut gave_up = None;
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout.unwrap_or(Duration::MAX)));
    let mut reports = Vec::new();
    for &run in runs {
        if gave_up.is_none() {
            let ui = output.ui();
            let followed = tokio::select! {
                biased;
                followed = follow(service, run, &*ui) => followed.map(|()| None),
                () = &mut deadline => Ok(Some(Exit::TimedOut)),
                () = signals.next() => Ok(Some(Exit::Interrupted)),
            };
            ui.close();
            gave_up = followed?;
        }
        reports.push(conclude(service, run, output, false)?);
    }
    let exit = gave_up.or_else(|| reports.iter().map(Exit::of).find(|exit| *exit != Exit::Success));
    Ok((reports, exit.unwrap_or(Exit::Success)))
}

async fn follow(service: &Service, run: RunId, frontend: &dyn Frontend) -> Result<()> {
    wait_as_program(service.journal(), run).await?;
    service.watch(run, frontend).await
}

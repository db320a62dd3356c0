//! `--detach`: a family is recorded here, and driven by a process that outlives this one.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};

use super::exit::Exit;
use super::find::open_service;
use super::flags::{Limits, Output};
use super::signals::{Signals, drive};
use crate::runtime::{Detail, Launch, Resumption, Service, Silent};
use crate::serve::otlp;
use crate::types::id::RunId;
use crate::types::problem::explain;
use crate::ui;

/// The line that the background process prints once it holds the family. Any other line is an error message.
const READY: &str = "ready";

/// Starts a background process to drive the family. Returns once that process holds the family's lock, so that
/// `omni wait` can be run straight afterwards.
pub async fn hand_over(launch: Launch, service: &Service, limits: &Limits) -> Result<RunId> {
    let id = launch.family().id;
    launch.stored().await?;
    drop(launch);

    let mut command = Command::new(std::env::current_exe()?);
    command.args(["detached", &id.to_string()]).env("OMNI_STATE_DIR", service.journal().dir());
    command.args(limits.jobs.map(|jobs| format!("--jobs={jobs}")));
    command.args(limits.timeout.map(|timeout| format!("--timeout={}", timeout.as_secs_f64())));
    command
        .args(limits.approvals.and_then(|mode| Some(format!("--approvals={}", mode.to_possible_value()?.get_name()))));
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let stdout = spawned.context("cannot start a process to run in the background")?.stdout;
    let said = stdout.and_then(|stdout| BufReader::new(stdout).lines().next()).transpose()?.unwrap_or_default();
    if said != READY {
        bail!("run {} is recorded, but did not start in the background: {said}", id.short());
    }
    Ok(id)
}

/// Prints the id of a detached run, or its status object with `--json`.
pub fn announce(service: &Service, run: RunId, output: Output) -> Result<Exit> {
    if output.json {
        ui::json(&service.report(run, Detail::Whole)?);
    } else {
        ui::out(&run.to_string());
    }
    Ok(Exit::Success)
}

#[derive(Args)]
pub struct Detached {
    id: RunId,
    #[command(flatten)]
    limits: Limits,
}

impl Detached {
    pub async fn run(self) -> Result<()> {
        // Start a new Unix session, so that Ctrl-C and closing the terminal do not reach this process.
        rustix::process::setsid()?;
        let service = open_service()?;
        let signals = Signals::listen()?;
        let settings = self.limits.settings(Arc::new(Silent));
        let launch = service.resume(self.id, &Resumption::default(), settings);
        ui::out(&launch.as_ref().map_or_else(explain, |_| READY.to_owned()));
        drive(launch?, signals).await?;
        otlp::export_spans(|| service.journal().family_entries(self.id)).await;
        Ok(())
    }
}

//! Drives a family in this process, and prints how it ended.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::detach;
use super::exit::Exit;
use super::flags::{Limits, Output};
use super::signals::{Signals, drive};
use crate::runtime::{Detail, Launch, Service, Settings, Silent};
use crate::serve::otlp;
use crate::state::Status;
use crate::types::id::RunId;
use crate::ui;
use crate::view::status::Report;

#[derive(Args)]
pub struct Driving {
    /// Go on in the background, and print the run's id
    #[arg(long, conflicts_with = "events")]
    pub detach: bool,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub output: Output,
}

impl Driving {
    /// Calls `launch` and drives the family that it returns, in this process or, with `--detach`, in the background.
    pub async fn drive(self, service: &Service, launch: impl FnOnce(Settings) -> Result<Launch>) -> Result<Exit> {
        let Self { limits, output, .. } = &self;
        if self.detach {
            let id = detach::hand_over(launch(limits.settings(Arc::new(Silent)))?, service, limits).await?;
            return detach::announce(service, id, *output);
        }

        let ui = output.ui();
        let signals = Signals::listen()?;
        let driven = async {
            let launch = launch(limits.settings(ui.clone()))?;
            let id = launch.family().id;
            let idle = launch.is_over();
            drive(launch, signals).await.map(|()| (id, idle)).inspect_err(|_| _ = service.forget_if_refused(id))
        };
        let driven = driven.await;
        ui.close();
        let (id, idle) = driven?;
        let report = conclude(service, id, *output, !idle)?;
        if idle && (!output.quiet || report.status != Status::Succeeded) {
            let chat = format!("; `omni run --chat {} \"…\"` goes on from it", id.short());
            ui::note(&format!(
                "it had already ended, so nothing ran{}",
                if report.kind == "agent" { &chat } else { "" }
            ));
        }
        if output.is_json() {
            ui::json(&report);
        }
        if !idle {
            otlp::export_spans(|| service.journal().family_entries(id)).await;
        }
        Ok(Exit::of(&report))
    }
}

/// Prints a run's result and the closing line. With JSON output, printing the result is left to the caller. `streamed`
/// means that a map's rows or a program's output were already printed while it ran.
pub fn conclude(service: &Service, run: RunId, output: Output, streamed: bool) -> Result<Report> {
    let detail = if output.is_json() || !streamed { Detail::Whole } else { Detail::Brief };
    let report = service.report(run, detail)?;
    if !output.is_json() {
        match (&report.map, &report.output, &report.response) {
            (Some(map), ..) if !streamed => {
                for row in map.ledger.iter().filter(|row| row.attempts > 0) {
                    ui::map_row(&serde_json::to_value(row)?);
                }
            }
            (_, Some(value), _) => ui::json(value),
            (_, _, Some(response)) if report.kind == "agent" || !streamed => ui::answer(response),
            _ => {}
        }
    }
    if !output.quiet || report.status != Status::Succeeded {
        ui::closing(&report);
    }
    Ok(report)
}

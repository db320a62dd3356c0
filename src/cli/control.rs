//! The commands that approve, deny, cancel or steer a run. They work whether or not a process is driving it.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::exit::Exit;
use super::find::{ambiguous, find_run, open_service};
use super::flags::Which;
use super::run::Resuming;
use super::wait::wait;
use crate::fs::home;
use crate::runtime::{Detail, Service};
use crate::state::Status;
use crate::types::event::Decision;
use crate::types::id::{ApprovalId, RunId};
use crate::types::problem::Problem;
use crate::ui;

/// Approve a call that waits, or all that a run waits on
#[derive(Args)]
#[command(after_help = "\
Examples:
  omni approve last --resume
  omni approve 81d0 --arguments '{\"path\": \"old.txt\"}' --note \"only this one\"")]
pub struct Approve {
    /// Make the call with these arguments in place of the model's
    #[arg(long, value_name = "JSON", value_parser = object)]
    arguments: Option<Value>,
    #[command(flatten)]
    deciding: Deciding,
}

/// Deny a call that waits, or all that a run waits on
#[derive(Args)]
#[command(after_help = "Example:\n  omni deny last --note \"keep that file\" --resume")]
pub struct Deny {
    #[command(flatten)]
    deciding: Deciding,
}

#[derive(Args)]
#[command(mut_arg("id", |arg| arg.help("An approval's id or a run's, any unique prefix of one, or `last`")))]
struct Deciding {
    #[command(flatten)]
    which: Which,
    /// Why; the model is told the reason for a denial
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Who decides, for the trace [default: your user name]
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
    /// Then continue the run, as `omni resume` does
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    resuming: Resuming,
}

impl Approve {
    pub async fn run(self) -> Result<Exit> {
        self.deciding.decide(true, self.arguments).await
    }
}

impl Deny {
    pub async fn run(self) -> Result<Exit> {
        self.deciding.decide(false, None).await
    }
}

impl Deciding {
    async fn decide(self, approved: bool, arguments: Option<Value>) -> Result<Exit> {
        let driving = &self.resuming.driving;
        if !self.resume
            && (self.resuming.accept_changes || self.resuming.restore || driving.detach || driving.limits.any_given())
        {
            return Err(Problem::new("those flags are for continuing the run").fix("add --resume").into());
        }
        let service = open_service()?;
        let output = driving.output;
        let (family, approvals) = self.find(&service)?;
        if arguments.is_some() && approvals.len() > 1 {
            let problem = Problem::new(format!("--arguments is for one call, and {} wait", approvals.len()));
            return Err(problem.fix("name one by the id that `omni approvals` gives").into());
        }
        let approver = self.approver.unwrap_or_else(home::user_name);
        service.decide(&approvals, Decision { approved, approver, note: self.note, arguments }).await?;

        let driven = service.journal().is_driven(family)?;
        if !output.quiet {
            let verb = if approved { "approved" } else { "denied" };
            approvals.iter().for_each(|(_, approval)| ui::note(&format!("{verb} {approval}")));
            if !driven && !self.resume {
                ui::note(&format!("continue with `omni resume {}`", family.short()));
            }
        }
        let (report, exit) = match (self.resume, driven) {
            (true, false) => return self.resuming.resume(&service, family, self.which.dir.as_deref()).await,
            (true, true) if !driving.detach => {
                let (mut reports, exit) = wait(&service, &[family], output, None).await?;
                (reports.remove(0), exit)
            }
            _ => (service.report(family, Detail::Whole)?, Exit::Success),
        };
        if output.is_json() {
            ui::json(&report);
        }
        Ok(exit)
    }

    /// Returns the family and the approvals that the id refers to, each paired with the run that asked for it.
    fn find(&self, service: &Service) -> Result<(RunId, Vec<(RunId, ApprovalId)>)> {
        let id = &self.which.id;
        let approvals = service.journal().approvals_like(id)?;
        let runs = service.journal().runs_like(id)?;
        match (approvals.as_slice(), runs.as_slice()) {
            (&[(approval, run)], []) => Ok((service.journal().family_of(run)?, vec![(run, approval)])),
            ([], []) if id != "last" => Err(Problem::new(format!("there is no approval or run `{id}`"))
                .fix("`omni approvals` lists them")
                .into()),
            ([], _) => {
                let run = find_run(service.journal(), id, self.which.dir.as_deref())?;
                let report = service.report(run, Detail::Brief)?;
                // With `--resume`, having nothing to decide is no error. That lets a script repeat the command if its
                // decision was recorded but the resume failed.
                if report.approvals.is_empty() && !(self.resume && report.status == Status::Interrupted) {
                    let cause = format!("run {} waits for no approval; it is {}", run.short(), report.status.name());
                    return Err(Problem::new(cause).fix("`omni approvals` lists what does wait").into());
                }
                let waiting = report.approvals.iter().map(|it| (it.delegated_run_id.unwrap_or(run), it.approval_id));
                Ok((report.root_run_id, waiting.collect()))
            }
            _ => {
                let ids = approvals.iter().map(|(id, _)| id.to_string()).chain(runs.iter().map(RunId::to_string));
                Err(ambiguous(id, ids).into())
            }
        }
    }
}

fn object(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map(Value::Object).map_err(|error| format!("it must be a JSON object: {error}"))
}

/// Stop a run and its children for good
#[derive(Args)]
#[command(after_help = "Example:\n  omni cancel last")]
pub struct Cancel {
    #[command(flatten)]
    which: Which,
    /// Print the status object
    #[arg(long)]
    json: bool,
}

impl Cancel {
    pub async fn run(self) -> Result<()> {
        let (service, run) = self.which.find()?;
        let warnings = service.cancel(run).await?;
        warnings.iter().for_each(|text| ui::note(&ui::inert(text)));
        let report = service.report(run, if self.json { Detail::Whole } else { Detail::Brief })?;
        if self.json {
            ui::json(&report);
        } else {
            ui::note(&format!("run {} is {}", run.short(), report.status.name()));
        }
        Ok(())
    }
}

/// Add a message to a run, before its next step
#[derive(Args)]
#[command(after_help = "Example:\n  omni steer last \"leave the public API as it is\"")]
pub struct Steer {
    #[command(flatten)]
    which: Which,
    /// What to tell the agent
    text: String,
    /// Print the status object
    #[arg(long)]
    json: bool,
}

impl Steer {
    pub async fn run(self) -> Result<()> {
        let (service, run) = self.which.find()?;
        service.steer(run, self.text).await?;
        if self.json {
            ui::json(&service.report(run, Detail::Whole)?);
        } else {
            ui::note(&format!("run {} reads it before its next step", run.short()));
        }
        Ok(())
    }
}

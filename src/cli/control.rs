//! The commands that tell a run something, whether or not a process is driving it.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::exit::Exit;
use super::find::{ambiguous, find_run, open_journal};
use super::flags::Which;
use super::run::Resuming;
use super::wait::wait;
use crate::fs::home;
use crate::journal::Journal;
use crate::runtime::{self, Detail};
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
        let journal = open_journal()?;
        let output = driving.output;
        let (family, approvals) = self.find(&journal)?;
        if arguments.is_some() && approvals.len() > 1 {
            let problem = Problem::new(format!("--arguments is for one call, and {} wait", approvals.len()));
            return Err(problem.fix("name one by the id that `omni approvals` gives").into());
        }
        let approver = self.approver.unwrap_or_else(home::user_name);
        runtime::decide(&journal, &approvals, Decision { approved, approver, note: self.note, arguments }).await?;

        let driven = journal.is_driven(family)?;
        if !output.quiet {
            let verb = if approved { "approved" } else { "denied" };
            approvals.iter().for_each(|(_, approval)| ui::note(&format!("{verb} {approval}")));
            if !driven && !self.resume {
                ui::note(&format!("continue with `omni resume {}`", family.short()));
            }
        }
        let (report, exit) = match (self.resume, driven) {
            (true, false) => return self.resuming.resume(&journal, family, self.which.dir.as_deref()).await,
            (true, true) if !driving.detach => {
                let (mut reports, exit) = wait(&journal, &[family], output, None).await?;
                (reports.remove(0), exit)
            }
            _ => (runtime::report(&journal, family, Detail::Whole)?, Exit::Success),
        };
        if output.is_json() {
            ui::json(&report);
        }
        Ok(exit)
    }

    /// The family, and the approvals meant, each with the run that asked.
    fn find(&self, journal: &Journal) -> Result<(RunId, Vec<(RunId, ApprovalId)>)> {
        let id = &self.which.id;
        let approvals = journal.approvals_like(id)?;
        let runs = journal.runs_like(id)?;
        match (approvals.as_slice(), runs.as_slice()) {
            (&[(approval, run)], []) => Ok((journal.family_of(run)?, vec![(run, approval)])),
            ([], []) if id != "last" => Err(Problem::new(format!("there is no approval or run `{id}`"))
                .fix("`omni approvals` lists them")
                .into()),
            ([], _) => {
                let run = find_run(journal, id, self.which.dir.as_deref())?;
                let report = runtime::report(journal, run, Detail::Brief)?;
                // A script that decided and then failed to resume can simply be run again.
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
        let (journal, run) = self.which.find()?;
        let began = crate::types::event::now();
        runtime::cancel(&journal, run).await?;
        journal.warnings_since(journal.family_of(run)?, began)?.iter().for_each(|text| ui::note(&ui::inert(text)));
        let report = runtime::report(&journal, run, if self.json { Detail::Whole } else { Detail::Brief })?;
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
        let (journal, run) = self.which.find()?;
        runtime::steer(&journal, run, self.text).await?;
        if self.json {
            ui::json(&runtime::report(&journal, run, Detail::Whole)?);
        } else {
            ui::note(&format!("run {} reads it before its next step", run.short()));
        }
        Ok(())
    }
}

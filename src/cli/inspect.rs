//! The commands that only look: `runs`, `status`, `messages` and `approvals`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::find::{find_run, open_service, workspace};
use super::flags::Which;
use crate::runtime::Detail;
use crate::types::event::now;
use crate::ui;
use crate::view::messages::Speaker;
use crate::view::naming::Naming;
use crate::view::status::{PendingApproval, Report};

/// List the runs in this workspace, newest first
#[derive(Args)]
#[command(after_help = "Example:\n  omni runs --all -n 50")]
pub struct Runs {
    /// List the runs of every workspace
    #[arg(long, conflicts_with = "dir")]
    all: bool,
    /// How many to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print an array of status objects
    #[arg(long)]
    json: bool,
}

impl Runs {
    pub fn run(self) -> Result<()> {
        let service = open_service()?;
        let workspace = workspace(self.dir.as_deref())?;
        let runs = service.journal().families((!self.all).then_some(&workspace), self.limit)?;
        let detail = if self.json { Detail::Whole } else { Detail::Listing };
        let report = |run| service.report(run, detail);
        let reports = service.each_readable(runs, report, |damage| ui::note(&damage))?;
        if self.json {
            ui::json(&reports);
        } else if reports.is_empty() {
            ui::note(if self.all { "there are no runs" } else { "there are no runs here; --all lists every folder's" });
        } else {
            let rows: Vec<_> = reports.iter().map(|report| row(report, self.all)).collect();
            let header = ["ID", "STATUS", "AGENT", "STARTED", "TOKENS", "COST"]
                .into_iter()
                .chain(self.all.then_some("WORKSPACE"));
            ui::table(&Vec::from_iter(header.chain(["TASK"])), &rows);
        }
        Ok(())
    }
}

fn row(report: &Report, with_workspace: bool) -> Vec<String> {
    let mut cells = vec![
        report.run_id.short(),
        report.status.name().to_owned(),
        report.agent_id.clone(),
        ago(now().saturating_sub(report.started_at_ms) / 1000),
        ui::tokens(report.usage.tokens()),
        ui::cost(report.usage.cost_usd),
    ];
    cells.extend(with_workspace.then(|| report.workspace.clone()));
    cells.push(report.task.split_whitespace().collect::<Vec<_>>().join(" "));
    cells
}

fn ago(seconds: u64) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{}{unit} ago", seconds / size)
}

/// Show where a run stands
#[derive(Args)]
#[command(after_help = "Example:\n  omni status last --json")]
pub struct Status {
    #[command(flatten)]
    which: Which,
    /// Print the status object
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let (service, run) = self.which.find()?;
        let report = service.report(run, if self.json { Detail::Whole } else { Detail::Brief })?;
        if self.json {
            ui::json(&report);
        } else {
            for (label, text) in fields(&report).into_iter().filter(|(_, text)| !text.is_empty()) {
                ui::out(&format!("{label:<9} {}", inert_lines(&text).join("\n          ")));
            }
            ui::next_steps(&report);
        }
        Ok(())
    }
}

fn fields(report: &Report) -> Vec<(&'static str, String)> {
    let Report { usage, children, .. } = report;
    let tokens = ui::tokens(usage.tokens());
    let time = ui::elapsed(Duration::from_millis(report.duration_ms));
    let used = format!(
        "{tokens} tokens, {}, {}",
        ui::count(usage.model_calls as usize, "model call"),
        ui::count(usage.tool_calls as usize, "tool call")
    );
    let waiting = report.approvals.iter().map(|it| format!("{}  {} calls {}", it.approval_id, it.label, it.tool_name));
    let unmerged = report.unmerged.iter().map(|it| format!("{}  {} on {}", it.run_id.short(), it.label, it.branch));
    let verify = report.receipt.as_ref().and_then(|receipt| receipt.verify.as_ref());
    let verify = verify.map(|it| format!("{}: {}", if it.passed { "passed" } else { "failed" }, it.command));
    let budget = report.budget.map(|it| format!("{}: {} of {} spent", it.meter, it.spent, it.limit));
    vec![
        ("run", report.run_id.to_string()),
        ("agent", report.agent_id.clone()),
        ("status", report.status.name().to_owned()),
        ("task", report.task.clone()),
        ("time", time),
        ("work", ui::work_done(report)),
        ("used", used),
        ("cost", ui::cost(usage.cost_usd)),
        (
            "children",
            if children.total > 0 { format!("{} ({} failed)", children.total, children.failed) } else { String::new() },
        ),
        ("waiting", waiting.collect::<Vec<_>>().join("\n")),
        ("budget", budget.unwrap_or_default()),
        ("verify", verify.unwrap_or_default()),
        ("unmerged", unmerged.collect::<Vec<_>>().join("\n")),
        ("error", report.error.clone().unwrap_or_default()),
        ("answer", report.response.clone().unwrap_or_default()),
    ]
}

fn inert_lines(text: &str) -> Vec<String> {
    text.lines().map(|line| ui::inert(line).into_owned()).collect()
}

/// Print a run's conversation
#[derive(Args)]
#[command(after_help = "Example:\n  omni messages last")]
pub struct Messages {
    #[command(flatten)]
    which: Which,
    /// Print an array of messages
    #[arg(long)]
    json: bool,
}

impl Messages {
    pub fn run(self) -> Result<()> {
        let (service, run) = self.which.find()?;
        let messages = service.messages(run)?;
        if self.json {
            ui::json(&messages);
            return Ok(());
        }
        for message in messages {
            ui::out(&match message.role {
                Speaker::User => "user:".to_owned(),
                Speaker::Assistant => "assistant:".to_owned(),
                Speaker::Omni => "omni:".to_owned(),
                Speaker::Tool => format!("result of {}:", message.tool_call_id.unwrap_or_default()),
            });
            let calls =
                message.tool_calls.iter().map(|call| format!("{} {} {}", call.id, call.tool_name, call.arguments));
            for text in std::iter::once(message.content).chain(calls) {
                inert_lines(&text).iter().for_each(|line| ui::out(&format!("  {line}")));
            }
        }
        Ok(())
    }
}

/// List the calls that wait for a person
#[derive(Args)]
#[command(after_help = "Example:\n  omni approvals last")]
pub struct Approvals {
    /// Only those of this run's family [default: every run, in any workspace]
    id: Option<String>,
    /// The workspace that `last` refers to
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print an array of approvals
    #[arg(long)]
    json: bool,
}

impl Approvals {
    pub fn run(self) -> Result<()> {
        let service = open_service()?;
        let families = match &self.id {
            Some(id) => vec![service.journal().family_of(find_run(service.journal(), id, self.dir.as_deref())?)?],
            None => service.journal().families_that_asked()?,
        };
        let mut pending = Vec::new();
        let list = |family| {
            let workspace = service.journal().workspace_of(family)?;
            let state = service.journal().family_state(family, |_| false)?;
            for member in state.members() {
                let run = &member.state;
                let label = Naming::in_family(&state, member).short_label();
                for approval in run.undecided() {
                    pending.push(PendingApproval::new(run, label, approval, family));
                    if !self.json {
                        let place = ui::inert(&workspace.to_string_lossy()).into_owned();
                        ui::out(&format!("{}  run {} in {place}", approval.id, family.short()));
                        ui::approval_lines(label, approval).iter().for_each(|line| ui::out(line));
                        ui::out("");
                    }
                }
            }
            Ok(())
        };
        service.each_readable(families, list, |damage| ui::note(&damage))?;
        match (self.json, pending.is_empty()) {
            (true, _) => ui::json(&pending),
            (false, true) => ui::note("nothing waits for approval"),
            (false, false) => {
                ui::note("decide with `omni approve ID` or `omni deny ID`; add --resume to go on at once")
            }
        }
        Ok(())
    }
}

//! The flags that several commands share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::find::{find_run, open_service};
use crate::config;
use crate::runtime::{ApprovalMode, Frontend, Service, Settings, Task};
use crate::types::id::RunId;
use crate::types::job::Options;
use crate::types::problem::suggest;
use crate::types::usage::Meter;
use crate::ui::{self, Mode, Ui};

#[derive(Args)]
pub struct Which {
    /// A run's id, any unique prefix of it, or `last`
    pub id: String,
    /// The workspace that `last` refers to
    #[arg(short = 'C', value_name = "DIR")]
    pub dir: Option<PathBuf>,
}

impl Which {
    pub fn find(&self) -> Result<(Service, RunId)> {
        let service = open_service()?;
        let run = find_run(service.journal(), &self.id, self.dir.as_deref())?;
        Ok((service, run))
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Print events as JSON Lines while they happen, then the result
    #[arg(long)]
    pub events: bool,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
}

impl Output {
    pub fn ui(self) -> Arc<Ui> {
        Ui::new(Mode { quiet: self.quiet, events: self.events, json: self.json })
    }

    pub fn is_json(self) -> bool {
        self.json || self.events
    }
}

/// What holds while one process drives a family.
#[derive(Args, Clone)]
#[command(next_help_heading = "Limits and approvals")]
pub struct Limits {
    /// How many children work at once [default: 15 for run, 3 for map and program; a resume keeps it]
    #[arg(short, long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    pub jobs: Option<usize>,
    /// What to do when the policy asks [default: ask at a terminal, else pause]
    #[arg(long, value_name = "MODE")]
    pub approvals: Option<ApprovalMode>,
    /// Limit model_cost_usd, model_tokens, model_calls, tool_calls or subagent_runs for the whole family
    #[arg(long, value_name = "METER=N", value_parser = limit)]
    pub budget: Vec<(Meter, f64)>,
    /// Stop after this much work, as in 90s, 10m or 2h; the run can be resumed
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
}

impl Limits {
    pub fn any_given(&self) -> bool {
        self.jobs.is_some() || self.approvals.is_some() || !self.budget.is_empty() || self.timeout.is_some()
    }

    pub fn settings(&self, frontend: Arc<dyn Frontend>) -> Settings {
        let approvals =
            self.approvals.unwrap_or(if ui::at_terminal() { ApprovalMode::Ask } else { ApprovalMode::Pause });
        let budget = self.budget.iter().copied().collect();
        let timeout = self.timeout;
        let jobs = self.jobs;
        Settings { frontend, approvals, timeout, jobs, budget, ..Settings::default() }
    }
}

/// What an agent is held to, and how its run is labelled.
#[derive(Args)]
#[command(next_help_heading = "Checked results")]
pub struct Checks {
    /// Hold the answer to this schema: JSON Schema or the short form, in JSON or YAML
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Accept the work only once this command passes
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    verify: Option<String>,
    /// The total number of tries
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    attempts: Option<u32>,
    /// The first pause between tries, and the longest [default: 2s,30s]
    #[arg(long, value_name = "START,CEILING", value_parser = backoff)]
    backoff: Option<(Duration, Duration)>,
    /// Work in the git worktree <repo>-NAME, on the branch NAME
    #[arg(long, value_name = "NAME")]
    worktree: Option<String>,
    #[command(flatten)]
    labels: Labels,
}

#[derive(Args)]
#[command(next_help_heading = "Labels")]
pub struct Labels {
    /// Record a tag in the trace
    #[arg(long = "tag", value_name = "T")]
    tags: Vec<String>,
    /// Record where the task came from
    #[arg(long, value_name = "K=V", value_parser = pair)]
    provenance: Vec<(String, String)>,
}

impl Checks {
    /// Builds a task from these flags. The caller fills in the query.
    pub fn task(self) -> Result<Task> {
        let Self { schema, verify, attempts, backoff, worktree, labels } = self;
        let Options { tags, provenance, .. } = labels.options();
        let schema = schema.map(|file| config::read_schema(&file)).transpose()?;
        let backoff = backoff.map(|(start, ceiling)| [start.as_secs_f64(), ceiling.as_secs_f64()]);
        Ok(Task { schema, verify, attempts, backoff, worktree, tags, provenance, ..Task::default() })
    }
}

impl Labels {
    pub fn options(self) -> Options {
        let provenance = self.provenance.into_iter().map(|(key, value)| (key, value.into())).collect();
        Options { tags: self.tags, provenance, ..Options::default() }
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or_else(|| "write it as 90s, 10m, 2h, or a number of seconds".to_owned())
}

fn backoff(text: &str) -> Result<(Duration, Duration), String> {
    let (start, ceiling) = text.split_once(',').ok_or("write it as START,CEILING, as in 2s,30s")?;
    let start = duration(start)?;
    let ceiling = duration(ceiling)?;
    if start <= ceiling { Ok((start, ceiling)) } else { Err("the ceiling is below the start".to_owned()) }
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn limit(text: &str) -> Result<(Meter, f64), String> {
    let (name, amount) = pair(text)?;
    let unknown = || format!("there is no such meter; {}", suggest(&name, Meter::ALL.map(Meter::name)));
    let meter = Meter::ALL.into_iter().find(|meter| meter.name() == name).ok_or_else(unknown)?;
    let amount = amount.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    Ok((meter, amount.ok_or("the limit must be a plain number, 0 or more")?))
}

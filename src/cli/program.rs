//! `omni program`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::drive::Driving;
use super::exit::Exit;
use super::find::open_service;
use super::flags::Labels;
use super::input;
use super::inside::ParentProgram;
use super::team::{Chosen, TeamArgs};
use crate::runtime::{NewProgram, NewRun, check_script};
use crate::types::problem::Problem;

const MOST_INPUT_BYTES: usize = 256 << 20;

/// Run a script that calls agents, as one run that can be resumed
#[derive(Args)]
#[command(
    mut_arg("agent", |arg| arg.help("The agent for an `omni run` or `omni map` that names none [default: the lead]")),
    after_help = "\
Examples:
  omni program review.py src/*.rs -j 8
  omni program ./release.sh --budget model_cost_usd=2 -- --dry-run

A .py file runs under python3, and can `import omni`. In any script, `omni run` and `omni map` start children."
)]
pub struct Program {
    /// A .py file, or any executable
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// For the script; put `--` before any that begins with a dash
    #[arg(value_name = "ARG")]
    args: Vec<String>,
    #[command(flatten)]
    team: TeamArgs,
    /// Leave stdin unread, and give the script none
    #[arg(long)]
    no_stdin: bool,
    #[command(flatten)]
    driving: Driving,
    #[command(flatten)]
    labels: Labels,
}

impl Program {
    pub async fn run(self) -> Result<Exit> {
        if ParentProgram::find()?.is_some() {
            let fix = "run the script by itself, and its calls become this program's";
            return Err(Problem::new("a program cannot start another program").fix(fix).into());
        }
        check_script(&self.file)?;
        let Chosen { mut team, workspace } = self.team.choose()?;
        team.lead = self.team.agent.unwrap_or(team.lead);

        let too_long = || Problem::new("the input is over the limit of 256 MiB").fix("have the script read a file");
        let notice = "waiting for the program's input on stdin; pass --no-stdin to leave it unread";
        let wait = input::Wait { notice, timeout: self.driving.limits.timeout };
        let piped = if self.no_stdin { None } else { input::piped_bytes(MOST_INPUT_BYTES, too_long, wait)? };
        let input = piped.filter(|bytes| !bytes.is_empty());

        let program = NewProgram { file: self.file, args: self.args, input, options: self.labels.options() };
        let service = open_service()?;
        self.driving
            .drive(&service, |settings| service.start_program(NewRun { team, workspace, settings }, program))
            .await
    }
}

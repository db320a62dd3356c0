//! `omni program`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::drive::Driving;
use super::exit::Exit;
use super::find::open_journal;
use super::flags::Labels;
use super::input;
use super::inside::ParentProgram;
use super::team::{Chosen, TeamArgs};
use crate::runtime::jobs::program;
use crate::runtime::{self, Launch, Resumption, Settings, Update};
use crate::types::id::Digest;
use crate::types::job::{Job, Request};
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
        program::check_script(&self.file)?;
        let Chosen { mut team, workspace, .. } = self.team.choose()?;
        let script = real_path(&self.file)?;
        // A resume runs it on the host again, so it must not be an agent's to change.
        team.protected.extend([script.canonicalize()?, script.clone()]);
        team.lead = self.team.agent.unwrap_or(team.lead);

        let mut budget = team.budget.clone();
        budget.extend(self.driving.limits.budget.iter().copied());
        team.roles().iter().try_for_each(|role| runtime::check_prices(&team, Some(role), &budget))?;

        let too_long = || Problem::new("the input is over the limit of 256 MiB").fix("have the script read a file");
        let notice = "waiting for the program's input on stdin; pass --no-stdin to leave it unread";
        let wait = input::Wait { notice, timeout: self.driving.limits.timeout };
        let piped = if self.no_stdin { None } else { input::piped_bytes(MOST_INPUT_BYTES, too_long, wait)? };
        let piped = piped.filter(|bytes| !bytes.is_empty());

        let file = script.strip_prefix(&workspace).unwrap_or(&script).to_owned();
        let words = [file.to_string_lossy().into_owned()].into_iter().chain(self.args.clone()).collect::<Vec<_>>();
        let message = shlex::try_join(words.iter().map(String::as_str))?.into();
        let job = Job::Program { file, args: self.args, input: piped.as_deref().map(Digest::of) };
        let request = Request { job, message, options: self.labels.options() };

        let journal = open_journal()?;
        let launch = async |settings| match program::captured_run(&journal, &workspace, &request.job)? {
            None => Launch::new(&journal, team, workspace.clone(), request, piped, settings),
            Some(earlier) => {
                let how = Resumption { accept_changes: true, ..Resumption::default() };
                let launch = Launch::resume(&journal, earlier, how, Settings { budget, ..settings }).await?;
                program::relaunch(&launch, team)?;
                let notice = format!("going on in run {}, whose captured calls are kept", earlier.short());
                launch.family().show(Update::Notice(&notice));
                Ok(launch)
            }
        };
        self.driving.conduct(&journal, launch).await
    }
}

/// Without links in its folder. The file keeps its own name, by which a script may tell what to do.
fn real_path(file: &Path) -> Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(file.parent().unwrap_or(&file).canonicalize()?.join(file.file_name().unwrap_or_default()))
}

//! Starts a program, or continues its earlier run if that has captured calls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::launch::Launch;
use super::prices::check_prices;
use super::resume::resume;
use super::start::{NewRun, start};
use crate::journal::Journal;
use crate::runtime::family::{Settings, Update};
use crate::runtime::jobs::Jobs;
use crate::runtime::jobs::program::{captured_run, check_script};
use crate::runtime::workdir::restore::Resumption;
use crate::types::event::Event;
use crate::types::id::Digest;
use crate::types::job::{Job, Options, Request};

/// A script to run as a program.
pub struct NewProgram {
    pub file: PathBuf,
    pub args: Vec<String>,
    /// What it is given on its standard input.
    pub input: Option<Vec<u8>>,
    /// Only the tags and the provenance apply to a program.
    pub options: Options,
}

pub fn start_program(journal: &Journal, jobs: Arc<Jobs>, mut new: NewRun, program: NewProgram) -> Result<Launch> {
    let NewProgram { file, args, input, options } = program;
    check_script(&file)?;
    let script = real_path(&file)?;
    // A resume runs the script again outside the sandbox, so agents must not be able to change it.
    new.team.protected.extend([script.canonicalize()?, script.clone()]);
    let budget = new.budget();
    new.team.roles().iter().try_for_each(|role| check_prices(&new.team, role, &budget))?;

    let file = script.strip_prefix(&new.workspace).unwrap_or(&script).to_owned();
    let name = file.to_string_lossy();
    let message = shlex::try_join([&*name].into_iter().chain(args.iter().map(String::as_str)))?.into();
    let job = Job::Program { file, args, input: input.as_deref().map(Digest::of) };
    let Some(earlier) = captured_run(journal, &new.workspace, &job)? else {
        return start(journal, jobs, new, Request { job, message, options }, input);
    };

    let how = Resumption { accept_changes: true, ..Resumption::default() };
    let launch = resume(journal, jobs, earlier, &how, Settings { budget, ..new.settings })?;
    let family = launch.family();
    // From here on, the calls that are not captured are new ones, and use the team as it is now.
    family.run(family.id)?.record(Event::Relaunched { team: family.record_team(new.team)?.digest });
    family.show(Update::Notice(&format!("going on in run {}, whose captured calls are kept", earlier.short())));
    Ok(launch)
}

/// Resolves the links in the path's folders. The file name is kept, since a script may act on the name it is run by.
fn real_path(file: &Path) -> Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(file.parent().unwrap_or(&file).canonicalize()?.join(file.file_name().unwrap_or_default()))
}

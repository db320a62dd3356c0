//! Arguments and commands.

mod control;
mod detach;
mod drive;
mod exit;
mod files;
mod find;
mod flags;
mod generate;
mod input;
mod inside;
mod inspect;
mod logging;
mod map;
mod program;
mod prune;
mod run;
mod serve;
mod signals;
mod team;
mod trace;
mod wait;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::exit::Exit;
use self::find::close_journal;
use crate::ui;

/// Runs teams of LLM agents that can be paused, killed and resumed.
#[derive(Parser)]
#[command(
    name = "omni",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  omni run \"fix the failing test\"
  omni trace last

An ID is any unique prefix of a run's id, or `last`: the newest top-level run in this folder.
Exit codes: 0 succeeded, 1 failed or cancelled, 2 bad usage or configuration, 3 awaiting approval,
4 awaiting budget, 5 timed out, 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Map(map::Map),
    Program(program::Program),
    Trace(trace::Trace),
    Runs(inspect::Runs),
    Status(inspect::Status),
    Wait(wait::Wait),
    Messages(inspect::Messages),
    Approvals(inspect::Approvals),
    Approve(control::Approve),
    Deny(control::Deny),
    Resume(run::Resume),
    Cancel(control::Cancel),
    Steer(control::Steer),
    Diff(files::Diff),
    Merge(files::Merge),
    Undo(files::Undo),
    Redo(files::Redo),
    Publish(files::Publish),
    Init(team::Init),
    Check(team::Check),
    Trust(team::Trust),
    Serve(serve::Serve),
    Prune(prune::Prune),
    Completions(generate::Completions),
    Man(generate::Man),
    #[command(hide = true)]
    Detached(detach::Detached),
}

pub fn main() -> ExitCode {
    let ran = dispatch(Cli::parse().command).and_then(|exit| ui::check_stdout().map(|()| exit));
    close_journal();
    let exit = ran.unwrap_or_else(|error| {
        ui::error(&error);
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Result<Exit> {
    logging::init()?;
    if matches!(command, Command::Run(_) | Command::Map(_) | Command::Resume(_)) {
        crate::model::warm_up();
    }
    let done = |()| Exit::Success;
    match command {
        Command::Run(it) => block_on(it.run()),
        Command::Map(it) => block_on(it.run()),
        Command::Program(it) => block_on(it.run()),
        Command::Trace(it) => it.run().map(done),
        Command::Runs(it) => it.run().map(done),
        Command::Status(it) => it.run().map(done),
        Command::Wait(it) => block_on(it.run()),
        Command::Messages(it) => it.run().map(done),
        Command::Approvals(it) => it.run().map(done),
        Command::Approve(it) => block_on(it.run()),
        Command::Deny(it) => block_on(it.run()),
        Command::Resume(it) => block_on(it.run()),
        Command::Cancel(it) => block_on(it.run()).map(done),
        Command::Steer(it) => block_on(it.run()).map(done),
        Command::Diff(it) => it.run().map(done),
        Command::Merge(it) => it.run().map(done),
        Command::Undo(it) => it.run().map(done),
        Command::Redo(it) => it.run().map(done),
        Command::Publish(it) => it.run().map(done),
        Command::Init(it) => it.run().map(done),
        Command::Check(it) => it.run().map(done),
        Command::Trust(it) => it.run().map(done),
        Command::Serve(it) => block_on(it.run()),
        Command::Prune(it) => it.run().map(done),
        Command::Completions(it) => it.run(&Cli::command()).map(done),
        Command::Man(it) => it.run(&Cli::command()).map(done),
        Command::Detached(it) => block_on(it.run()).map(done),
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // Raise the limit on open files: each live agent has a connection, and the usual soft limit is only 1,024. If this
    // fails, runs wait for a free descriptor.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum.or(Some(10_240)).max(files.current), ..files });

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().context("cannot start")?;
    let result = runtime.block_on(Box::pin(work));
    // Do not wait for blocking tasks: a file search from a stopped run may still be going on.
    runtime.shutdown_background();
    result
}

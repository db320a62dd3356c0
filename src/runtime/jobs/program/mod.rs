//! Runs a script as the root of a family. A resume runs it again, and its calls find the children they started before.

mod activity;
mod call;
mod capture;
mod fingerprints;
mod footprint;
mod outdated;
mod pools;
mod python;
mod running;
mod script;
mod teams;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::net::UnixListener;

pub use self::call::{CallStatus, Items, ProgramCall};
pub use self::capture::captured_run;
pub use self::outdated::review_results;
pub use self::running::RunningProgram;
pub use self::script::{RUN_VARIABLE, SOCKET_VARIABLE, check_script};
use self::script::{Script, SocketFolder};
use crate::process;
use crate::runtime::execution::RunContext;
use crate::types::change::Blobs;
use crate::types::finish::{End, Failure};
use crate::types::id::Digest;

/// Serves a script's calls on the socket until the [`RunningProgram`] is closed.
pub type ProgramApi = fn(Arc<RunningProgram>, UnixListener) -> BoxFuture<'static, ()>;

pub async fn run(
    context: &RunContext,
    program_api: ProgramApi,
    file: &Path,
    args: &[String],
    input: Option<Digest>,
) -> Result<End> {
    let family = &context.family;
    let input = input.map(|input| family.log().get(input)).transpose()?.unwrap_or_default();
    let (socket_folder, listener) = SocketFolder::open(family)?;
    let running = Arc::new(RunningProgram::open(context).await?);

    let answering = tokio::spawn(program_api(running.clone(), listener));
    let ran = Script { family, file, args, input, socket_folder: &socket_folder }.run(&running).await;
    running.close().await;
    answering.await?;

    let (status, printed) = ran?;
    if status.success() {
        return Ok(End::Succeeded { response: printed, output: None });
    }
    let file = file.display();
    let ending = process::ending(status);
    let id = family.id.short();
    let error = format!("{file} ended with {ending}\n`omni resume {id}` runs it again, and keeps its finished calls");
    Ok(End::Failed(Failure { reason: None, error }))
}

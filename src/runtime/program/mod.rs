//! A script as the root of a family. Resuming runs it again, and its calls find the children that they began.

mod call;
mod capture;
mod footprint;
mod outdated;
mod pools;
mod pulse;
mod python;
mod script;
mod session;
mod survey;
mod teams;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use call::{Call, Items, Standing};
pub use capture::{captured_run, relaunch};
use futures::future::BoxFuture;
pub use outdated::review_results;
pub use script::{RUN_VARIABLE, SOCKET_VARIABLE, check_script};
pub use session::Session;
use tokio::net::UnixListener;

use self::script::{Line, Script};
use super::child::Active;
use crate::change::Blobs;
use crate::event::{End, Failure};
use crate::id::Digest;
use crate::process;

/// Answers a script's calls until the session closes.
pub type Switchboard = fn(Arc<Session>, UnixListener) -> BoxFuture<'static, ()>;

pub(super) async fn run(active: &Active, file: &Path, args: &[String], input: Option<Digest>) -> Result<End> {
    let family = &active.family;
    let switchboard = family.settings.switchboard.context("only `omni resume` can continue a program")?;
    let input = input.map(|input| family.log().get(input)).transpose()?.unwrap_or_default();
    let (line, listener) = Line::open(family)?;
    let session = Arc::new(Session::open(active).await?);

    let answering = tokio::spawn(switchboard(session.clone(), listener));
    let ran = Script { family, file, args, input, line: &line }.run(&session).await;
    session.close().await;
    answering.await?;

    let (status, printed) = ran?;
    if status.success() {
        return Ok(End::Succeeded { response: printed, output: None });
    }
    let (file, ending, id) = (file.display(), process::ending(status), family.id.short());
    let error = format!("{file} ended with {ending}\n`omni resume {id}` runs it again, and keeps its finished calls");
    Ok(End::Failed(Failure { reason: None, error }))
}

//! The life of any run, from its start to its recorded end.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tracing::Instrument;

use super::context::RunContext;
use crate::runtime::family::{Activity, Run};
use crate::runtime::workdir::worktree;
use crate::state::Status;
use crate::types::change::Durability;
use crate::types::finish::{End, Failure};
use crate::types::problem::{Problem, explain};

/// How long a child may work, and the name of the setting that says so.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub limit: Duration,
    pub setting: &'static str,
}

/// Works until the run ends, or the family halts.
pub async fn execute(mut context: RunContext, deadline: Option<Deadline>) {
    let run = context.run.clone();
    let activity = context.activity.clone();
    let outer = context.workdir.clone();
    let jobs = context.jobs.clone();
    let span = tracing::info_span!(parent: None, "run", id = %run.id.short());
    tracing::info!(id = %run.id.short(), depth = run.start.depth, "run started");
    let worked = tokio::select! {
        worked = jobs.run(&mut context).instrument(span) => worked,
        never = enforce(deadline, &run, &activity) => never,
    };
    let end = match worked {
        Ok(end) => Some(end),
        Err(_) if run.is_stopped() => run.end_if_stopped(),
        Err(error) => Some(failure(&context, error)),
    };
    if let Some(end) = end {
        tracing::info!(id = %run.id.short(), status = Status::of_end(&end).name(), "run ended");
        match worktree::leave(&context.family, &run, &context.workdir, &outer, &end).await {
            Ok(receipt) => run.finish(end, receipt),
            Err(error) => run.finish(failure(&context, error), None),
        }
        context.hooks().run_end().await;
    }
    context.release_slot();
    // If this fails, the family has already halted, and driving ends with the error.
    _ = run.flush(Durability::Committed).await;
    run.executing.store(false, Ordering::SeqCst);
}

/// Stops the run once it has worked for too long. Never returns.
async fn enforce<T>(deadline: Option<Deadline>, run: &Run, activity: &Activity) -> T {
    if let Some(Deadline { limit, setting }) = deadline {
        activity.worked_for(Some(limit)).await;
        run.time_out(format!("it did not finish within {setting} ({})", humantime::format_duration(limit)));
    }
    std::future::pending().await
}

fn failure(context: &RunContext, error: anyhow::Error) -> End {
    let end = End::Failed(Failure { reason: None, error: explain(&error) });
    // A configuration mistake in the root run is also returned to whoever drives the family.
    if context.run.start.parent.is_none() && error.is::<Problem>() {
        context.family.halt.note_fault(error);
    }
    end
}

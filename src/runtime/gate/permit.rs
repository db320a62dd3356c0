//! Executes a plan that has been cleared, under the permit that tools need.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::changes::Maker;
use crate::config::AgentPolicy;
use crate::policy;
use crate::runtime::execution::RunContext;
use crate::runtime::family::{Run, Stopped};
use crate::runtime::workdir::WorkDir;
use crate::tools::{Permit, Plan, Repeat};
use crate::types::action::Action;
use crate::types::change::{Blobs, ChangeLog, Durability};
use crate::types::event::Cause;
use crate::types::id::CallId;
use crate::types::message::ToolResult;
use crate::workspace::Occasion;

/// How long an effect that is under way has to finish when its run is interrupted.
const GRACE: Duration = Duration::from_secs(2);

/// Executes a plan that the gate has allowed. `call` is `None` for `verify`.
pub async fn execute(
    context: &RunContext,
    policy: &AgentPolicy,
    call: Option<CallId>,
    plan: Plan,
) -> Result<ToolResult> {
    let RunContext { family, run, workdir, .. } = context;
    let Plan { repeat, is_opaque, stops_itself, .. } = plan;
    family.secrets.learn_from_git(&plan.actions).await;
    let stop = CancellationToken::new();
    let permit = Arc::new(GatePermit {
        run: run.clone(),
        workdir: workdir.clone(),
        policy: policy.clone(),
        call,
        cleared: plan.actions.clone(),
        stop: stop.clone(),
    });
    let effect = async {
        if matches!(repeat, Repeat::Unsafe) {
            run.flush(Durability::Synced).await?;
        }
        let cut_off = async {
            run.stopped().await;
            // File changes always get time to finish. Unrepeatable effects get it only if the run can be resumed.
            if matches!(repeat, Repeat::CheckFiles)
                || matches!(repeat, Repeat::Unsafe) && run.end_if_stopped().is_none()
            {
                tokio::time::sleep(GRACE).await;
            }
        };
        let mut work = Box::pin(plan.execute(permit));
        tokio::select! {
            biased;
            result = &mut work => return result,
            () = cut_off => stop.cancel(),
        }
        if stops_itself {
            _ = work.await;
        }
        Err(Stopped.into())
    };
    let result = if is_opaque { workdir.compared(family, run, call, effect).await } else { effect.await }?;
    if is_opaque || stops_itself {
        family.secrets.refresh(Occasion::AfterProgram).await;
    }
    Ok(result)
}

/// The only implementation of [`Permit`].
struct GatePermit {
    run: Arc<Run>,
    workdir: Arc<WorkDir>,
    policy: AgentPolicy,
    call: Option<CallId>,
    cleared: Vec<Action>,
    stop: CancellationToken,
}

impl Permit for GatePermit {
    fn blobs(&self) -> &dyn Blobs {
        self.run.blobs()
    }

    fn allows(&self, action: &Action) -> bool {
        let ruling = self.policy.decide(action);
        // Approving a search also approves the files in it that the same rule asks about, but no others.
        let approved = |cleared| self.policy.decide(cleared).by == ruling.by && cleared.capability == action.capability;
        ruling.effect == policy::Effect::Allow
            || ruling.effect == policy::Effect::Ask && self.cleared.iter().any(approved)
    }

    fn tool_log(&self) -> Arc<dyn ChangeLog> {
        Arc::new(self.workdir.log(&self.run, self.call.map_or(Maker::Other(Cause::Command), Maker::Call)))
    }

    fn command_log(&self) -> Arc<dyn ChangeLog> {
        Arc::new(self.workdir.log(&self.run, Maker::Other(Cause::Command)))
    }

    fn stop(&self) -> &CancellationToken {
        &self.stop
    }
}

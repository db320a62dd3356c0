//! Executes a plan that has been cleared, under the permit that tools need.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::changes::Maker;
use crate::config::Agent;
use crate::policy;
use crate::runtime::agent::AgentRun;
use crate::runtime::family::{Family, LoadedTeam, Run, Stopped};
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

impl AgentRun<'_> {
    /// `call` is `None` for `verify`.
    pub async fn execute(&self, call: Option<CallId>, plan: Plan) -> Result<ToolResult> {
        let context = self.context;
        let run = &self.context.run;
        let Plan { repeat, is_opaque, heeds_stop, .. } = plan;
        context.family.secrets.learn_from_git(&plan.actions).await;
        let stop = CancellationToken::new();
        let permit = Arc::new(Pass {
            family: context.family.clone(),
            run: run.clone(),
            loaded: context.loaded.clone(),
            workdir: context.workdir.clone(),
            agent: self.agent.clone(),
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
                // What can run again, or belongs to a run that is over, is not worth waiting for.
                if matches!(repeat, Repeat::Settled)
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
            if heeds_stop {
                _ = work.await;
            }
            Err(Stopped.into())
        };
        let result = if is_opaque { context.workdir.compared(context, call, effect).await } else { effect.await }?;
        if is_opaque || heeds_stop {
            context.family.secrets.refresh(Occasion::AfterProgram).await;
        }
        Ok(result)
    }
}

/// The only [`Permit`] that there is.
struct Pass {
    family: Arc<Family>,
    run: Arc<Run>,
    loaded: Arc<LoadedTeam>,
    workdir: Arc<WorkDir>,
    agent: Arc<Agent>,
    call: Option<CallId>,
    cleared: Vec<Action>,
    stop: CancellationToken,
}

impl Permit for Pass {
    fn blobs(&self) -> &dyn Blobs {
        self.family.log()
    }

    fn allows(&self, action: &Action) -> bool {
        let rule = |action| policy::decide(&self.loaded.team.policy, &self.agent.governance, action);
        let ruling = rule(action);
        // A person who approved a search approved what the same rule asks about within it, and nothing else.
        let approved = |cleared| rule(cleared).by == ruling.by && cleared.capability == action.capability;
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

//! Gets a person's decision: at the terminal, from another process, or by a standing instruction.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::activity::{Activity, ActivityState, Waker};
use super::frontend::Answer;
use super::run::Run;
use crate::fs::home;
use crate::policy;
use crate::runtime::execution::RunContext;
use crate::types::action::{Action, Capability};
use crate::types::change::Durability;
use crate::types::event::{Approval, Decision, Event, Pause};
use crate::types::id::ApprovalId;
use crate::types::job::Role;

/// What happens when the policy asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    /// Prompt at the terminal
    Ask,
    /// Do all that can be done, then pause
    Pause,
    /// Approve everything but commands without a sandbox
    Approve,
    /// Deny everything
    Deny,
}

/// Where calls wait for decisions.
#[derive(Default)]
pub struct ApprovalQueue {
    parked: Mutex<Vec<Waker>>,
    decided: Notify,
}

impl ApprovalQueue {
    /// Has every waiting call look again. They count as working from now, so the family cannot pause in between.
    pub fn wake(&self) {
        self.parked.lock().drain(..).for_each(Waker::wake);
        self.decided.notify_waiters();
    }

    pub fn has_parked(&self) -> bool {
        !self.parked.lock().is_empty()
    }
}

/// A request, with all the actions of its call that the policy asks about.
pub struct Question {
    pub approval: Arc<Approval>,
    pub actions: Vec<Action>,
}

impl Run {
    /// The first decision stands.
    pub fn decide(&self, approval: ApprovalId, decision: &Arc<Decision>) {
        let decided = Event::ApprovalDecided { approval, decision: decision.clone() };
        self.record_if(|state| state.undecided().any(|open| open.id == approval).then_some(decided));
    }

    pub fn decision(&self, approval: ApprovalId) -> Option<Arc<Decision>> {
        self.state().approvals.get(&approval)?.1.clone()
    }
}

impl RunContext {
    /// Who has said "always" to all of these actions, for this role.
    pub fn approver_by_grant(&self, role: &Role, actions: &[Action]) -> Result<Option<String>> {
        let root = self.family.run(self.family.id)?;
        let grants = &root.state().grants;
        let grant = |action| grants.iter().find(|(to, granted, _)| to == role && policy::grant_covers(granted, action));
        let covering: Option<Vec<_>> = actions.iter().map(grant).collect();
        Ok(covering.and_then(|grants| Some(format!("{} (always)", grants.first()?.2))))
    }

    /// Returns once every question is decided. The decisions are in the run's state.
    pub async fn ask(&self, activity: &Activity, role: &Role, questions: &[Question]) -> Result<()> {
        for Question { approval, .. } in questions {
            let requested = Event::ApprovalRequested(approval.clone());
            self.run.record_if(|state| (!state.approvals.contains_key(&approval.id)).then_some(requested));
        }
        let approvals = &self.family.approvals;
        let mut put_off = self.family.settings.approvals != ApprovalMode::Ask;
        let mut prompt = None;
        let mut shown = Vec::new();
        loop {
            let decided = pin!(approvals.decided.notified());
            let open = {
                let mut parked = approvals.parked.lock();
                let open = self.settle_unasked(role, questions)?;
                if open.is_empty() {
                    activity.set(ActivityState::Working);
                    return Ok(());
                }
                self.release_slot();
                if put_off {
                    self.run.record_if(|state| state.pause.is_none().then_some(Event::Paused(Pause::Approval)));
                    parked.push(activity.waker());
                }
                activity.set(if put_off { ActivityState::Parked } else { ActivityState::Waiting });
                open
            };
            if !put_off && open.len() != shown.len() {
                self.run.flush(Durability::Committed).await?;
                prompt = Some(self.family.settings.frontend.approve(self.run.start.name.clone(), open.clone()));
                shown = open;
            }
            let answered = async {
                tokio::select! {
                    () = decided => None,
                    Some(answer) = OptionFuture::from(prompt.as_mut()) => Some(answer),
                }
            };
            let answered = self.run.unless_stopped(answered).await.inspect_err(|_| approvals.wake())?;
            if let Some(answer) = answered {
                prompt = None;
                put_off = true;
                self.take_answer(role, &shown, answer)?;
            }
        }
    }

    /// Decides what needs no person, and gives what is left.
    fn settle_unasked(&self, role: &Role, questions: &[Question]) -> Result<Vec<Arc<Approval>>> {
        let mut open = Vec::new();
        for Question { approval, actions } in questions.iter().filter(|it| self.run.decision(it.approval.id).is_none())
        {
            let unconfined = approval.action.capability == Capability::HostExec;
            let decision = match (self.approver_by_grant(role, actions)?, self.family.settings.approvals) {
                (Some(approver), _) => decision(true, approver, None),
                (None, ApprovalMode::Approve) if unconfined => {
                    let why = "there is no sandbox here, and `--approvals approve` grants no command without one; \
                               install bubblewrap, or allow process.exec.host by a rule";
                    self.family.warn(&format!("a command was denied: {why}"));
                    decision(false, "--approvals approve".into(), Some(why.into()))
                }
                (None, ApprovalMode::Approve) => decision(true, "--approvals approve".into(), None),
                (None, ApprovalMode::Deny) => decision(false, "--approvals deny".into(), None),
                (None, ApprovalMode::Ask | ApprovalMode::Pause) => {
                    open.push(approval.clone());
                    continue;
                }
            };
            self.run.decide(approval.id, &decision);
        }
        Ok(open)
    }

    fn take_answer(&self, role: &Role, shown: &[Arc<Approval>], answer: Answer) -> Result<()> {
        let approver = home::user_name();
        match answer {
            Answer::Later => {}
            Answer::Decided { approved, reason } => {
                for (approval, approved) in shown.iter().zip(approved) {
                    let note = reason.clone().filter(|_| !approved);
                    self.run.decide(approval.id, &decision(approved, approver.clone(), note));
                }
            }
            Answer::Always => {
                let root = self.family.run(self.family.id)?;
                for approval in shown {
                    self.run.decide(approval.id, &decision(true, approver.clone(), None));
                    let role = role.clone();
                    let action = approval.action.clone();
                    let approver = approver.clone();
                    root.record(Event::Granted { role, action, approver });
                }
                self.family.approvals.wake();
            }
        }
        Ok(())
    }
}

fn decision(approved: bool, approver: String, note: Option<String>) -> Arc<Decision> {
    Arc::new(Decision { approved, approver, note, arguments: None })
}

//! Gets a decision on an approval: from a prompt, another process, an earlier "always", or `--approvals`.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use futures::future::OptionFuture;

use crate::fs::home;
use crate::policy;
use crate::runtime::execution::RunContext;
use crate::runtime::family::{Activity, ActivityState, Answer, ApprovalMode};
use crate::types::action::{Action, Capability};
use crate::types::change::Durability;
use crate::types::event::{Approval, Decision, Event, Pause};
use crate::types::job::Role;

/// An approval request, with all the actions of its call that need approval.
pub struct Question {
    pub approval: Arc<Approval>,
    pub actions: Vec<Action>,
}

/// Gets the decisions for one run.
pub struct Approver<'a> {
    pub context: &'a RunContext,
    /// An answer of "always" holds for every run in this role.
    pub role: &'a Role,
}

impl Approver<'_> {
    /// Returns the approver's name if earlier "always" answers cover all of these actions for this role.
    pub fn by_grant(&self, actions: &[Action]) -> Result<Option<String>> {
        let root = self.context.family.run(self.context.family.id)?;
        let grants = &root.state().grants;
        let grant =
            |action| grants.iter().find(|(to, granted, _)| to == self.role && policy::grant_covers(granted, action));
        let covering: Option<Vec<_>> = actions.iter().map(grant).collect();
        Ok(covering.and_then(|grants| Some(format!("{} (always)", grants.first()?.2))))
    }

    /// Returns once every question is decided. The decisions are in the run's state.
    pub async fn ask(&self, activity: &Activity, questions: &[Question]) -> Result<()> {
        for Question { approval, .. } in questions {
            let requested = Event::ApprovalRequested(approval.clone());
            self.context.run.record_if(|state| (!state.approvals.contains_key(&approval.id)).then_some(requested));
        }
        let approvals = &self.context.family.approvals;
        // True once the decision is to come from another process.
        let mut is_deferred = self.context.family.settings.approvals != ApprovalMode::Ask;
        let mut prompt = None;
        let mut shown = Vec::new();
        loop {
            let decided = pin!(approvals.next_decision());
            let open = {
                let mut parked = approvals.parked();
                let open = self.decide_automatically(questions)?;
                if open.is_empty() {
                    activity.set(ActivityState::Working);
                    return Ok(());
                }
                self.context.release_slot();
                if is_deferred {
                    self.context.run.record_if(|state| state.pause.is_none().then_some(Event::Paused(Pause::Approval)));
                    parked.push(activity.waker());
                }
                activity.set(if is_deferred { ActivityState::Parked } else { ActivityState::Waiting });
                open
            };
            if !is_deferred && open.len() != shown.len() {
                self.context.run.flush(Durability::Committed).await?;
                prompt = Some(
                    self.context.family.settings.frontend.approve(self.context.run.start.name.clone(), open.clone()),
                );
                shown = open;
            }
            let answered = async {
                tokio::select! {
                    () = decided => None,
                    Some(answer) = OptionFuture::from(prompt.as_mut()) => Some(answer),
                }
            };
            let answered = self.context.run.unless_stopped(answered).await.inspect_err(|_| approvals.wake())?;
            if let Some(answer) = answered {
                prompt = None;
                is_deferred = true;
                self.take_answer(&shown, answer)?;
            }
        }
    }

    /// Decides the questions that a grant or `--approvals` answers, and returns those that still need a person.
    fn decide_automatically(&self, questions: &[Question]) -> Result<Vec<Arc<Approval>>> {
        let mut open = Vec::new();
        for Question { approval, actions } in
            questions.iter().filter(|it| self.context.run.decision(it.approval.id).is_none())
        {
            let unconfined = approval.action.capability == Capability::HostExec;
            let decision = match (self.by_grant(actions)?, self.context.family.settings.approvals) {
                (Some(approver), _) => decision(true, approver, None),
                (None, ApprovalMode::Approve) if unconfined => {
                    let why = "there is no sandbox here, and `--approvals approve` grants no command without one; \
                               install bubblewrap, or allow process.exec.host by a rule";
                    self.context.family.warn(&format!("a command was denied: {why}"));
                    decision(false, "--approvals approve".into(), Some(why.into()))
                }
                (None, ApprovalMode::Approve) => decision(true, "--approvals approve".into(), None),
                (None, ApprovalMode::Deny) => decision(false, "--approvals deny".into(), None),
                (None, ApprovalMode::Ask | ApprovalMode::Pause) => {
                    open.push(approval.clone());
                    continue;
                }
            };
            self.context.run.decide(approval.id, &decision);
        }
        Ok(open)
    }

    fn take_answer(&self, shown: &[Arc<Approval>], answer: Answer) -> Result<()> {
        let approver = home::user_name();
        match answer {
            Answer::Later => {}
            Answer::Decided { approved, reason } => {
                for (approval, approved) in shown.iter().zip(approved) {
                    let note = reason.clone().filter(|_| !approved);
                    self.context.run.decide(approval.id, &decision(approved, approver.clone(), note));
                }
            }
            Answer::Always => {
                let root = self.context.family.run(self.context.family.id)?;
                for approval in shown {
                    self.context.run.decide(approval.id, &decision(true, approver.clone(), None));
                    let role = self.role.clone();
                    let action = approval.action.clone();
                    let approver = approver.clone();
                    root.record(Event::Granted { role, action, approver });
                }
                self.context.family.approvals.wake();
            }
        }
        Ok(())
    }
}

fn decision(approved: bool, approver: String, note: Option<String>) -> Arc<Decision> {
    Arc::new(Decision { approved, approver, note, arguments: None })
}

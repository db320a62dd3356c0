//! Decides whether one part of a call is allowed, from the policy and the decisions so far. It has no side effects.

use std::sync::Arc;

use serde_json::Value;

use crate::policy::{self, Ruling};
use crate::types::action::Action;
use crate::types::event::{Approval, Decision};

/// The name of the rule or person that allows one part of a call, or else the denial message for the model.
pub type Verdict = Result<String, String>;

#[derive(Debug)]
pub enum Clearance {
    Decided(Verdict),
    /// A person must decide on `asked`, which are the actions that the policy asks about.
    Ask {
        asked: Vec<Action>,
        ruling: Ruling,
        strictest: Action,
    },
    /// A person has been asked, and has not answered.
    Waiting {
        asked: Vec<Action>,
        approval: Arc<Approval>,
    },
}

/// Applies the policy to the actions of one part of a call. `recorded` is the latest approval request for that part,
/// with its decision if there is one.
pub fn clear(
    actions: &[Action],
    decide: impl Fn(&Action) -> Ruling,
    recorded: Option<(Arc<Approval>, Option<Arc<Decision>>)>,
) -> Clearance {
    let rulings = Vec::from_iter(actions.iter().map(|action| (decide(action), action)));
    let Some((ruling, strictest)) = rulings.iter().rev().max_by_key(|(ruling, _)| ruling.effect) else {
        return Clearance::Decided(Ok("omni".to_owned()));
    };
    let asked = rulings.iter().filter(|(ruling, _)| ruling.effect == policy::Effect::Ask);
    let asked = asked.map(|(_, action)| (*action).clone()).collect();
    match (ruling.effect, recorded) {
        (policy::Effect::Deny, _) => Clearance::Decided(Err(denial(ruling, strictest))),
        (_, Some((approval, Some(decision)))) => Clearance::Decided(verdict(&approval, &decision, actions)),
        (_, Some((approval, None))) => Clearance::Waiting { asked, approval },
        (policy::Effect::Allow, None) => Clearance::Decided(Ok(ruling.by.clone())),
        (policy::Effect::Ask, None) => {
            Clearance::Ask { asked, ruling: ruling.clone(), strictest: (*strictest).clone() }
        }
    }
}

/// A call's arguments with an approver's edits laid over them, or `None` if that changes nothing. If the call has
/// several parts, `list` names the argument that lists them. `edit` gives the new arguments of one part.
pub fn edited(arguments: &Value, list: Option<&str>, edit: impl Fn(usize) -> Option<Value>) -> Option<Value> {
    let edited = match list {
        None => edit(0)?,
        Some(list) => {
            let mut edited = arguments.clone();
            for (index, part) in edited.get_mut(list)?.as_array_mut()?.iter_mut().enumerate() {
                edit(index).into_iter().for_each(|new| *part = new);
            }
            edited
        }
    };
    (edited != *arguments).then_some(edited)
}

fn denial(Ruling { by, reason, .. }: &Ruling, action: &Action) -> String {
    let target = action.path.as_ref().or(action.resource.as_ref()).map(|target| format!(" on {target}"));
    let reason = reason.as_ref().map(|reason| format!(": {reason}"));
    format!(
        "Denied by policy ({by}, {}{}){}",
        action.capability,
        target.unwrap_or_default(),
        reason.unwrap_or_default()
    )
}

fn verdict(approval: &Approval, decision: &Decision, actions: &[Action]) -> Verdict {
    let Decision { approver, note, .. } = decision;
    if !decision.approved {
        Err(format!("Denied by {approver}{}", note.as_ref().map(|note| format!(": {note}")).unwrap_or_default()))
    } else if decision.arguments.is_none() && !approval.action.is_among(actions) {
        Err("Nothing ran: this call would no longer do what was approved. Make it again to ask anew.".to_owned())
    } else {
        Ok(approver.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::types::action::{Capability, Preview};
    use crate::types::id::{ApprovalId, CallId, RunId};

    fn write(path: &str) -> Action {
        Action { path: Some(path.to_owned()), ..Action::new(Capability::Write, "move_file") }
    }

    /// A test policy: a path that starts with `allow`, `ask` or `deny` gets that effect.
    fn by_path(action: &Action) -> Ruling {
        let path = action.path.clone().unwrap();
        let effects = [policy::Effect::Allow, policy::Effect::Ask, policy::Effect::Deny];
        let effect = effects.into_iter().find(|effect| path.starts_with(effect.name())).unwrap();
        Ruling { effect, by: format!("rule {path}"), reason: None }
    }

    fn asked(path: &str, decision: Option<Decision>) -> Option<(Arc<Approval>, Option<Arc<Decision>>)> {
        let call = CallId { step: 1, index: 0 };
        let approval = Approval {
            id: ApprovalId::of(RunId::from_bits(1), call, 0),
            call,
            tool_name: "move_file".into(),
            arguments: json!({}),
            action: write(path),
            asked_by: "a rule".into(),
            reason: None,
            preview: Preview::Call { summary: String::new() },
        };
        Some((Arc::new(approval), decision.map(Arc::new)))
    }

    fn decision(approved: bool) -> Decision {
        Decision { approved, approver: "ada".into(), note: Some("not now".into()), arguments: None }
    }

    #[track_caller]
    fn decided(paths: &[&str], recorded: Option<(Arc<Approval>, Option<Arc<Decision>>)>) -> Verdict {
        match clear(&Vec::from_iter(paths.iter().copied().map(write)), by_path, recorded) {
            Clearance::Decided(verdict) => verdict,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_strictest_ruling_decides() {
        assert_eq!(decided(&["allow-a", "allow-b"], None), Ok("rule allow-a".into()));
        assert!(decided(&["allow", "deny", "ask"], None).unwrap_err().starts_with("Denied by policy (rule deny,"));
    }

    #[test]
    fn a_person_is_asked_once_about_all_that_the_policy_asks_about() {
        let actions = ["ask-a", "allow", "ask-b"].map(write);
        let Clearance::Ask { asked: all, strictest, .. } = clear(&actions, by_path, None) else { panic!() };
        assert_eq!(all, ["ask-a", "ask-b"].map(write));
        assert_eq!(strictest, write("ask-a"));
        assert!(matches!(clear(&actions, by_path, asked("ask-a", None)), Clearance::Waiting { .. }));
    }

    #[test]
    fn no_approval_overrides_a_denial_and_no_rule_overrides_a_person() {
        assert!(decided(&["deny"], asked("deny", Some(decision(true)))).is_err());
        assert_eq!(decided(&["allow"], asked("allow", Some(decision(false)))), Err("Denied by ada: not now".into()));
    }

    #[test]
    fn an_approval_covers_only_what_was_shown_or_what_its_approver_wrote() {
        assert_eq!(decided(&["ask-a"], asked("ask-a", Some(decision(true)))), Ok("ada".into()));
        assert!(decided(&["ask-b"], asked("ask-a", Some(decision(true)))).unwrap_err().starts_with("Nothing ran"));
        let rewritten = Decision { arguments: Some(json!({"path": "ask-b"})), ..decision(true) };
        assert_eq!(decided(&["ask-b"], asked("ask-a", Some(rewritten))), Ok("ada".into()));
    }

    #[test]
    fn an_edit_replaces_only_its_own_part() {
        let arguments = json!({"workers": [1, 2, 3]});
        let second = |part| (part == 1).then(|| json!(9));
        assert_eq!(edited(&arguments, Some("workers"), second), Some(json!({"workers": [1, 9, 3]})));
        assert_eq!(edited(&arguments, None, second), None);
        assert_eq!(edited(&arguments, None, |_| Some(arguments.clone())), None);
    }
}

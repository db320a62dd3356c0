//! The folds, on events that are written out here.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::conversation::Conversation;
use super::family::{FamilyBuilder, FamilyState};
use super::run::RunState;
use super::status::Status;
use crate::types::action::{Action, Capability, Preview};
use crate::types::event::{Approval, Entry, Event, Pause, Sender};
use crate::types::finish::{End, Failure, Finish};
use crate::types::id::{ApprovalId, CallId, Digest, RunId};
use crate::types::job::{Job, Options, Request, Role, Start};
use crate::types::message::Turn;
use crate::types::usage::{Meter, Usage};

const ROOT: u64 = 0;
const FIRST_CALL: CallId = CallId { step: 1, index: 0 };

/// A family's entries, a millisecond apart. Runs go by small numbers.
#[derive(Default)]
struct History(Vec<Entry>);

impl History {
    fn add(&mut self, run: u64, event: Event) -> &mut Self {
        self.0.push(Entry { run: RunId::from_bits(run), at: self.0.len() as u64, event });
        self
    }

    fn start(&mut self, run: u64, parent: Option<u64>) -> &mut Self {
        let job = Job::Agent { role: Role::Agent("agent".into()), assignment: None };
        let start = Start {
            family: RunId::from_bits(ROOT),
            parent: parent.map(RunId::from_bits),
            call: parent.map(|_| FIRST_CALL),
            name: "agent".into(),
            session: RunId::from_bits(ROOT),
            chat: RunId::from_bits(run),
            depth: 0,
            team: Digest::of(b"team"),
            request: Request { job, message: "task".into(), options: Options::default() },
            origin: None,
        };
        self.add(run, Event::Started(Arc::new(start)))
    }

    fn step(&mut self, run: u64, cost: u64) -> &mut Self {
        let reply = serde_json::from_value(json!({"parts": []})).unwrap();
        self.add(run, Event::ModelRequested { reserved: tokens(1000) });
        self.add(run, Event::ModelReplied { reply, usage: tokens(cost) })
    }

    fn ask(&mut self, run: u64) -> &mut Self {
        let approval = Approval {
            id: ApprovalId::of(RunId::from_bits(run), FIRST_CALL, 0),
            call: FIRST_CALL,
            tool_name: "verify".into(),
            arguments: json!({}),
            action: Action::new(Capability::HostExec, "execute"),
            asked_by: "a rule".into(),
            reason: None,
            preview: Preview::Call { summary: String::new() },
        };
        self.add(run, Event::ApprovalRequested(Arc::new(approval)))
    }

    fn end(&mut self, run: u64, end: End) -> &mut Self {
        let RunState { usage, steps, attempts, .. } = self.run(run);
        let finish =
            Finish { end, usage, forfeited: Usage::default(), steps, attempts, verification: None, receipt: None };
        self.add(run, Event::Finished(Arc::new(finish)))
    }

    fn run(&self, run: u64) -> RunState {
        RunState::fold(self.0.iter().filter(|entry| entry.run == RunId::from_bits(run))).unwrap()
    }

    fn family(&self, driven_at: Option<u64>) -> FamilyState {
        FamilyState::fold(&self.0, driven_at).unwrap()
    }

    fn statuses(&self, driven_at: Option<u64>) -> Vec<Status> {
        self.family(driven_at).members().map(|member| member.status).collect()
    }

    fn said(&self, run: u64) -> Vec<String> {
        let text = |turn| if let Turn::User(text) = turn { text.to_string() } else { "step".to_owned() };
        Conversation::of(Vec::new(), &self.run(run)).turns.into_iter().map(text).collect()
    }
}

fn tokens(output_tokens: u64) -> Usage {
    Usage { output_tokens, model_calls: 1, ..Usage::default() }
}

fn failure() -> Failure {
    Failure { reason: None, error: "it broke".into() }
}

#[test]
fn a_request_that_was_never_answered_stays_charged_at_its_reservation() {
    let mut history = History::default();
    history.start(ROOT, None).add(ROOT, Event::ModelRequested { reserved: tokens(500) }).step(ROOT, 7);
    assert_eq!(history.run(ROOT).usage.tokens(), 7);
    assert_eq!(history.family(None).ledger.spent(Meter::ModelTokens), 507.0);
}

#[test]
fn a_message_joins_the_conversation_only_with_the_next_request() {
    let mut history = History::default();
    history
        .start(ROOT, None)
        .step(ROOT, 1)
        .add(ROOT, Event::MessageAdded { text: "hurry".into(), from: Sender::Person });
    assert_eq!(history.said(ROOT), ["task", "step"]);
    assert_eq!(history.step(ROOT, 1).said(ROOT), ["task", "step", "hurry", "step"]);
}

#[test]
fn a_compaction_spares_the_task() {
    let mut history = History::default();
    history.start(ROOT, None).step(ROOT, 1).step(ROOT, 1).step(ROOT, 1);
    history.add(ROOT, Event::Compacted { dropped: 3, summary: "notes".into(), usage: Usage::default() });
    assert_eq!(history.said(ROOT), ["task", "notes", "step"]);
}

#[test]
fn another_attempt_starts_afresh_but_keeps_its_spending_and_what_people_said() {
    let mut history = History::default();
    history
        .start(ROOT, None)
        .add(ROOT, Event::MessageAdded { text: "hurry".into(), from: Sender::Person })
        .step(ROOT, 7);
    history.end(ROOT, End::Failed(failure())).add(ROOT, Event::Restarted { after: failure() });
    let [task] = &history.said(ROOT)[..] else { panic!("{:?}", history.said(ROOT)) };
    assert!(task.contains("it broke") && task.contains("hurry"), "{task}");
    let state = history.run(ROOT);
    assert!(state.finish.is_none() && state.attempts == 2 && state.usage.tokens() == 7);
}

#[test]
fn a_question_holds_up_the_runs_above_it_and_no_others() {
    use Status::{AwaitingApproval, Interrupted, Starting};
    let mut history = History::default();
    history.start(ROOT, None).start(1, Some(ROOT)).start(2, Some(1)).start(3, Some(ROOT)).step(2, 1).ask(2);
    assert_eq!(history.statuses(Some(99)), [AwaitingApproval, AwaitingApproval, AwaitingApproval, Starting]);
    assert_eq!(history.statuses(None), [Interrupted; 4], "a kill is not a pause");
    history.add(ROOT, Event::Paused(Pause::Approval));
    assert_eq!(history.statuses(None), [AwaitingApproval, AwaitingApproval, AwaitingApproval, Interrupted]);
}

#[test]
fn runs_below_a_cancelled_or_ended_one_are_orphans() {
    let mut history = History::default();
    history.start(ROOT, None).start(1, Some(ROOT)).start(2, Some(1)).start(3, Some(ROOT)).start(4, Some(3));
    history.start(5, Some(ROOT)).add(1, Event::CancelRequested).end(3, End::Failed(failure()));
    assert_eq!(history.family(None).orphans(), [4, 2, 1].map(RunId::from_bits));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn counting_ended_runs_gives_the_same_sums_as_keeping_them(
        runs in prop::collection::vec((any::<u64>(), 0..100_u64, 0..3_u8), 1..20),
        wanted in any::<u64>(),
    ) {
        let mut history = History::default();
        for (run, (parent, cost, ending)) in (0..).zip(&runs) {
            history.start(run, parent.checked_rem(run)).step(run, *cost);
            match ending {
                0 => history.end(run, End::Failed(failure())),
                1 => history.end(run, End::Cancelled),
                _ => history.ask(run),
            };
        }
        let wanted = wanted % runs.len() as u64;
        let mut builder = FamilyBuilder::default();
        (0..runs.len() as u64).for_each(|run| builder.add(history.run(run), run == wanted));
        let [brief, whole] = [builder.finish(None).unwrap(), history.family(None)].map(|family| {
            let id = RunId::from_bits(wanted);
            let totals = family.member(id).unwrap().totals;
            let counts = [totals.descendants, totals.failed_descendants];
            (family.root().totals.usage.tokens(), totals.last_at, totals.is_asking, counts, family.ids_in_subtree(id), family.orphans())
        });
        prop_assert_eq!(brief.0, runs.iter().map(|(_, cost, _)| cost).sum::<u64>());
        prop_assert_eq!(brief.4.len(), brief.3[0] + 1);
        prop_assert_eq!(brief, whole);
    }
}

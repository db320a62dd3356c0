//! Puts questions to the person, one at a time, on a thread of their own.

use std::collections::VecDeque;
use std::sync::Arc;

use dialoguer::{Input, MultiSelect};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::approval::{self, Line, Question};
use super::format::{self, joined};
use super::frame::Prompt;
use super::keyboard::{Keyboard, NoAnswer};
use super::output::{at_terminal, styled};
use super::printer::Printer;
use super::screen::{self, Stream};
use super::style::dim;
use super::text::{clip, visible, visible_line};
use crate::policy;
use crate::runtime::Answer;
use crate::types::event::Approval;
use crate::types::usage::Shortfall;

enum Ask {
    Approve { asker: String, approvals: Vec<Arc<Approval>>, reply: oneshot::Sender<Answer> },
    Budget { shortfall: Shortfall, reply: oneshot::Sender<Option<f64>> },
}

#[derive(Default)]
struct Queue {
    asks: VecDeque<Ask>,
    /// Whether a thread is working through `asks`.
    served: bool,
}

pub(super) struct Prompter {
    printer: Printer,
    queue: Mutex<Queue>,
}

impl Prompter {
    pub fn new(printer: Printer) -> Arc<Self> {
        Arc::new(Self { printer, queue: Mutex::default() })
    }

    pub fn approve(self: &Arc<Self>, asker: String, approvals: Vec<Arc<Approval>>) -> BoxFuture<'static, Answer> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(Ask::Approve { asker, approvals, reply });
        Box::pin(async { answer.await.unwrap_or(Answer::Later) })
    }

    pub fn raise_budget(self: &Arc<Self>, shortfall: Shortfall) -> BoxFuture<'static, Option<f64>> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(Ask::Budget { shortfall, reply });
        Box::pin(async { answer.await.ok().flatten() })
    }

    fn enqueue(self: &Arc<Self>, ask: Ask) {
        if !at_terminal() {
            return;
        }
        let mut queue = self.queue.lock();
        queue.asks.push_back(ask);
        if !std::mem::replace(&mut queue.served, true) {
            let prompter = self.clone();
            std::thread::spawn(move || prompter.serve());
        }
    }

    fn serve(&self) {
        while let Some(ask) = self.next() {
            match ask {
                Ask::Approve { asker, approvals, reply } => {
                    self.answer(reply, |keyboard| self.ask_approval(keyboard, &asker, &approvals));
                }
                Ask::Budget { shortfall, reply } => self.answer(reply, |keyboard| self.ask_budget(keyboard, shortfall)),
            }
        }
    }

    fn next(&self) -> Option<Ask> {
        let mut queue = self.queue.lock();
        let ask = queue.asks.pop_front();
        queue.served = ask.is_some();
        ask
    }

    fn answer<T>(&self, mut reply: oneshot::Sender<T>, ask: impl FnOnce(&Keyboard) -> Result<T, NoAnswer>) {
        // Flush first, so that queued output cannot delay the question while key presses already count as answers.
        self.printer.flush();
        let answer = Keyboard::open(&|| reply.is_closed()).and_then(|keyboard| ask(&keyboard));
        self.printer.show(None);
        match answer {
            Ok(answer) => _ = reply.send(answer),
            // An answer would race with the interruption, so wait until the interruption withdraws the question.
            Err(NoAnswer::Interrupted) => futures::executor::block_on(reply.closed()),
            Err(NoAnswer::Lapsed | NoAnswer::NoTerminal) => {}
        }
    }

    fn choose(&self, keyboard: &Keyboard, question: Question, choices: Vec<(char, String)>) -> Result<char, NoAnswer> {
        let keys: Vec<char> = choices.iter().map(|(key, _)| *key).collect();
        self.printer.show(Some(Prompt { question, choices, printed: false }));
        keyboard.choose(&keys)
    }

    /// Runs one of dialoguer's dialogs below the question.
    fn dialog<T>(&self, dialog: impl FnOnce() -> dialoguer::Result<T>) -> Result<T, NoAnswer> {
        self.printer.pin();
        Ok(screen::run_dialog(dialog)?)
    }

    fn ask_approval(&self, keyboard: &Keyboard, asker: &str, approvals: &[Arc<Approval>]) -> Result<Answer, NoAnswer> {
        let approvals: Vec<&Approval> = approvals.iter().map(Arc::as_ref).collect();
        let scopes: Option<indexmap::IndexSet<String>> =
            approvals.iter().map(|approval| policy::grant_scope(&approval.action)).collect();
        let batch = approvals.len() > 1;
        let offered = [
            Some(('y', if batch { "approve all" } else { "approve" })),
            Some(('n', if batch { "deny all" } else { "deny" })),
            batch.then_some(('s', "select workers")),
            Some(('r', "deny with a reason")),
            scopes.is_some().then_some(('a', "always in this run")),
            Some(('p', "decide later")),
        ];
        let all = |approved, reason| Answer::Decided { approved: vec![approved; approvals.len()], reason };
        loop {
            let mut question = Question::about(asker, &approvals);
            let always = |scopes| Line::dim(visible_line(&format!("\"always\" covers: {}", joined(scopes, "; "))));
            question.details.extend(scopes.clone().map(always));
            let choices = offered.into_iter().flatten().map(|(key, meaning)| (key, meaning.to_owned()));
            return Ok(match self.choose(keyboard, question, choices.collect())? {
                'y' => all(true, None),
                'n' => all(false, None),
                'r' => all(false, self.dialog(ask_reason)?),
                'a' => Answer::Always,
                's' => match self.dialog(|| pick(&approvals))? {
                    Some(approved) => Answer::Decided { approved, reason: None },
                    None => continue,
                },
                _ => Answer::Later,
            });
        }
    }

    fn ask_budget(&self, keyboard: &Keyboard, shortfall: Shortfall) -> Result<Option<f64>, NoAnswer> {
        let details = vec![Line::plain(format::shortfall(&shortfall))];
        let question = Question { title: "The budget has run out".to_owned(), why: String::new(), details };
        let raise = format!("raise it to {}", format::amount(shortfall.meter, shortfall.proposal()));
        let choices = vec![('y', raise), ('e', "enter a limit".to_owned()), ('n', "pause".to_owned())];
        match self.choose(keyboard, question, choices)? {
            'y' => Ok(Some(shortfall.proposal())),
            'e' => self.dialog(|| ask_limit(shortfall)),
            _ => Ok(None),
        }
    }
}

fn ask_reason() -> dialoguer::Result<Option<String>> {
    let reason: String = Input::new().with_prompt("  Reason").allow_empty(true).report(false).interact_text()?;
    Ok(Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty()))
}

/// Lets the person choose which workers to approve. Returns `None` if they go back.
fn pick(approvals: &[&Approval]) -> dialoguer::Result<Option<Vec<bool>>> {
    let room = Stream::Err.size().map_or(0, |(_, columns)| columns.saturating_sub(8));
    let picked = MultiSelect::new()
        .with_prompt("  Space picks, Enter starts those picked, Esc goes back")
        .items(approvals.iter().map(|approval| clip(&approval::subject(approval), room)))
        .report(false)
        .interact_opt()?;
    Ok(picked.map(|picked| (0..approvals.len()).map(|index| picked.contains(&index)).collect()))
}

fn ask_limit(Shortfall { meter, limit, .. }: Shortfall) -> dialoguer::Result<Option<f64>> {
    let parse =
        |text: &str| text.trim().trim_start_matches('$').parse().ok().filter(|n: &f64| n.is_finite() && *n > limit);
    let complaint = format!("give a number above {}, or nothing to pause", format::amount(meter, limit));
    let check = |text: &String| if text.is_empty() || parse(text).is_some() { Ok(()) } else { Err(complaint.clone()) };
    let input = Input::new().with_prompt(format!("  New {meter}")).allow_empty(true).report(false);
    Ok(parse(&input.validate_with(check).interact_text()?))
}

/// Asks a question of yes or no before any run has begun. Without a terminal the answer is no.
pub fn confirm(question: &str, details: &[String]) -> bool {
    let Some((_, columns)) = Stream::Err.size() else { return false };
    let Ok(keyboard) = Keyboard::open(&|| false) else { return false };
    let details = visible(&details.join("\n")).lines().map(|line| Line::plain(line.to_owned())).collect();
    let question = Question { title: visible_line(question), why: String::new(), details };
    let prompt = Prompt { question, choices: vec![('y', "yes".to_owned()), ('n', "no".to_owned())], printed: true };
    styled(Stream::Err, &[prompt.question.rows(columns), prompt.choice_rows(columns)].concat().join("\n"));
    let agreed = keyboard.choose(&['y', 'n']) == Ok('y');
    styled(Stream::Err, &dim(if agreed { "  yes" } else { "  no" }));
    agreed
}

//! The permanent lines of progress. Without a terminal every step is logged; at one, only what is worth keeping.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::board::Board;
use super::format::{self, joined};
use super::frame::task_board;
use super::lines::Layout;
use super::row::{Kind, Row};
use super::screen::Stream;
use super::style::{bold, dim, mark, red};
use super::text::{clip, one_line};
use super::{approval, markdown};
use crate::runtime::Update;
use crate::state::Status;
use crate::types::action::Preview;
use crate::types::event::{self, Approval, Decision, Entry, Event};
use crate::types::message::Outcome;
use crate::view::naming::Naming;

const LONGEST_LINE: usize = 240;
const LONGEST_BOARD: usize = 50;
const MAP_PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Progress for a file or a CI log. It reads the board as it was before the update.
#[derive(Default)]
pub(super) struct Plain {
    last_map_progress: Option<Instant>,
}

impl Plain {
    pub fn lines(&mut self, board: &Board, update: Update<'_>) -> Vec<String> {
        let (run, said) = match update {
            Update::Recorded(Entry { event: Event::BoardSet { board, rows }, .. }) => {
                return task_board(board, rows, LONGEST_BOARD);
            }
            Update::Attached(state) => {
                let name = one_line(Naming::of(&state.start, None).label);
                return state.undecided().map(|approval| tagged(&name, &asks(approval))).collect();
            }
            Update::Recorded(entry) => {
                (entry.run, board.row(entry.run).and_then(|row| happened(board, row, &entry.event)))
            }
            Update::Waiting { run, why, delay } => {
                let why = one_line(why);
                let news = board.row(run).is_some_and(|row| row.delay.as_ref().is_none_or(|(known, _)| *known != why));
                let delay = delay.map(|delay| format!("waiting {}", format::elapsed(delay)));
                (run, news.then(|| joined([why, delay.unwrap_or_default()], "; ")))
            }
            Update::MapProgress { run, total, done, failed } => {
                let last = self.last_map_progress.get_or_insert_with(Instant::now);
                let due = last.elapsed() >= MAP_PROGRESS_EVERY;
                if due {
                    *last = Instant::now();
                }
                (run, due.then(|| format!("{done}/{total} done, {failed} failed")))
            }
            _ => return Vec::new(),
        };
        board.row(run).zip(said).map(|(row, said)| tagged(&row.name, &said)).into_iter().collect()
    }

    /// The line for a child that has finished. Call it after the board is updated. The root gets the closing line.
    pub fn ended(row: &Row) -> Option<String> {
        let status = row.ending.as_ref()?.status;
        let result = row.result().filter(|_| status != Status::Cancelled).unwrap_or_default();
        let tokens = matches!(row.kind, Kind::Agent).then(|| format!("{} tok", format::tokens(row.tokens)));
        let figures = joined([tokens.unwrap_or_default(), format::elapsed(row.time(event::now()))], ", ");
        let said = format!("{} ({figures})", joined([status.name().to_owned(), result], ": "));
        (row.depth > 0 && (!row.in_map || status == Status::Failed)).then(|| tagged(&row.name, &said))
    }
}

fn tagged(name: &str, said: &str) -> String {
    format!("[{}] {said}", clip(name, 60))
}

fn happened(board: &Board, row: &Row, event: &Event) -> Option<String> {
    let label = |index: usize| row.calls.get(index).map(|call| clip(&call.label, LONGEST_LINE / 2));
    let said = match event {
        Event::ApprovalRequested(approval) => asks(approval),
        Event::ApprovalDecided { approval, decision } => {
            decided(row.asks.iter().find(|ask| ask.id == *approval)?, decision)
        }
        Event::Restarted { after } => format!("attempt {} begins after: {}", row.attempts + 1, after.error),
        // Log nothing more for a map's items, since a large map would bury everything else.
        _ if row.in_map => return None,
        Event::Prepared(setup) => {
            let model = format::model(&setup.model, setup.effort.map(|effort| effort.name()));
            format!("started: {}", joined([row.profile.clone(), model], ", "))
        }
        Event::CallStarted { call, .. } => format!("step {}: {}", call.step, label(call.index)?),
        // The call's children have already logged how they ended.
        Event::CallFinished { call, .. } if board.children(row.id).any(|child| child.call == Some(*call)) => {
            return None;
        }
        Event::CallFinished { call, result } if result.outcome != Outcome::Success => {
            format!("step {}: {}: {}", call.step, label(call.index)?, one_line(&result.text))
        }
        Event::Compacted { dropped, .. } => format!("compacted {}", format::count(*dropped, "turn")),
        Event::WorktreeCreated(worktree) => format!("works on branch {}", worktree.branch),
        Event::Verified(check) => {
            format!("verify {}: {}", if check.passed { "passed" } else { "failed" }, check.command)
        }
        Event::Merged => "merged".to_owned(),
        _ => return None,
    };
    Some(clip(&one_line(&said), LONGEST_LINE))
}

fn asks(approval: &Approval) -> String {
    format!("asks to {} (approval {})", requested_action(approval), approval.id)
}

fn requested_action(approval: &Approval) -> String {
    // For a declared child, `approval::wish` already includes its name.
    let is_declared = matches!(approval.preview, Preview::Child { output_path: None, .. });
    let subject = if is_declared { String::new() } else { approval::subject(approval) };
    clip(&one_line(&joined([approval::requested_action(approval), subject], ": ")), LONGEST_LINE / 2)
}

fn decided(approval: &Approval, decision: &Decision) -> String {
    let note = decision.note.as_ref().map(|note| format!("({})", one_line(note)));
    let verdict = if decision.approved { "may" } else { "may not" };
    let edited = decision.arguments.as_ref().map(|it| one_line(&format!("call {} with {it}", approval.tool_name)));
    joined([verdict.to_owned(), edited.unwrap_or_else(|| requested_action(approval)), note.unwrap_or_default()], " ")
}

/// The permanent lines to print above the live display for an entry: a decision on an approval, or the text that the
/// lead wrote along with its tool calls.
pub(super) fn remarks(board: &Board, entry: &Entry) -> Vec<String> {
    let Some(row) = board.row(entry.run) else { return Vec::new() };
    match &entry.event {
        Event::ModelReplied { reply, .. } if row.depth == 0 && reply.calls().next().is_some() => {
            markdown::render(&reply.text(), columns())
        }
        Event::ApprovalDecided { approval, decision } => {
            let icon = mark(if decision.approved { Status::Succeeded } else { Status::Failed });
            let line = |asked| format!("{icon} {}", dim(&format!("{} {}", row.name, decided(asked, decision))));
            row.asks.iter().filter(|ask| ask.id == *approval).map(|ask| clip(&line(ask), columns())).collect()
        }
        _ => Vec::new(),
    }
}

/// The final lines for runs that have left the live display. A map's items get none, as their rows go to stdout.
pub(super) fn final_lines<'a>(board: &Board, rows: impl IntoIterator<Item = &'a Row>) -> Vec<String> {
    let kept = |row: &&Row| row.depth > 0 && !row.in_map && row.ending.is_some() && matches!(row.kind, Kind::Agent);
    let rows: Vec<&Row> = rows.into_iter().filter(kept).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let layout = Layout::new(board, &rows, columns(), event::now()).snug(&rows);
    rows.iter().flat_map(|row| layout.lines(row)).collect()
}

/// What is worth keeping of the live display when it closes.
pub(super) fn leftovers(board: &Board) -> Vec<String> {
    let tasks = board.tasks.iter().filter(|(_, rows)| !rows.is_empty());
    let tasks = tasks.flat_map(|(name, rows)| task_board(name, rows, LONGEST_BOARD)).map(|line| clip(&line, columns()));
    final_lines(board, board.rows()).into_iter().chain(tasks).collect()
}

fn columns() -> usize {
    Stream::Err.size().map_or(0, |(_, columns)| columns.saturating_sub(1))
}

/// A row of a map's ledger, for a person.
pub(super) fn map_row(row: &Value, columns: usize) -> String {
    let failed = row["missing"] == true || !row["error"].is_null();
    let icon = mark(if failed { Status::Failed } else { Status::Succeeded });
    let body = match &row["result"] {
        _ if failed => vec![red(&format::value(&row["error"]))],
        Value::String(text) => markdown::render(text, columns.saturating_sub(2)),
        other => markdown::render(&format!("{other:#}"), columns),
    };
    let heading = clip(&format!("{icon} {}", bold(&format::value(&row["item"]))), columns);
    body.iter().fold(heading, |text, line| text + "\n  " + line)
}

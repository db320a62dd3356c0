//! Divides the window between the agents, a program's task boards, the lead's reply and a prompt.

use serde_json::Value;

use super::approval::Question;
use super::board::Board;
use super::format::{self, joined};
use super::lines::Layout;
use super::markdown;
use super::row::{Kind, Row};
use super::style::{bold, dim, mark};
use super::text::{aligned, clip, column_widths, one_line, width};
use crate::state::Status;
use crate::types::event::{self, Boards};

/// More agents than this are counted and not listed, even in a tall window.
const MOST_AGENTS: usize = 24;

/// Builds the live region, the part of the screen that is redrawn: at most `rows` lines of at most `columns`.
pub(super) fn compose(board: Option<&Board>, asked: Option<&Prompt>, rows: usize, columns: usize) -> Vec<String> {
    let question = asked.map(|asked| prompt(asked, columns)).unwrap_or_default();
    let mut region = Vec::new();
    // A question that was too tall for the region has been printed above it. Hide the board in that case, so that the
    // question is not pushed off the screen.
    if let Some(board) = board.filter(|_| !asked.is_some_and(|asked| asked.printed)) {
        let room = rows.saturating_sub(question.len() + usize::from(asked.is_some()));
        let tasks = tasks(&board.tasks, room / 2);
        region = agents(board, (room - tasks.len()).min(MOST_AGENTS), columns);
        region.extend(tasks);
        region.extend(reply(&board.reply, room.saturating_sub(region.len()), columns));
        region.extend((asked.is_some() && !region.is_empty()).then(String::new));
    }
    region.extend(question);
    region[region.len().saturating_sub(rows)..].iter().map(|row| clip(row, columns)).collect()
}

pub(super) fn prompt(prompt: &Prompt, columns: usize) -> Vec<String> {
    let question = match prompt.printed {
        true => vec![format!("{} {}", mark(Status::AwaitingApproval), bold(&format!("↑ {}", prompt.question.title)))],
        false => prompt.question.rows(columns),
    };
    [question, prompt.choice_rows(columns)].concat()
}

fn agents(board: &Board, room: usize, columns: usize) -> Vec<String> {
    // A map's bar already counts its queued and finished items, so only the running ones get a line.
    let counted = |row: &Row| row.in_map && row.call.is_none() && (row.since.is_none() || row.ending.is_some());
    let mut rows: Vec<(usize, &Row)> = board.rows().filter(|row| !counted(row)).enumerate().collect();
    let maps = rows.iter().filter(|(_, row)| matches!(row.kind, Kind::Map(_))).count();
    let mut rest = Vec::new();
    if rows.len() + maps > room {
        rows.sort_by_key(|(_, row)| urgency(row));
        rest = rows.split_off(room.saturating_sub(1 + maps.min(room / 2)).max(1).min(rows.len()));
        rows.sort_by_key(|(order, _)| *order);
    }
    let rows: Vec<&Row> = rows.into_iter().map(|(_, row)| row).collect();
    let layout = Layout::new(board, &rows, columns, event::now());
    let mut lines: Vec<String> = rows.iter().flat_map(|row| layout.lines(row)).collect();
    lines.extend((!rest.is_empty()).then(|| summary(&rest)));
    lines.truncate(room);
    lines
}

/// When not every run fits, those with the lowest number are listed.
fn urgency(row: &Row) -> u8 {
    match row.status() {
        _ if row.depth == 0 || !matches!(row.kind, Kind::Agent) => 0,
        Status::AwaitingApproval | Status::AwaitingBudget | Status::Failed => 1,
        Status::Working | Status::Interrupted => 2,
        Status::Succeeded | Status::Cancelled => 3,
        Status::Starting => 4,
    }
}

/// `  … 12 more: 9 working, 3 queued`
fn summary(rest: &[(usize, &Row)]) -> String {
    let word = |row: &Row| match row.status() {
        Status::Working if row.delay.is_none() => "working",
        Status::Starting => "queued",
        Status::Succeeded => "done",
        Status::Failed | Status::Cancelled => "failed",
        _ => "waiting",
    };
    let counts = ["working", "waiting", "queued", "done", "failed"].into_iter().filter_map(|kind| {
        let count = rest.iter().filter(|(_, row)| word(row) == kind).count();
        (count > 0).then(|| format!("{count} {kind}"))
    });
    dim(&format!("  … {} more: {}", rest.len(), joined(counts, ", ")))
}

fn reply(text: &str, room: usize, columns: usize) -> Vec<String> {
    if text.is_empty() || room < 2 {
        return Vec::new();
    }
    let lines = markdown::render(text, columns);
    let last = lines.iter().skip(lines.len().saturating_sub(room - 1)).map(|line| line.replace('\t', "    "));
    std::iter::once(String::new()).chain(last).collect()
}

fn tasks(boards: &Boards, room: usize) -> Vec<String> {
    let boards = boards.iter().filter(|(_, rows)| !rows.is_empty());
    let share = room / boards.clone().count().max(1);
    boards.flat_map(|(name, rows)| task_board(name, rows, share)).take(room).collect()
}

/// A board's name and its rows, in at most `room` lines. A row is a string, or an object whose values are columns.
pub(super) fn task_board(name: &str, rows: &[Value], room: usize) -> Vec<String> {
    let shown = if rows.len() < room { rows.len() } else { room.saturating_sub(2) };
    let cells = |row: &Value| -> Vec<String> {
        match row {
            Value::Object(fields) => fields.values().map(|value| clip(&format::value(value), 60)).collect(),
            Value::Array(values) => values.iter().map(format::value).collect(),
            other => vec![format::value(other)],
        }
    };
    let table: Vec<Vec<String>> = rows.iter().take(shown).map(cells).collect();
    let widths = column_widths(&table);
    let lines = table.iter().zip(rows).map(|(cells, row)| format!("  {} {}", task_mark(row), aligned(cells, &widths)));
    let rest = (shown < rows.len()).then(|| dim(&format!("  … {} more", rows.len() - shown)));
    std::iter::once(bold(&one_line(name))).chain(lines).chain(rest).collect()
}

fn task_mark(row: &Value) -> String {
    mark(match row.get("status").or_else(|| row.get("state")).and_then(Value::as_str) {
        Some("done" | "succeeded" | "completed" | "passed" | "ok") => Status::Succeeded,
        Some("failed" | "error") => Status::Failed,
        Some("working" | "running" | "in_progress") => Status::Working,
        _ => Status::Starting,
    })
}

/// A question on the screen, with the keys that answer it.
pub(super) struct Prompt {
    pub question: Question,
    pub choices: Vec<(char, String)>,
    /// Whether the question has been printed above the live region.
    pub printed: bool,
}

impl Prompt {
    pub fn choice_rows(&self, columns: usize) -> Vec<String> {
        let mut rows: Vec<String> = Vec::new();
        for (key, meaning) in &self.choices {
            let choice = format!("  {} {meaning}", bold(&format!("[{key}]")));
            match rows.last_mut() {
                Some(row) if width(row) + width(&choice) <= columns => row.push_str(&choice),
                _ => rows.push(choice),
            }
        }
        rows
    }
}

//! Shows a running family to a person, a log or a script.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::board::Board;
use super::log::{self, Plain};
use super::output::json_line;
use super::printer::{Printer, can_draw};
use super::prompt::Prompter;
use super::screen::{self, Stream, whole_line};
use super::text::inert;
use super::{keyboard, style};
use crate::runtime::{Answer, Frontend, Update};
use crate::types::event::{Approval, Entry, Event};
use crate::types::usage::Shortfall;
use crate::view::trace::Narrator;

/// What the command line asked to see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// No progress. Prompts still appear.
    pub quiet: bool,
    /// The trace's events go to stdout as they happen.
    pub events: bool,
    /// stdout is kept for one JSON object.
    pub json: bool,
}

enum Progress {
    Live,
    Plain(Mutex<Plain>),
    Quiet,
}

pub struct Ui {
    mode: Mode,
    progress: Progress,
    board: Arc<Mutex<Board>>,
    narrator: Mutex<Narrator>,
    printer: Printer,
    prompter: Arc<Prompter>,
    /// Whether any permanent line was printed on stderr. If so, a blank line goes before the answer.
    has_said: AtomicBool,
}

impl Ui {
    pub fn new(mode: Mode) -> Arc<Self> {
        let progress = match mode.quiet {
            true => Progress::Quiet,
            false if can_draw() => Progress::Live,
            false => Progress::Plain(Mutex::default()),
        };
        let board = Arc::new(Mutex::new(Board::default()));
        let printer = Printer::start(matches!(progress, Progress::Live).then(|| board.clone()));
        let prompter = Prompter::new(printer.clone());
        Arc::new(Self {
            mode,
            progress,
            board,
            narrator: Mutex::default(),
            printer,
            prompter,
            has_said: AtomicBool::new(false),
        })
    }

    /// Writes what is left, clears what is live and restores the terminal.
    pub fn close(&self) {
        if let Progress::Live = self.progress {
            let lines = log::leftovers(&self.board.lock());
            self.say(&lines);
            if self.has_said.load(Ordering::Relaxed) && self.board.lock().answered {
                self.say(&[String::new()]);
            }
        }
        self.printer.stop();
        keyboard::restore();
        screen::clear();
    }

    fn say(&self, lines: &[String]) {
        if !lines.is_empty() {
            self.has_said.store(true, Ordering::Relaxed);
            self.printer.print(Stream::Err, Stream::Err.line(&lines.join("\n")));
        }
    }

    /// Applies an update to the board, and returns the permanent lines to print for it on stderr.
    fn track(&self, update: Update<'_>) -> Vec<String> {
        let mut board = self.board.lock();
        let mut lines = match (&self.progress, update) {
            (Progress::Plain(plain), _) => plain.lock().lines(&board, update),
            (Progress::Live, Update::Recorded(entry)) => log::remarks(&board, entry),
            _ => Vec::new(),
        };
        board.apply(update);
        if let Update::Recorded(entry) = update {
            if let (Progress::Plain(_), Event::Finished(_)) = (&self.progress, &entry.event) {
                lines.extend(board.row(entry.run).and_then(Plain::ended));
            }
            let retired = board.retire(entry);
            if let Progress::Live = self.progress {
                lines.extend(log::final_lines(&board, &retired));
            }
        }
        lines
    }

    fn narrate(&self, update: Update<'_>) {
        let mut narrator = self.narrator.lock();
        match update {
            Update::Attached(state) => narrator.attach(state),
            Update::Recorded(entry) => {
                narrator.tell(entry).iter().for_each(|event| self.printer.print(Stream::Out, json_line(event, false)));
            }
            _ => {}
        }
    }

    /// Passes on a line of a program's output. For a terminal, escape sequences are removed, since a model may have
    /// written them.
    fn relay(&self, stream: Stream, line: &[u8]) {
        let line = match stream.is_terminal() {
            true => whole_line(inert(&String::from_utf8_lossy(line)).as_bytes()),
            false => line.to_vec(),
        };
        self.printer.print(stream, line);
    }
}

impl Frontend for Ui {
    fn update(&self, update: Update<'_>) {
        let stdout_is_free = !self.mode.json && !self.mode.events;
        match update {
            Update::MapRow(row) if stdout_is_free => self.printer.print(Stream::Out, row_line(row)),
            Update::Printed { stderr: false, line } if stdout_is_free => self.relay(Stream::Out, line),
            Update::Printed { line, .. } => self.relay(Stream::Err, line),
            Update::Recorded(Entry { event: Event::Warned(text), .. }) => self.say(&[style::yellow(&inert(text))]),
            _ if self.mode.quiet => {}
            Update::Notice(text) => self.say(&[style::dim(&inert(text))]),
            _ => self.say(&self.track(update)),
        }
        if self.mode.events {
            self.narrate(update);
        }
    }

    fn approve(&self, asker: String, approvals: Vec<Arc<Approval>>) -> BoxFuture<'static, Answer> {
        let command = approvals.first().and_then(|approval| self.board.lock().asker_label(approval.id));
        self.prompter.approve(command.map_or(asker.clone(), |command| format!("{asker} ({command})")), approvals)
    }

    fn raise_budget(&self, shortfall: Shortfall) -> BoxFuture<'static, Option<f64>> {
        self.prompter.raise_budget(shortfall)
    }
}

/// Prints a row of a map's ledger: readable at a terminal, and as one line of JSON in a pipe.
pub fn map_row(row: &Value) {
    screen::print(Stream::Out, &row_line(row));
}

fn row_line(row: &Value) -> Vec<u8> {
    match Stream::Out.size() {
        Some((_, columns)) => Stream::Out.line(&log::map_row(row, columns)),
        None => json_line(row, false),
    }
}

/// Leaves the terminal as omni found it, at once and from any thread. Nothing is drawn afterwards.
pub fn restore_terminal() {
    keyboard::restore();
    screen::end();
}

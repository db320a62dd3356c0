//! The thread that writes for a running family, so that no agent waits for a terminal or a pipe.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::board::Board;
use super::frame::{self, Prompt};
use super::screen::{self, Stream};

const FRAME: Duration = Duration::from_millis(100);
/// How many lines may queue for a slow reader. Beyond that the run waits, so that memory stays bounded.
const BACKLOG: usize = 8192;
/// Lines are gathered into writes of about this many bytes.
const BATCH: usize = 64 << 10;

enum PrinterCommand {
    Print(Stream, Vec<u8>),
    Show(Option<Prompt>),
    Pin,
    Flush(SyncSender<()>),
    Stop,
}

#[derive(Clone)]
pub(super) struct Printer(SyncSender<PrinterCommand>);

/// Whether stderr can hold a live region.
pub(super) fn can_draw() -> bool {
    Stream::Err.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

impl Printer {
    /// Starts the thread. If `board` is given, it is redrawn ten times a second.
    pub fn start(board: Option<Arc<Mutex<Board>>>) -> Self {
        let (orders, inbox) = mpsc::sync_channel(BACKLOG);
        std::thread::spawn(move || {
            PrinterThread { board, prompt: None, batch: (Stream::Err, Vec::new()) }.serve(&inbox)
        });
        Self(orders)
    }

    pub fn print(&self, stream: Stream, lines: Vec<u8>) {
        _ = self.0.send(PrinterCommand::Print(stream, lines));
    }

    /// Returns once the prompt is on the screen, or gone from it.
    pub fn show(&self, prompt: Option<Prompt>) {
        _ = self.0.send(PrinterCommand::Show(prompt));
        self.flush();
    }

    /// Moves the question out of the live region, so that it stays in sight during a dialog.
    pub fn pin(&self) {
        _ = self.0.send(PrinterCommand::Pin);
        self.flush();
    }

    /// Returns once everything sent so far has been written, and nothing more will be.
    pub fn stop(&self) {
        _ = self.0.send(PrinterCommand::Stop);
        self.flush();
    }

    /// Returns once everything sent so far has been written.
    pub fn flush(&self) {
        let (done, wait) = mpsc::sync_channel(1);
        _ = self.0.send(PrinterCommand::Flush(done));
        _ = wait.recv();
    }
}

/// The state of the printing thread.
struct PrinterThread {
    board: Option<Arc<Mutex<Board>>>,
    prompt: Option<Prompt>,
    batch: (Stream, Vec<u8>),
}

impl PrinterThread {
    fn serve(mut self, inbox: &Receiver<PrinterCommand>) {
        // A run that ends before the first frame never draws at all.
        let mut due = Instant::now() + FRAME;
        loop {
            let eager = self.board.is_none() && !self.batch.1.is_empty();
            let patience = if eager { Duration::ZERO } else { due.saturating_duration_since(Instant::now()) };
            match inbox.recv_timeout(patience) {
                Ok(PrinterCommand::Print(stream, lines)) => self.gather(stream, lines),
                Ok(PrinterCommand::Show(prompt)) => self.show(prompt),
                Ok(PrinterCommand::Pin) => self.print_question(false),
                Ok(PrinterCommand::Flush(_dropped_when_done)) => self.write(),
                Err(RecvTimeoutError::Timeout) => self.write(),
                Ok(PrinterCommand::Stop) | Err(RecvTimeoutError::Disconnected) => return self.write(),
            }
            if Instant::now() >= due {
                self.draw();
                due = Instant::now() + FRAME;
            }
        }
    }

    fn gather(&mut self, stream: Stream, lines: Vec<u8>) {
        if stream != self.batch.0 || self.batch.1.len() > BATCH {
            self.write();
        }
        self.batch.0 = stream;
        self.batch.1.extend(lines);
    }

    fn show(&mut self, prompt: Option<Prompt>) {
        self.prompt = prompt;
        if !can_draw() {
            self.print_question(true);
        }
        self.draw();
    }

    fn write(&mut self) {
        if !self.batch.1.is_empty() {
            screen::print(self.batch.0, &std::mem::take(&mut self.batch.1));
        }
    }

    fn print_question(&mut self, with_choices: bool) {
        self.write();
        let (Some(prompt), Some((_, columns))) = (&mut self.prompt, Stream::Err.size()) else { return };
        if !std::mem::replace(&mut prompt.printed, true) {
            let choices = if with_choices { prompt.choice_rows(columns) } else { Vec::new() };
            let rows = [vec![String::new()], prompt.question.rows(columns), choices].concat();
            screen::print(Stream::Err, &Stream::Err.line(&rows.join("\n")));
        }
    }

    fn draw(&mut self) {
        self.write();
        let Some((rows, columns)) = Stream::Err.size().filter(|_| can_draw()) else { return };
        // The cursor has a row to itself, and the last column stays empty because some terminals wrap there early.
        let rows = rows.saturating_sub(1);
        let columns = columns.saturating_sub(1);
        let too_tall = |prompt: &Prompt| !prompt.printed && frame::prompt(prompt, columns).len() + 2 > rows;
        if self.prompt.as_ref().is_some_and(too_tall) {
            self.print_question(false);
        }
        let board = self.board.as_ref().map(|board| board.lock());
        let region = frame::compose(board.as_deref(), self.prompt.as_ref(), rows, columns);
        drop(board);
        screen::paint(region);
    }
}

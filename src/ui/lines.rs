//! A run as one line of the live display.

use super::board::Board;
use super::format::{self, clock, count, joined};
use super::gauge::{self, Tally};
use super::row::{Kind, ModelCall, Row};
use super::style::{bold, dim, mark, red, tint, yellow};
use super::text::{clip, fit, widest, width};
use crate::state::Status;
use crate::types::event::Millis;

/// Columns spread wider than this are hard to read across.
const WIDEST: usize = 110;
/// How much width a lead's current activity may claim before the name of its model is shortened or left out.
const LONGEST_DOING: usize = 36;

/// Lays out a set of rows so that their columns line up.
pub(super) struct Layout<'a> {
    board: &'a Board,
    now: Millis,
    columns: usize,
    name: usize,
    profile: usize,
    bar: usize,
    steps: usize,
    unit: &'static str,
}

impl<'a> Layout<'a> {
    pub fn new(board: &'a Board, rows: &[&Row], columns: usize, now: Millis) -> Self {
        let columns = columns.min(WIDEST);
        let agents = || rows.iter().filter(|row| row.depth > 0 && matches!(row.kind, Kind::Agent));
        let name = agents().map(|row| 2 * row.depth + 2 + width(&row.name)).max().unwrap_or(0).min(columns / 3);
        let (profile, bar) = match columns {
            ..50 => (0, 0),
            50..76 => (0, 6),
            76..96 => (columns / 5, 8),
            _ => (columns / 4, 14),
        };
        let profile = widest(agents().map(|row| &row.profile)).min(profile);
        let steps = widest(agents().map(|row| format!("{0}/{0}", row.max_steps)));
        Self { board, now, columns, name, profile, bar, steps, unit: if columns < 76 { "" } else { " tok" } }
    }

    /// Narrows the layout to what these finished runs need, so that their lines rewrap less if the window shrinks.
    pub fn snug(self, rows: &[&Row]) -> Self {
        let needed = self.name + self.profile + widest(rows.iter().filter_map(|row| row.result())) + 22;
        Self { columns: self.columns.min(needed), ..self }
    }

    pub fn lines(&self, row: &Row) -> Vec<String> {
        match &row.kind {
            Kind::Map(tally) if row.ending.is_none() => self.map(row, tally),
            Kind::Agent if row.depth > 0 => vec![self.child(row)],
            _ => vec![self.heading(row)],
        }
    }

    /// `planner  gpt-5.4  step 2/50  waiting for 2 workers      $0.04  0:12`
    fn heading(&self, row: &Row) -> String {
        let figures = self.figures(row);
        let room = self.columns.saturating_sub(width(&figures) + 2);
        let name = format!("{}{}", "  ".repeat(row.depth), bold(&clip(&row.name, room / 2)));
        let (about, doing) = match row.kind {
            Kind::Agent if row.max_steps > 0 => {
                (&row.model, format!("step {}/{}  {}", step(row), row.max_steps, self.doing(row)))
            }
            Kind::Program { done } => (&row.profile, joined([self.doing(row), dim(&format!("{done} done"))], "  ")),
            _ => (&row.profile, self.doing(row)),
        };
        // The activity gets its room first. The model or profile is shown only if enough is left.
        let spare = room.saturating_sub(width(&name) + width(&doing).min(LONGEST_DOING) + 4);
        let about = if spare >= width(about).min(12) { dim(&clip(about, spare)) } else { String::new() };
        format!("{}  {figures}", fit(&joined([name, about, doing], "  "), room))
    }

    /// The family's cost, or its tokens when a price is unknown, and the run's time.
    fn figures(&self, row: &Row) -> String {
        let only_root = row.depth == 0 && self.board.rows().filter(|row| row.depth == 0).count() == 1;
        let spent = match self.board.spent.cost_usd {
            _ if !only_root => String::new(),
            Some(usd) if usd > 0.0 => format::cost(Some(usd)),
            _ => format!("{} tok", format::tokens(self.board.spent.tokens())),
        };
        dim(&joined([spent, clock(row.time(self.now))], "  "))
    }

    /// `  ⠹ api    explorer  ━━━━━╸────────  7/20  grep "unwrap("      8.1k tok  0:09`
    fn child(&self, row: &Row) -> String {
        let status = row.status();
        let icon = if status == Status::Working { gauge::spinner(self.now) } else { mark(status) };
        let name = fit(&format!("{}{icon} {}", "  ".repeat(row.depth), row.name), self.name);
        let mut cells = vec![name, dim(&fit(&row.profile, self.profile))];
        if status == Status::Starting {
            return joined(cells.into_iter().chain([dim("queued")]), "  ");
        }
        if row.ending.is_none() {
            let bar = (self.bar > 0).then(|| gauge::bar(step(row), row.max_steps as usize, self.bar));
            let steps = format!("{:>1$}", format!("{}/{}", step(row), row.max_steps), self.steps);
            cells.push(joined([bar.unwrap_or_default(), steps], " "));
        }
        cells.push(self.doing(row));

        let figures = format!("{:>5}{}  {}", format::tokens(row.tokens), self.unit, clock(row.time(self.now)));
        format!("{} {}", fit(&joined(cells, "  "), self.columns.saturating_sub(width(&figures) + 1)), dim(&figures))
    }

    fn map(&self, row: &Row, tally: &Tally) -> Vec<String> {
        let live = self.board.children(row.id).filter(|item| item.status() != Status::Starting).count();
        let left = tally.time_left().map(|left| dim(&format!("{} left", clock(left))));
        let figures = joined([self.figures(row), left.unwrap_or_default()], "  ");
        let indent = "  ".repeat(row.depth);
        let room = self.columns.saturating_sub(indent.len() + "map ".len() + width(&figures) + 2);
        let ended = tally.done + tally.failed;
        let counts = [
            format!("{}/{} done", tally.done, tally.total),
            if tally.failed > 0 { red(&format!("{} failed", tally.failed)) } else { dim("0 failed") },
            format!("{live} working"),
            format!("{} queued", tally.total.saturating_sub(ended + live)),
        ];
        vec![
            format!("{indent}{} {}  {figures}", bold("map"), gauge::bar(ended, tally.total, room)),
            format!("{indent}    {}", counts.join("  ")),
        ]
    }

    fn doing(&self, row: &Row) -> String {
        let status = row.status();
        if let Some(result) = row.result() {
            return if status == Status::Succeeded { result } else { tint(status, &result) };
        }
        if let Some((why, until)) = &row.delay {
            // The countdown comes first, so that a narrow window still shows it. At zero, the usual status is shown.
            match until.map(|until| until.saturating_sub(self.now).div_ceil(1000)) {
                Some(0) => {}
                Some(seconds) => return yellow(&format!("wait {seconds}s: {why}")),
                None => return yellow(why),
            }
        }
        match (status, row.model_call) {
            (Status::AwaitingApproval, _) => yellow("needs approval"),
            (Status::AwaitingBudget, _) => yellow("needs more budget"),
            (Status::Interrupted, _) => yellow("stopped"),
            (_, Some(call)) => {
                let verb = if call == ModelCall::Writing { "writing" } else { "thinking" };
                let attempt = (row.attempts > 1).then(|| format!("(attempt {})", row.attempts));
                dim(&joined([verb.to_owned(), attempt.unwrap_or_default()], " "))
            }
            (_, None) => self.awaited(row),
        }
    }

    /// The children or the tool calls that a run waits for.
    fn awaited(&self, row: &Row) -> String {
        let children: Vec<&Row> = self.board.children(row.id).filter(|child| child.ending.is_none()).collect();
        let running: Vec<&str> = row.calls.iter().filter(|call| call.running).map(|call| &*call.label).collect();
        match (&children[..], &running[..]) {
            ([], []) if row.steps > 0 && row.calls.is_empty() => dim("finishing"),
            ([], []) => String::new(),
            ([], [call]) => (*call).to_owned(),
            ([], [call, others @ ..]) => format!("{call} {}", dim(&format!("+{}", others.len()))),
            ([first, ..], _) if first.output_path.is_some() => {
                format!("waiting for {}", count(children.len(), "worker"))
            }
            ([only], _) => format!("waiting for {}", only.name),
            _ => format!("waiting for {}", count(children.len(), "agent")),
        }
    }
}

/// The step that a run is in, counting the one whose reply it awaits.
fn step(row: &Row) -> usize {
    (row.steps + usize::from(row.model_call.is_some())).min(row.max_steps as usize)
}

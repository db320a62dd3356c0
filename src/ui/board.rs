//! What the display knows about the runs that are under way. A run is forgotten soon after it ends.

use std::collections::{BTreeMap, HashMap};

use super::row::{Kind, Row};
use super::text::clip;
use crate::runtime::Update;
use crate::state::{RunState, Status};
use crate::types::event::{self, Boards, Entry, Event, Millis};
use crate::types::id::{ApprovalId, RunId};
use crate::types::job::Start;
use crate::types::usage::Usage;

/// Only the end of a reply can be on the screen, so only about this many bytes of it are kept.
const REPLY_KEPT: usize = 16 << 10;

/// A sort key: the arrival number of each of a run's ancestors, then its own. It sorts every run below its parent.
type Position = Vec<u64>;

#[derive(Default)]
pub(super) struct Board {
    rows: BTreeMap<Position, Row>,
    positions: HashMap<RunId, Position>,
    arrivals: u64,
    /// The usage of all the runs together.
    pub spent: Usage,
    pub tasks: Boards,
    /// The reply that the lead is receiving.
    pub reply: String,
    /// Whether the lead has an answer, which is about to be printed.
    pub answered: bool,
}

impl Board {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    pub fn row(&self, run: RunId) -> Option<&Row> {
        self.rows.get(self.positions.get(&run)?)
    }

    fn row_mut(&mut self, run: RunId) -> Option<&mut Row> {
        self.rows.get_mut(self.positions.get(&run)?)
    }

    pub fn children(&self, run: RunId) -> impl Iterator<Item = &Row> {
        let below = self.positions.get(&run).into_iter().flat_map(|position| {
            self.rows.range(position.clone()..).take_while(move |(other, _)| other.starts_with(position))
        });
        below.map(|(_, row)| row).filter(move |row| row.parent == Some(run))
    }

    /// A label that distinguishes the run asking for `approval` from others with the same name: its map item, or the
    /// task that a program gave it.
    pub fn asker_label(&self, approval: ApprovalId) -> Option<String> {
        let row = self.rows().find(|row| row.asks.iter().any(|ask| ask.id == approval))?;
        (row.depth > 0 && row.call.is_none()).then(|| clip(if row.in_map { &row.name } else { &row.profile }, 40))
    }

    pub fn apply(&mut self, update: Update<'_>) {
        match update {
            Update::Attached(state) => self.attach(state),
            Update::Spent(usage) => self.spent += usage,
            Update::Recorded(entry) => self.record(entry),
            Update::Text { run, delta } => {
                let Some(row) = self.row_mut(run) else { return };
                row.receive_text();
                if row.depth == 0 {
                    self.reply.push_str(delta);
                    self.trim_reply();
                }
            }
            Update::Waiting { run, why, delay } => self.row_mut(run).into_iter().for_each(|row| row.wait(why, delay)),
            Update::MapProgress { run, total, done, failed } => {
                if let Some(Row { kind: Kind::Map(tally), .. }) = self.row_mut(run) {
                    tally.set(total, done, failed);
                }
            }
            Update::MapRow(_) | Update::Printed { .. } | Update::Notice(_) => {}
        }
    }

    fn trim_reply(&mut self) {
        if self.reply.len() > 2 * REPLY_KEPT {
            self.reply.drain(..self.reply.ceil_char_boundary(self.reply.len() - REPLY_KEPT));
        }
    }

    fn add(&mut self, run: RunId, start: &Start, at: Millis) -> &mut Row {
        self.remove(run);
        let mut position = start.parent.and_then(|parent| self.positions.get(&parent)).cloned().unwrap_or_default();
        let row = Row::new(run, start, start.parent.and_then(|parent| self.row(parent)), at);
        self.arrivals += 1;
        position.push(self.arrivals);
        self.positions.insert(run, position.clone());
        self.rows.entry(position).or_insert(row)
    }

    fn remove(&mut self, run: RunId) -> Option<Row> {
        self.rows.remove(&self.positions.remove(&run)?)
    }

    fn attach(&mut self, state: &RunState) {
        self.tasks.extend(state.boards.clone());
        self.add(state.id, &state.start, event::now()).restore(state);
    }

    fn record(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Started(start) => _ = self.add(entry.run, start, entry.at),
            Event::Finished(_) => {
                let parent = self.row(entry.run).and_then(|row| row.parent);
                if let Some(Row { kind: Kind::Program { done }, .. }) = parent.and_then(|run| self.row_mut(run)) {
                    *done += 1;
                }
            }
            Event::BoardSet { board, rows } => _ = self.tasks.insert(board.clone(), rows.clone()),
            Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } | Event::Compacted { usage, .. } => {
                self.spent += *usage;
            }
            _ => {}
        }
        let Some(row) = self.row_mut(entry.run) else { return };
        row.apply(entry);
        let outdates_reply = match &entry.event {
            Event::ModelReplied { reply, .. } => reply.calls().next().is_some(),
            event => matches!(event, Event::ModelRequested { .. } | Event::ModelFailed { .. } | Event::Finished(_)),
        };
        if row.depth == 0 && outdates_reply {
            self.answered = matches!(row.kind, Kind::Agent) && row.status() == Status::Succeeded;
            self.reply.clear();
        }
    }

    /// Removes and returns the rows that are no longer needed after `entry`. The children of a tool call stay until the
    /// whole call ends.
    pub fn retire(&mut self, entry: &Entry) -> Vec<Row> {
        let children = |keep: &dyn Fn(&Row) -> bool| -> Vec<RunId> {
            self.children(entry.run).filter(|row| keep(row)).map(|row| row.id).collect()
        };
        let done = match &entry.event {
            Event::CallFinished { call, .. } => children(&|row| row.call == Some(*call)),
            Event::Finished(_) => {
                let alone = self.row(entry.run).filter(|row| row.call.is_none() || row.depth == 0);
                alone.map(|row| row.id).into_iter().chain(children(&|_| true)).collect()
            }
            _ => Vec::new(),
        };
        done.into_iter().filter_map(|run| self.remove(run)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::types::finish::End;
    use crate::types::finish::Finish;
    use crate::types::job::Job;
    use crate::types::job::Request;

    use crate::types::id::Digest;

    #[test]
    fn a_hundred_thousand_finished_runs_leave_nothing_behind() {
        let mut board = Board::default();
        let root = RunId::from_bits(0);
        let mut record = |run, event| {
            let entry = Entry { run, at: 0, event };
            board.apply(Update::Recorded(&entry));
            board.retire(&entry);
        };
        let job = Job::Agent { role: crate::types::job::Role::Agent("a".into()), assignment: None };
        let request = Request { job, message: "".into(), options: Default::default() };
        let family = root;
        let session = root;
        let chat = root;
        let team = Digest::of(b"");
        let name = "a".into();
        let start =
            Start { family, parent: None, call: None, name, session, chat, depth: 0, team, request, origin: None };
        let item = Arc::new(Start { parent: Some(root), ..start.clone() });
        let end = End::Cancelled;
        let usage = Usage::default();
        let forfeited = Usage::default();
        let finish =
            Arc::new(Finish { end, usage, forfeited, steps: 0, attempts: 1, verification: None, receipt: None });
        record(root, Event::Started(Arc::new(start)));
        for run in (1..=100_000).map(RunId::from_bits) {
            record(run, Event::Started(item.clone()));
            record(run, Event::Finished(finish.clone()));
        }
        assert_eq!((board.rows.len(), board.positions.len()), (1, 1));
    }
}

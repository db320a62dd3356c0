//! `omni trace` for a person: the family as a tree.

use super::format::{self, between, count, joined};
use super::output::styled;
use super::screen::Stream;
use super::style::{bold, dim, mark, red, tint, yellow};
use super::text::{aligned, clip, column_widths, one_line};
use crate::state::{FamilyState, Item, Member, Status, Step};
use crate::types::builtin::SPAWN;
use crate::types::event::{Approval, Decision, Millis, Sender};
use crate::types::message::Outcome;
use crate::view::naming::Naming;
use crate::view::status::ReceiptReport;
use crate::view::trace::{CallOutcome, CallView};

const HEADER: [&str; 9] = ["AGENT", "RUN", "STATUS", "MODEL", "PROFILE", "STEPS", "TOKENS", "COST", "TIME"];
/// The columns to drop when the window is narrow, in order: status, model, profile.
const DROPPABLE_COLUMNS: [usize; 3] = [2, 3, 4];
const NARROWEST_BAR: usize = 12;
const WIDEST_BAR: usize = 24;
const WIDEST_CELL: usize = 36;

/// Prints the family as a tree. With `steps`, every step and call is listed below its run.
pub fn trace_tree(family: &FamilyState, steps: bool) {
    let mut tree = Tree { family, steps, lines: Vec::new() };
    tree.add(family.root(), "", "");
    let window = Stream::Out.size().map(|(_, columns)| columns);
    let mut rows = vec![HEADER.map(dim).to_vec()];
    rows.extend(tree.lines.iter().filter_map(|line| line.run.as_ref()).map(|(cells, _)| cells.clone()));
    let (widths, bar_width) = share_out(&rows, window.unwrap_or(usize::MAX));
    let lines = tree.lines.iter().map(|line| match &line.run {
        Some((cells, member)) => aligned(&[&cells[..], &[tree.bar(member, bar_width)]].concat(), &widths),
        None => window.map_or_else(|| line.detail.clone(), |columns| clip(&line.detail, columns)),
    });
    let warnings = family.warnings.iter().map(|(text, &times)| {
        let times = if times > 1 { format!(" ({times} times)") } else { String::new() };
        format!("{} {}", yellow(&format!("warning{times}:")), one_line(text))
    });
    let lines = std::iter::once(aligned(&rows[0], &widths)).chain(lines).chain(warnings).chain(stopped(family));
    styled(Stream::Out, &joined(lines, "\n"));
}

fn stopped(family: &FamilyState) -> Option<String> {
    let time = family.stops.iter().map(|stop| between(stop.from_ms, stop.to_ms)).reduce(|a, b| a + b)?;
    Some(dim(&format!("not counted: {} while stopped", format::elapsed(time))))
}

/// Fits the columns to the window. Returns their widths, with the bar's last, and the bar's width separately.
fn share_out(rows: &[Vec<String>], window: usize) -> (Vec<usize>, usize) {
    let mut widths = column_widths(rows);
    for (column, width) in widths.iter_mut().enumerate() {
        if rows.iter().skip(1).all(|row| row[column].is_empty()) {
            *width = 0;
        }
    }
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + 2).sum::<usize>();
    for column in DROPPABLE_COLUMNS {
        if used(&widths) + NARROWEST_BAR > window {
            widths[column] = 0;
        }
    }
    widths[0] = widths[0].saturating_sub((used(&widths) + NARROWEST_BAR).saturating_sub(window)).max(widths[0].min(16));
    let bar = window.saturating_sub(used(&widths)).min(WIDEST_BAR);
    widths.push(bar);
    (widths, bar)
}

struct Tree<'a> {
    family: &'a FamilyState,
    steps: bool,
    lines: Vec<Line<'a>>,
}

/// A run's row of the table, or a line of detail below one.
struct Line<'a> {
    run: Option<(Vec<String>, &'a Member)>,
    detail: String,
}

impl<'a> Tree<'a> {
    /// Adds a run and its descendants. `branch` is the tree prefix for the run's own line, and `stem` is the prefix for
    /// the lines below it.
    fn add(&mut self, member: &'a Member, branch: &str, stem: &str) {
        self.lines.push(Line { run: Some((self.cells(member, branch), member)), detail: String::new() });
        let children = self.family.children(member);
        let margin = dim(&format!("{stem}{}", if children.is_empty() { "  " } else { "│ " }));
        let details = [if self.steps { self.story(member) } else { Vec::new() }, outcome(member)].concat();
        self.lines.extend(details.iter().map(|detail| Line { run: None, detail: format!("{margin}{detail}") }));
        for (index, child) in children.iter().enumerate() {
            let (fork, below) = if index + 1 < children.len() { ("├ ", "│ ") } else { ("└ ", "  ") };
            self.add(child, &format!("{stem}{fork}"), &format!("{stem}{below}"));
        }
    }

    fn cells(&self, member: &Member, branch: &str) -> Vec<String> {
        let naming = Naming::in_family(self.family, member);
        let state = &member.state;
        let cell = |text: &str| clip(&one_line(text), WIDEST_CELL);
        // At a terminal, use a worker's short name: room is limited, and the live display used that name too.
        let in_full = state.start.call.is_some() && !Stream::Out.is_terminal();
        let name = if in_full { &state.start.name } else { naming.label };
        let about = naming.about.map(|about| dim(&one_line(about))).unwrap_or_default();
        let name = clip(&joined([bold(&one_line(name)), about], " "), WIDEST_CELL);
        let steps = member.state.model().map(|_| state.steps.to_string()).unwrap_or_default();
        let [from, to] =
            [state.admitted_at.unwrap_or(state.started_at), member.totals.last_at].map(|at| self.family.clock(at));
        vec![
            format!("{}{} {name}", dim(branch), mark(member.status)),
            dim(&state.id.short()),
            tint(member.status, member.status.name()),
            member.state.model().map(|model| cell(&format::model(model, member.state.effort()))).unwrap_or_default(),
            naming.profile.map(cell).unwrap_or_default(),
            format!("{steps:>5}"),
            format!("{:>6}", format::tokens(member.totals.usage.tokens())),
            format::cost(member.totals.usage.cost_usd),
            format::elapsed(between(from, to)),
        ]
    }

    /// Draws a timeline of when a run was queued (dots) and running (a line), on the family's clock.
    fn bar(&self, member: &Member, width: usize) -> String {
        let family = self.family;
        let state = &member.state;
        let whole = family.clock(family.root().totals.last_at).max(1);
        let cell = |at: Millis| (family.clock(at) * width as u64 / whole) as usize;
        let working = cell(state.admitted_at.unwrap_or(state.started_at)).min(width.saturating_sub(1));
        let queued = cell(state.started_at).min(working);
        let end = cell(member.totals.last_at).max(working + 1);
        let wait = dim(&"·".repeat(working - queued));
        format!("{}{wait}{}", " ".repeat(queued), tint(member.status, &"━".repeat(end - working)))
    }

    fn story(&self, member: &Member) -> Vec<String> {
        let remark = |what: &str, text: &str| vec![dim(&format!("{what}: {}", clip(&one_line(text), 200)))];
        let told = member.state.items.iter().flat_map(|item| match item {
            Item::Step(step) => self.step(member, step),
            Item::Message { text, from: Sender::Person } => remark("steered", text),
            Item::Message { text, .. } => remark("omni", text),
            Item::Compacted { dropped, .. } => remark("compacted", &count(*dropped, "turn")),
            Item::Restarted { after } => remark("new attempt", &after.error),
        });
        told.collect()
    }

    fn step(&self, member: &Member, step: &Step) -> Vec<String> {
        let time = format::elapsed(between(step.requested_at, step.replied_at));
        let figures = dim(&format!("{} tok  {time}", format::tokens(step.usage.tokens())));
        let heading = joined([format!("step {}", step.number), figures, clip(&one_line(&step.reply.text()), 80)], "  ");
        let calls = CallView::all_of(self.family, member, step).flat_map(|call| self.call(&call));
        std::iter::once(heading).chain(calls.map(|line| format!("  {line}"))).collect()
    }

    fn call(&self, call: &CallView<'_>) -> Vec<String> {
        let (status, outcome) = match call.outcome {
            CallOutcome::Ended(Outcome::Success) => (Status::Succeeded, call.outcome.name()),
            CallOutcome::AwaitingApproval => (Status::AwaitingApproval, call.outcome.name()),
            _ if call.record.result.is_none() && self.family.is_driven => (Status::Working, "running"),
            CallOutcome::Ended(Outcome::Unknown) => (Status::Interrupted, call.outcome.name()),
            CallOutcome::Ended(_) => (Status::Failed, call.outcome.name()),
        };
        // Shorten the call's label, so that a narrow window still shows its outcome.
        let room = Stream::Out.size().map_or(200, |(_, columns)| columns.saturating_sub(54).max(20));
        let label = clip(&format::call(&call.request.name, call.arguments()), room);
        let span = call.record.started_at.zip(call.record.finished_at);
        let time = span.map(|(from, to)| format::elapsed(between(self.family.clock(from), self.family.clock(to))));
        let allowed = call.record.allowed_by.as_ref().map(|by| format!("allowed by {}", one_line(by)));
        let figures = dim(&joined([time, allowed].into_iter().flatten(), "  "));
        let decisions = call.approvals.iter().map(|(asked, decision)| decision_line(asked, decision.as_deref()));
        let error = call.record.result.as_ref().filter(|result| result.outcome != Outcome::Success);
        let below = decisions.chain(error.map(|result| red(&one_line(&result.text)))).map(|line| format!("    {line}"));
        let heading = joined([format!("{} {label}", mark(status)), tint(status, outcome), figures], "  ");
        std::iter::once(heading).chain(below).collect()
    }
}

fn decision_line(asked: &Approval, decision: Option<&Decision>) -> String {
    let verdict = decision.map_or(format!("not decided: approval {}", asked.id), |decision| {
        let verdict = format!("{} by {}", if decision.approved { "approved" } else { "denied" }, decision.approver);
        let arguments = decision.arguments.as_ref().map(|arguments| format!("with {arguments}"));
        joined([Some(verdict), decision.note.clone(), arguments].into_iter().flatten(), ": ")
    });
    let worker = asked.arguments.get("name").filter(|_| asked.tool_name == SPAWN).map(format::value);
    let why = dim(&one_line(&format!("({}, {})", asked.action.capability, asked.asked_by)));
    joined([worker.unwrap_or_default(), one_line(&verdict), why], " ")
}

/// A run's error and its receipt.
fn outcome(member: &Member) -> Vec<String> {
    let receipt = member.state.finish.as_deref().and_then(ReceiptReport::of).map(|receipt| {
        let files = count(receipt.changed_files.len(), "file");
        let branch = receipt.branch.map(|branch| format!("branch {branch}, {files} changed"));
        let verify = receipt.verify.map(|ran| format!("verify {}", if ran.passed { "passed" } else { "failed" }));
        let parts = [branch, verify, (member.state.merged && !member.state.undone).then(|| "merged".to_owned())];
        dim(&one_line(&format!("receipt: {}", joined(parts.into_iter().flatten(), ", "))))
    });
    member
        .state
        .failure()
        .map(|failure| red(&one_line(&failure.error)))
        .into_iter()
        .chain(receipt)
        .chain(member.state.undone.then(|| dim("undone")))
        .collect()
}

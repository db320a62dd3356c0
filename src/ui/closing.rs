//! The last lines of a run: how it went, and what to do next.

use std::time::Duration;

use super::format::{self, count, joined};
use super::output::styled;
use super::screen::Stream;
use super::style::{bold, dim, mark, red, tint, yellow};
use super::text::{clip, inert, one_line};
use crate::state::Status;
use crate::types::finish::TerminationReason;
use crate::view::status::Report;

/// A longer list is cut here, and ends with "and N more".
const MOST_LISTED: usize = 10;

/// Prints the closing line, any error, and the command that continues a paused run.
pub fn closing(report: &Report) {
    // Start with a blank line if an answer or a map's rows may be directly above.
    let below_result = Stream::Out.is_terminal() && Stream::Err.is_terminal() && report.status == Status::Succeeded;
    let mut lines = Vec::from_iter(below_result.then(String::new).into_iter().chain([summary(report)]));
    let remarks = report.error.iter().map(|error| inert(error).into_owned());
    let remarks = remarks.chain(unmerged(report)).chain(commands(report));
    lines.extend(remarks.map(|remark| format!("  {}", remark.replace('\n', "\n  "))));
    styled(Stream::Err, &lines.join("\n"));
}

fn summary(report: &Report) -> String {
    let status = match serde_json::json!(report.termination_reason).as_str() {
        Some(reason) => format!("{} ({reason})", report.status.name()),
        None => report.status.name().to_owned(),
    };
    let children = match report.children.total {
        0 => String::new(),
        1 => "1 child".to_owned(),
        total => format!("{total} children"),
    };
    let failed = (report.children.failed > 0).then(|| red(&format!("{} failed", report.children.failed)));
    // Show no cost before the first reply: until then, a free model looks the same as one with an unknown price.
    let cost = report.usage.cost_usd.filter(|_| report.usage.model_calls > 0);
    let parts = [
        format!("{} {}", mark(report.status), tint(report.status, &status)),
        dim(&format!("run {}", report.run_id.short())),
        joined([dim(&children), failed.unwrap_or_default()], ", "),
        dim(&work_done(report)),
        dim(&format!("{} tok", format::tokens(report.usage.tokens()))),
        cost.map(|usd| dim(&format::cost(Some(usd)))).unwrap_or_default(),
        dim(&format::elapsed(Duration::from_millis(report.duration_ms))),
    ];
    joined(parts, "  ")
}

/// Says how many files changed and commands ran, as measured by omni rather than claimed by the agent. Zero counts are
/// stated too, because they expose an agent that did nothing.
pub fn work_done(report: &Report) -> String {
    let some = |number, noun| if number == 0 { format!("no {noun}s") } else { count(number, noun) };
    format!("{} changed, {} run", some(report.files_changed, "file"), some(report.commands_run, "command"))
}

fn listed(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let rest = lines.len().checked_sub(MOST_LISTED).filter(|rest| *rest > 0);
    lines.take(MOST_LISTED).chain(rest.map(|rest| format!("and {rest} more"))).collect()
}

fn unmerged(report: &Report) -> Vec<String> {
    listed(report.unmerged.iter().map(|work| {
        let what = one_line(&format!("{}, {} on {}", work.label, count(work.files.len(), "file"), work.branch));
        let (why, verb) = work.objection.as_ref().map_or((String::new(), "merge"), |why| (format!(" ({why})"), "diff"));
        format!("{} {what}{why}: {}", yellow("unmerged:"), bold(&format!("omni {verb} {}", work.run_id.short())))
    }))
}

/// Prints, on stderr, what a paused run waits for and the command that continues it.
pub fn next_steps(report: &Report) {
    commands(report).iter().for_each(|line| styled(Stream::Err, line));
}

fn commands(report: &Report) -> Vec<String> {
    let root = report.root_run_id.short();
    let command = |purpose: &str, arguments: String| format!("{purpose}: {}", bold(&format!("omni {arguments}")));
    let is_incomplete_map = report.kind == "map" && report.termination_reason == Some(TerminationReason::Incomplete);
    match (report.status, &report.budget) {
        (Status::AwaitingApproval, _) => {
            let mut lines = listed(report.approvals.iter().map(|asked| {
                let call = clip(&format::call(&asked.tool_name, &asked.arguments), 80);
                format!("{} asks: {call}  {}", one_line(&asked.label), dim(&asked.approval_id.to_string()))
            }));
            lines.push(command("to see it in full", "approvals".to_owned()));
            lines.push(command("to refuse", format!("deny {root} --resume")));
            lines.push(command("to continue", format!("approve {root} --resume")));
            lines
        }
        (Status::AwaitingBudget, Some(shortfall)) => {
            let raise = format!("resume {root} --budget {}={}", shortfall.meter, shortfall.proposal());
            vec![format::shortfall(shortfall), command("to continue", raise)]
        }
        (Status::Interrupted, _) => vec![command("to continue", format!("resume {root}"))],
        // Only suggest this for a top-level map. Whether one inside a program can resume depends on how that ends.
        (Status::Failed, _) if is_incomplete_map && report.run_id == report.root_run_id => {
            vec![command("to run the missing items again", format!("resume {root}"))]
        }
        _ => Vec::new(),
    }
}

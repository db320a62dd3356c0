//! Builds the text of a request for approval: who asks, why, and exactly what would happen.

use indexmap::IndexSet;

use super::format::{self, count, joined};
use super::style::{bold, cyan, diff_styles, dim, yellow};
use super::text::{visible, visible_line, wrap};
use crate::types::action::Preview;
use crate::types::event::Approval;

const INDENT: &str = "    ";

/// One unstyled line of a question, and the style for each row that it is wrapped into.
pub(super) struct Line {
    text: String,
    style: fn(&str) -> String,
}

impl Line {
    pub fn plain(text: String) -> Self {
        Self { text, style: str::to_owned }
    }

    pub fn dim(text: String) -> Self {
        Self { text, style: dim }
    }
}

/// What a person is asked. Control and invisible characters in its text are already escaped by [`visible`].
pub(super) struct Question {
    pub title: String,
    pub why: String,
    pub details: Vec<Line>,
}

impl Question {
    /// Builds the question for one call, or for a batch of workers that would start together.
    pub fn about(asker: &str, approvals: &[&Approval]) -> Self {
        let requested_action = match approvals {
            [only] => requested_action(only),
            workers => format!("start {}", count(workers.len(), "worker")),
        };
        let mut why: IndexSet<&str> = approvals.iter().map(|each| each.action.capability.name()).collect();
        why.extend(approvals.iter().map(|each| each.asked_by.as_str()));
        let reasons: IndexSet<&String> = approvals.iter().filter_map(|each| each.reason.as_ref()).collect();
        let reasons = reasons.into_iter().flat_map(|reason| lines(reason, yellow));
        Self {
            title: visible_line(&format!("{asker} wants to {requested_action}")),
            why: visible_line(&format!("({})", Vec::from_iter(why).join(", "))),
            details: reasons.chain(approvals.iter().flat_map(|each| details(each))).collect(),
        }
    }

    /// Wraps the question into rows of at most `columns`. Every row but the first is indented, so that text written by
    /// a model cannot pass for a question from omni.
    pub fn rows(&self, columns: usize) -> Vec<String> {
        let room = columns.saturating_sub(INDENT.len());
        let mut rows = self.heading(room);
        for Line { text, style } in &self.details {
            rows.extend(wrap(text, room).into_iter().map(|row| format!("{INDENT}{}", style(row))));
        }
        rows
    }

    pub fn heading(&self, room: usize) -> Vec<String> {
        let mark = bold(&yellow("?"));
        if let [_] = wrap(&joined([self.title.clone(), self.why.clone()], "  "), room + 2)[..] {
            return vec![format!("{mark} {}", joined([bold(&self.title), dim(&self.why)], "  "))];
        }
        let why = wrap(&self.why, room).into_iter().filter(|row| !row.is_empty()).map(dim);
        let rows = wrap(&self.title, room).into_iter().map(bold).chain(why).enumerate();
        rows.map(|(index, row)| if index == 0 { format!("{mark} {row}") } else { format!("{INDENT}{row}") }).collect()
    }
}

/// What a prompt shows about one approval, as unstyled lines that are safe to print.
pub fn approval_lines(asker: &str, approval: &Approval) -> Vec<String> {
    let Question { title, why, details } = Question::about(asker, &[approval]);
    let details = details.into_iter().map(|line| format!("{INDENT}{}", line.text));
    std::iter::once(format!("{title}  {why}")).chain(details).collect()
}

/// Completes "<agent> wants to ...". The result is untrusted, so escape it before printing.
pub(super) fn requested_action(approval: &Approval) -> String {
    match &approval.preview {
        Preview::Child { output_path: Some(_), .. } => "start 1 worker".to_owned(),
        Preview::Child { name, .. } => format!("delegate to {name}"),
        Preview::Command { unconfined: None, .. } => "run a command".to_owned(),
        Preview::Command { .. } => "run a command without a sandbox".to_owned(),
        Preview::Diff { summary, .. } | Preview::Call { summary } => summary.clone(),
    }
}

/// One line that distinguishes an approval from the others in its batch.
pub(super) fn subject(approval: &Approval) -> String {
    visible_line(&match &approval.preview {
        Preview::Child { name, profile, model, effort, output_path, .. } => {
            let output = output_path.as_ref().map(|path| format!("→ {path}"));
            let model = format::model(model, effort.as_deref());
            joined([name.clone(), profile.clone().unwrap_or_default(), model, output.unwrap_or_default()], "  ")
        }
        Preview::Command { line, .. } => format!("$ {line}"),
        Preview::Diff { .. } | Preview::Call { .. } => String::new(),
    })
}

fn details(approval: &Approval) -> Vec<Line> {
    match &approval.preview {
        Preview::Child { task, role, .. } => {
            let role = role.iter().flat_map(|role| lines(&format!("role: {role}"), dim));
            let name = Line { text: subject(approval), style: cyan };
            std::iter::once(name).chain(role).chain(lines(task, str::to_owned)).collect()
        }
        Preview::Command { line, unconfined } => {
            let warning = |why| lines(&format!("Nothing confines this command: {why}"), yellow);
            lines(&format!("$ {line}"), cyan).into_iter().chain(unconfined.iter().flat_map(warning)).collect()
        }
        Preview::Diff { unified, .. } => {
            let mut style_of = diff_styles();
            visible(unified).lines().map(|line| Line { text: line.to_owned(), style: style_of(line) }).collect()
        }
        Preview::Call { .. } => {
            let arguments = approval.arguments.as_object().into_iter().flatten();
            arguments.flat_map(|(key, value)| lines(&format!("{key}: {value}"), str::to_owned)).collect()
        }
    }
}

fn lines(text: &str, style: fn(&str) -> String) -> Vec<Line> {
    visible(text).lines().map(|line| Line { text: line.to_owned(), style }).collect()
}

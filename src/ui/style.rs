//! The few styles that omni uses. They are always applied; `screen` removes them for a stream without colour.

use console::Style;

use crate::state::Status;

pub(super) fn apply(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { style.force_styling(true).apply_to(text).to_string() }
}

pub(super) fn bold(text: &str) -> String {
    apply(Style::new().bold(), text)
}

pub(super) fn dim(text: &str) -> String {
    apply(Style::new().dim(), text)
}

pub(super) fn red(text: &str) -> String {
    apply(Style::new().red(), text)
}

pub(super) fn green(text: &str) -> String {
    apply(Style::new().green(), text)
}

pub(super) fn yellow(text: &str) -> String {
    apply(Style::new().yellow(), text)
}

pub(super) fn cyan(text: &str) -> String {
    apply(Style::new().cyan(), text)
}

/// Returns a function that picks the style for each line of a patch. It must be given the lines in order.
pub(super) fn diff_styles() -> impl FnMut(&str) -> fn(&str) -> String {
    let mut in_header = false;
    move |line| {
        in_header = line.starts_with("diff ") || in_header && !line.starts_with("@@");
        match line.chars().next() {
            _ if in_header => bold,
            Some('@') => cyan,
            Some('+') => green,
            Some('-') => red,
            _ => str::to_owned,
        }
    }
}

/// `text` in the colour of `status`.
pub(super) fn tint(status: Status, text: &str) -> String {
    match status {
        Status::Succeeded => green(text),
        Status::Failed => red(text),
        Status::Working => cyan(text),
        Status::Starting | Status::Cancelled => dim(text),
        Status::AwaitingApproval | Status::AwaitingBudget | Status::Interrupted => yellow(text),
    }
}

/// A one-character symbol for a status, which can be recognised without colour too.
pub(super) fn mark(status: Status) -> String {
    let mark = match status {
        Status::Succeeded => "✔",
        Status::Failed => "✘",
        Status::Cancelled => "⊘",
        Status::Starting => "·",
        Status::Working => "▸",
        Status::AwaitingApproval | Status::AwaitingBudget => "?",
        Status::Interrupted => "‖",
    };
    tint(status, mark)
}

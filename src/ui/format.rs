//! Numbers and calls, as people read them.

use std::time::Duration;

use serde_json::Value;

use super::text::one_line;
use crate::types::event::Millis;
use crate::types::usage::{Meter, Shortfall};

/// `950`, `8.1k`, `120k`, `1.2M`.
pub fn tokens(n: u64) -> String {
    match n {
        ..1_000 => n.to_string(),
        1_000..99_950 => format!("{:.1}k", n as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// `$0.04`; `$0.0031` below a cent; `-` when a price is unknown.
pub fn cost(usd: Option<f64>) -> String {
    match usd {
        None => "-".to_owned(),
        Some(usd) if usd > 0.0 && usd < 0.00995 => format!("${:.4}", usd.max(0.0001)),
        Some(usd) => format!("${usd:.2}"),
    }
}

/// `40ms`, `2.5s`, `3m 07s`, `2h 05m`, `3d 4h`.
pub fn elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        seconds @ 1..60 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub(super) fn between(from: Millis, to: Millis) -> Duration {
    Duration::from_millis(to.saturating_sub(from))
}

/// A running time, whose width seldom changes: `0:09`, `1:02:03`.
pub(super) fn clock(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// `1 step`, `5 steps`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The parts that are not empty, with `gap` between them.
pub(super) fn joined(parts: impl IntoIterator<Item = String>, gap: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(gap)
}

/// `gpt-5.4/high`.
pub(super) fn model(name: &str, effort: Option<&str>) -> String {
    effort.map_or_else(|| name.to_owned(), |effort| format!("{name}/{effort}"))
}

pub(super) fn amount(meter: Meter, amount: f64) -> String {
    match meter {
        // Show a third decimal, since rounding to cents could make a small budget look spent when it is not.
        Meter::ModelCostUsd if (0.01..1.0).contains(&amount) && format!("{amount:.3}") != format!("{amount:.2}0") => {
            format!("${amount:.3}")
        }
        Meter::ModelCostUsd => cost(Some(amount)),
        _ => format!("{amount:.0}"),
    }
}

pub(super) fn shortfall(&Shortfall { meter, limit, spent, needed }: &Shortfall) -> String {
    let [limit, spent, needed] = [limit, spent, needed].map(|n| amount(meter, n));
    format!("{meter}: {spent} of {limit} spent, and the next step may take {needed}")
}

/// A string as itself, and anything else as JSON, on one line.
pub(super) fn value(value: &Value) -> String {
    value.as_str().map_or_else(|| one_line(&value.to_string()), one_line)
}

/// Summarises a tool call by its name and its most informative argument: `grep "unwrap("`.
pub(super) fn call(name: &str, arguments: &Value) -> String {
    let text = |key: &str| arguments.get(key).and_then(Value::as_str).map(one_line);
    let workers = || {
        let names = arguments.get("subagents")?.as_array()?.iter().filter_map(|worker| worker.get("name"));
        Some(joined(names.map(value), ", "))
    };
    let subject = (text("pattern").map(|pattern| format!("\"{pattern}\"")))
        .or_else(|| Some(format!("{} → {}", text("old_path")?, text("new_path")?)))
        .or_else(|| ["command", "path", "query"].into_iter().find_map(text))
        .or_else(workers)
        .or_else(|| arguments.as_object()?.values().next().map(value));
    joined([one_line(name), subject.unwrap_or_default()], " ")
}

//! What a parent is told of its children.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Ended, Member};
use crate::types::finish::{End, Finish, TerminationReason};
use crate::types::id::RunId;
use crate::types::message::{Outcome, ToolResult};
use crate::view::status::ReceiptReport;

const SUMMARY_CHARS: usize = 500;

pub fn delegated(name: &str, id: RunId, finish: &Finish) -> ToolResult {
    let (outcome, mut text) = match &finish.end {
        End::Succeeded { response, .. } => (Outcome::Success, response.clone()),
        End::Failed(failure) if failure.reason == Some(TerminationReason::Timeout) => {
            (Outcome::Timeout, error_of(name, &finish.end))
        }
        End::Failed(_) => (Outcome::Error, error_of(name, &finish.end)),
        End::Cancelled => (Outcome::Cancelled, error_of(name, &finish.end)),
    };
    if let Some(receipt) = ReceiptReport::of(finish) {
        _ = write!(text, "\n\nMeasured by omni: {}", json!({"run_id": id, "receipt": receipt}));
    }
    ToolResult::new(outcome, text)
}

pub fn spawned(members: &[Member], ended: &[Ended]) -> ToolResult {
    let row = |(member, ended): (&Member, &Ended)| {
        let (status, field, text) = match ended.as_ref().map(|(_, finish)| &finish.end) {
            Ok(End::Succeeded { response, .. }) => {
                ("success", "summary", response.chars().take(SUMMARY_CHARS).collect())
            }
            Ok(end) => ("error", "error", error_of(&member.name, end)),
            Err(denial) => ("error", "error", denial.clone()),
        };
        let mut row = json!({
            "subagent_name": member.name, "status": status, "output_path": member.output_path(),
            "run_id": ended.as_ref().ok().map(|(id, _)| id), field: text,
        });
        if let Some(receipt) = ended.as_ref().ok().and_then(|(_, finish)| ReceiptReport::of(finish)) {
            row["receipt"] = json!(receipt);
        }
        row
    };
    let results: Vec<Value> = members.iter().zip(ended).map(row).collect();
    let total = results.len();
    let successful = results.iter().filter(|row| row["status"] == "success").count();
    let (outcome, status) = match successful {
        0 => (Outcome::Error, "error"),
        _ => (Outcome::Success, if successful == total { "success" } else { "partial" }),
    };
    let failed = total - successful;
    let result =
        json!({"status": status, "total": total, "successful": successful, "failed": failed, "results": results});
    ToolResult::new(outcome, result.to_string())
}

fn error_of(name: &str, end: &End) -> String {
    match end {
        End::Failed(failure) if failure.reason == Some(TerminationReason::MissingOutput) => failure.error.clone(),
        End::Failed(failure) => format!("Subagent '{name}' failed: {:.2000}", failure.error),
        _ => format!("Subagent '{name}' was cancelled."),
    }
}

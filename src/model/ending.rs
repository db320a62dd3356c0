//! Classifies the finish reasons that servers give.

use rig_core::completion::FinishReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The model has more to say, and goes on when it is sent its own reply.
    Paused,
    /// The bound on output was reached.
    CutOff,
    /// The conversation and the reply together filled the model's window.
    WindowFull,
    /// The model or a filter declined.
    Refused,
    /// The server failed, and a retry may work.
    ServerError,
    /// The reason is not recognised, so the reply cannot be assumed to be complete.
    Unknown,
}

/// The words for a reply that ends because the model has called a tool.
pub const AFTER_CALLS: [&str; 4] = ["tool_calls", "tool_call", "tool_use", "function_call"];

/// The finish reasons that servers use for each ending.
const WORDS: [(Ending, &[&str]); 8] = [
    (Ending::Finished, &["stop", "stop_sequence", "end", "end_turn", "end_of_turn", "eos", "eos_token", "eot"]),
    (Ending::Finished, &["complete", "completed", "finished"]),
    (Ending::Finished, &AFTER_CALLS),
    (Ending::Paused, &["pause_turn"]),
    (Ending::CutOff, &["length", "max_tokens", "max_output_tokens", "token_limit"]),
    (Ending::WindowFull, &["model_context_window_exceeded", "model_length"]),
    (Ending::Refused, &["refusal", "content_filter", "safety", "sensitive", "recitation", "prohibited_content"]),
    (Ending::Refused, &["blocklist", "spii", "guardrail_intervened"]),
];

/// A finish reason that contains one of these is an [`Ending::Mishap`].
const MISHAPS: [&str; 8] = ["error", "failed", "malformed", "unexpected", "abort", "cancel", "timeout", "insufficient"];

impl Ending {
    pub fn named(word: &str) -> Self {
        let word = word.to_lowercase();
        match WORDS.iter().find(|(_, words)| words.contains(&word.as_str())) {
            Some((ending, _)) => *ending,
            None if MISHAPS.iter().any(|part| word.contains(part)) => Self::ServerError,
            None => Self::Unknown,
        }
    }
}

/// rig's finish reason as a string for [`Ending::named`]. A complete reply with no reason counts as `stop`.
pub fn word_for(reason: Option<FinishReason>) -> String {
    match reason {
        None | Some(FinishReason::Stop | FinishReason::ToolCalls) => "stop".into(),
        Some(FinishReason::Length) => "length".into(),
        Some(FinishReason::ContentFilter) => "content_filter".into(),
        Some(FinishReason::Other(word)) => word,
        Some(newer) => format!("{newer:?}"),
    }
}

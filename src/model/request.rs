//! The prompt for a model, and the progress that is reported while it answers.

use std::time::Duration;

use crate::types::message::{ToolSpec, Turn};

/// The most bytes that one reply may hold.
pub const REPLY_LIMIT: usize = 32 << 20;

pub struct Prompt<'a> {
    pub instruction: &'a str,
    pub tools: &'a [ToolSpec],
    pub turns: &'a [Turn],
    /// A budget's bound on the reply, in tokens.
    pub max_output: Option<u64>,
}

pub enum Progress<'a> {
    Text(&'a str),
    Waiting { why: &'a str, delay: Option<Duration> },
}

pub type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Send + Sync);

//! The parts of a run's conversation: messages, steps and their calls.

use std::sync::Arc;

use serde_json::Value;

use crate::types::change::FileChange;
use crate::types::event::{Millis, Sender};
use crate::types::finish::Failure;
use crate::types::message::{Reply, ToolCall, ToolResult};
use crate::types::usage::Usage;

#[derive(Clone, Debug)]
pub enum Item {
    Message { text: Arc<str>, from: Sender },
    Step(Step),
    Compacted { dropped: usize, summary: Arc<str> },
    Restarted { after: Failure },
}

#[derive(Clone, Debug)]
pub struct Step {
    pub number: u32,
    pub requested_at: Millis,
    pub replied_at: Millis,
    pub reply: Arc<Reply>,
    pub usage: Usage,
    /// One for each of the reply's calls.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub started_at: Option<Millis>,
    pub finished_at: Option<Millis>,
    pub allowed_by: Option<String>,
    /// An approver's arguments, in place of the model's.
    pub edited: Option<Arc<Value>>,
    pub intended: Vec<FileChange>,
    /// The intended changes are known to have been made.
    pub changed: bool,
    pub result: Option<ToolResult>,
}

impl Call {
    /// The arguments that the call runs with: the approver's if they were edited, or else the model's.
    pub fn arguments<'a>(&'a self, request: &'a ToolCall) -> &'a Value {
        self.edited.as_deref().unwrap_or(&request.arguments)
    }
}

impl Item {
    pub fn step(&self) -> Option<&Step> {
        if let Self::Step(step) = self { Some(step) } else { None }
    }
}

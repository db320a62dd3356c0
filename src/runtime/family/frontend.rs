//! How a family shows its progress and reaches a person. The runtime itself never prints or prompts.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::state::RunState;
use crate::types::event::{Approval, Entry};
use crate::types::id::RunId;
use crate::types::usage::{Shortfall, Usage};

pub trait Frontend: Send + Sync {
    /// Called from any thread, often. It must not block.
    fn update(&self, update: Update<'_>);

    /// Asks a person to approve one call, or the workers of one batch. The future is dropped if the answer is no longer
    /// needed.
    fn approve(&self, _asker: String, _approvals: Vec<Arc<Approval>>) -> BoxFuture<'static, Answer> {
        Box::pin(async { Answer::Later })
    }

    /// Asks for a higher limit. `None` pauses the family.
    fn raise_budget(&self, _shortfall: Shortfall) -> BoxFuture<'static, Option<f64>> {
        Box::pin(async { None })
    }
}

/// Shows nothing and asks nobody.
pub struct Silent;

impl Frontend for Silent {
    fn update(&self, _: Update<'_>) {}
}

#[derive(Clone, Copy)]
pub enum Update<'a> {
    /// A stored run continues from this state. A new run is announced by its `Started` entry instead.
    Attached(&'a RunState),
    /// What the family had used before it was attached, all runs together.
    Spent(Usage),
    Recorded(&'a Entry),
    /// The next piece of a streamed reply. A `ModelFailed` event means that the pieces so far are to be discarded.
    Text {
        run: RunId,
        delta: &'a str,
    },
    /// A run waits for a retry or a cooldown, until its next entry or text.
    Waiting {
        run: RunId,
        why: &'a str,
        delay: Option<Duration>,
    },
    /// The progress of a map: of `total` items, `done` have succeeded and `failed` have ended without a result.
    MapProgress {
        run: RunId,
        total: usize,
        done: usize,
        failed: usize,
    },
    /// The next row of a map's ledger, in input order.
    MapRow(&'a Value),
    /// A line that a program printed.
    Printed {
        stderr: bool,
        line: &'a [u8],
    },
    /// A progress message that is not recorded.
    Notice(&'a str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Whether each approval is granted, in order, and the reason for those that are not.
    Decided {
        approved: Vec<bool>,
        reason: Option<String>,
    },
    Always,
    Later,
}

//! What a plan needs in order to have an effect.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::types::action::Action;
use crate::types::change::{Blobs, ChangeLog};

/// Permission to carry out a plan. Only the gate implements this.
pub trait Permit: Send + Sync {
    fn blobs(&self) -> &dyn Blobs;
    /// Asked for each file that a search would read or list.
    fn allows(&self, action: &Action) -> bool;
    /// Records the changes that a file tool makes.
    fn tool_log(&self) -> Arc<dyn ChangeLog>;
    /// Records the changes that a sandboxed command makes.
    fn command_log(&self) -> Arc<dyn ChangeLog>;
    /// Cancelled when the call is to end early.
    fn stop(&self) -> &CancellationToken;
}

//! Worktrees for agents, and finding what a command changed. Nothing here writes the user's index, stash or branches.

mod binary;
mod checkout;
mod include;
mod private;
mod publish;
mod repo;
mod shelf;
mod site;
mod tracker;

pub use binary::binary_patch;
pub use checkout::Checkout;
pub use private::{holds_worktrees, tidy};
pub use publish::publish;
pub use repo::{Repo, commits_since};
pub use site::{Opened, Site, check_name};
pub use tracker::Tracker;

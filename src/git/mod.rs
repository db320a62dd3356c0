//! Worktrees for agents, and finding what a command changed. Nothing here writes the user's index, stash or branches.

mod binary;
mod by_hand;
mod checkout;
mod include;
mod private;
mod publish;
mod repo;
mod shelf;
mod site;
mod tracker;

pub use binary::binary_patch;
pub use by_hand::MergedByHand;
pub use checkout::Checkout;
pub use private::{holds_work, tidy};
pub use publish::publish;
pub use repo::Repo;
pub use site::{Opened, Site, check_name, worktree_workspace};
pub use tracker::Tracker;

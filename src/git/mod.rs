//! Worktrees for agents, and finding what a command changed. Nothing here writes the user's index, stash or branches.

mod binary;
mod builder;
mod by_hand;
mod checkout;
mod include;
mod private;
mod publish;
mod removal;
mod repo;
mod saved;
mod tracker;

pub use self::binary::binary_patch;
pub use self::builder::{Opened, WorktreeBuilder, check_name, worktree_workspace};
pub use self::by_hand::MergedByHand;
pub use self::checkout::Checkout;
pub use self::private::{holds_work, tidy};
pub use self::publish::publish;
pub use self::repo::Repo;
pub use self::tracker::Tracker;

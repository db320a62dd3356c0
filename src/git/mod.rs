//! Worktrees for agents, and finding what a command changed. Nothing here writes the user's index, stash or branches.

mod checkout;
mod publish;
mod repo;
mod shelf;
mod site;
mod tracker;

pub use checkout::{Checkout, Removal};
pub use publish::{Published, publish};
pub use repo::Repo;
pub use site::{Opened, Site, check_name, private_worktrees};
pub use tracker::{Found, Tracker};

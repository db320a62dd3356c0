//! `omni publish`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::{changes, git, ui};

/// Push a worktree's branch, and print the clone URL
#[derive(Args)]
#[command(after_help = "\
Example:
  omni publish ../shop-fix-login --remote origin")]
pub struct Publish {
    /// The worktree whose branch to push [default: the one that you are in]
    path: Option<PathBuf>,
    /// A remote's name or a URL [default: the branch's remote for pushing, or origin]
    #[arg(long, value_name = "R")]
    remote: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Publish {
    pub fn run(self) -> Result<()> {
        let published = git::publish(self.path.as_deref(), self.remote.as_deref())?;
        if self.json {
            ui::json(&published);
            return Ok(());
        }
        ui::note(&format!("pushed {} at {:.8}", published.branch, published.commit));
        if !published.uncommitted.is_empty() {
            ui::note(&format!("not committed, and so not pushed: {}", changes::listed(&published.uncommitted)));
        }
        ui::out(&ui::inert(&published.url));
        Ok(())
    }
}

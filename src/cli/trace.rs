//! `omni trace`.

use std::fs::{OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::find::{find_run, open_service};
use crate::types::problem::Problem;
use crate::ui;
use crate::view::trace;

/// Show who did what in a run and its children, and what it cost
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  omni trace\n  omni trace 3f2a --steps\n  omni trace last --html trace.html")]
pub struct Trace {
    /// Any run of the family: a prefix of its id, or `last`
    #[arg(default_value = "last")]
    id: String,
    /// Add every step and call, with its outcome and who allowed it
    #[arg(long)]
    steps: bool,
    /// Print the family and its trajectory as JSON
    #[arg(long)]
    json: bool,
    /// Write a timeline that opens in a browser, offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The workspace in which to look for `last`
    #[arg(short = 'C', value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Trace {
    pub fn run(self) -> Result<()> {
        let service = open_service()?;
        let family = service.journal().family_of(find_run(service.journal(), &self.id, self.dir.as_deref())?)?;

        if self.json || self.html.is_some() {
            let whole = service.trace(family)?;
            if self.json {
                ui::json(&whole);
            }
            if let Some(file) = &self.html {
                save(file, &trace::page(whole)?)?;
                ui::note(&format!("wrote {}", file.display()));
            }
        }
        if !self.json && (self.steps || self.html.is_none()) {
            ui::trace_tree(&service.journal().whole_family(family)?.0, self.steps);
        }
        Ok(())
    }
}

/// Writes the page so that only its owner can read it, like the state folder that its contents come from.
fn save(file: &Path, page: &str) -> Result<(), Problem> {
    let opened = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file);
    let written = opened.and_then(|mut opened| {
        if opened.metadata()?.is_file() {
            // Ignore a failure, since some file systems have no permission bits.
            _ = opened.set_permissions(Permissions::from_mode(0o600));
        }
        opened.write_all(page.as_bytes())
    });
    written.map_err(|error| {
        Problem::new(format!("cannot write {}: {error}", file.display())).fix("give --html a file in a writable folder")
    })
}

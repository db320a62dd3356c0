//! Diagnostics on stderr, switched on by `OMNI_LOG`.
//!
//! omni logs ids, names, sizes and times. It never logs what people, models or tools say, nor headers, URLs or
//! command lines, since any of those may hold a secret.

use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::types::problem::Problem;

const VARIABLE: &str = "OMNI_LOG";

pub fn init() -> Result<(), Problem> {
    let Some(setting) = std::env::var(VARIABLE).ok().filter(|setting| !setting.trim().is_empty()) else {
        return Ok(());
    };
    let targets =
        setting.trim().parse::<Targets>().ok().filter(|targets| targets.iter().all(|(target, _)| is_own(target)));
    let targets = targets.ok_or_else(|| {
        Problem::new(format!("{VARIABLE} is not a level, or a list of omni's modules with levels"))
            .fix("write it as `info`, `debug` or `info,omni::journal=trace`")
    })?;
    // Other crates log whole requests, so their events are dropped at every level.
    let only_own = filter_fn(|event| is_own(event.target()));
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(only_own).with(targets).with(output).init();
    Ok(())
}

fn is_own(target: &str) -> bool {
    target == "omni" || target.starts_with("omni::")
}

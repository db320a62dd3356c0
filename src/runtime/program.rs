//! A script as the root of a family.

use std::path::Path;

use anyhow::{Result, bail};

use super::child::Active;
use crate::event::End;

pub async fn run(_active: &Active, _file: &Path, _args: &[String]) -> Result<End> {
    bail!("programs are not built yet")
}

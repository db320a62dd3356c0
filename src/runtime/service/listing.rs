//! Reads many families, skipping any that is damaged or is pruned meanwhile.

use anyhow::Result;

use crate::journal::Journal;
use crate::types::id::RunId;

pub fn each_readable<T>(
    journal: &Journal,
    families: Vec<RunId>,
    mut read: impl FnMut(RunId) -> Result<T>,
    mut on_damage: impl FnMut(String),
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    for family in families {
        match read(family) {
            Ok(value) => found.push(value),
            Err(error) if journal.has_family(family)? => {
                on_damage(format!("run {} is damaged, and is left out: {}", family.short(), error.root_cause()));
            }
            Err(_) => {}
        }
    }
    Ok(found)
}

//! Changes to files: making them, recording them, and working out their sum, a diff, an undo or a merge.

mod apply;
mod diff;
mod interrupted;
mod merge;
mod open_files;
mod record;
mod restore;
mod sum;

pub use self::apply::{ApplyError, Locked, apply};
pub use self::diff::{unified, unified_with};
pub use self::interrupted::{Interrupted, Maker};
pub use self::merge::{Merge, merge, merge_into, undo, without_others_edits};
pub use self::open_files::OpenFiles;
pub use self::record::{Record, TreeId, changes_in, in_tree};
pub use self::restore::{Restoration, restoration};
pub use self::sum::{alike, by_file, keep, kind, listed, net, overall};

#[cfg(test)]
mod tests;

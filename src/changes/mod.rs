//! Changes to files: making them, recording them, and working out their sum, a diff, an undo or a merge.

mod apply;
mod diff;
mod interrupted;
mod merge;
mod open_files;
mod record;
mod restore;
mod sum;
mod undo;

pub use self::apply::{ApplyError, Locked, apply};
pub use self::diff::{unified, unified_with};
#[cfg(target_os = "linux")]
pub use self::interrupted::HEARTBEAT;
pub use self::interrupted::{Interrupted, Maker};
pub use self::merge::{Merge, merge, merge_into, without_others_edits};
pub use self::open_files::OpenFiles;
pub use self::record::{Record, TreeId, changes_in, in_tree};
pub use self::restore::{Restoration, restoration};
pub use self::sum::{alike, by_file, keep, kind, listed, listed_with_reasons, net, overall};
pub use self::undo::{left_behind, undo};

#[cfg(test)]
mod tests;

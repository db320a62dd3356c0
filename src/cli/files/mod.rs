//! `omni diff`, `merge`, `undo`, `redo` and `publish`.

mod diff;
mod earlier;
mod merge;
mod publish;
mod redo;
mod report;
mod stored;
mod undo;

pub use self::diff::Diff;
pub use self::merge::Merge;
pub use self::publish::Publish;
pub use self::redo::Redo;
pub use self::undo::Undo;

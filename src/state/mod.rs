//! Pure folds over events.

mod run;

pub use run::{Call, Item, RunState, Status, Step};

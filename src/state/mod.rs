//! Pure folds over events.

mod ledger;
mod run;

pub use ledger::{Charge, Ledger, Refusal};
pub use run::{Call, Item, RunState, Status, Step};

//! Pure folds over events.

mod ledger;
mod run;
mod status;

pub use ledger::{Charge, Ledger, Refusal};
pub use run::{Call, Item, RunState, Step};
pub use status::Status;

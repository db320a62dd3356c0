//! Pure folds over events.

mod ledger;
mod run;
mod status;

pub use self::ledger::{Charge, Ledger, Unaffordable};
pub use self::run::{Call, Item, RunState, Step};
pub use self::status::Status;

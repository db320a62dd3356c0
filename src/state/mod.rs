//! Pure folds over events.

mod conversation;
mod family;
mod ledger;
mod run;
mod status;
mod step;
mod stops;

pub use self::conversation::{Conversation, turn_of};
pub use self::family::{FamilyBuilder, FamilyState, Member};
pub use self::ledger::{Charge, Ledger, Unaffordable};
pub use self::run::RunState;
pub use self::status::Status;
pub use self::step::{Call, Item, Step};
pub use self::stops::Stop;

#[cfg(test)]
mod tests;

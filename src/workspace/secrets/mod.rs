//! Keeps the values of secrets out of what tools return.

mod known;
mod mask;
mod placeholders;
mod shapes;
mod store;
mod values;

pub use self::mask::{Masker, refuse_masks};
pub use self::store::{Occasion, Secrets};

//! Keeps the values of secrets out of what tools return.

mod appearance;
mod diffs;
mod history;
mod known;
mod logins;
mod mask;
mod names;
mod placeholders;
mod private_keys;
mod settings;
mod shapes;
mod store;
#[cfg(test)]
mod tests;
mod values;

pub use self::mask::{Masker, refuse_masks};
pub use self::store::{Occasion, Secrets};

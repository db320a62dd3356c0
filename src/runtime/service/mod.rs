//! service

pub mod launch;
pub mod listing;
pub mod measure;
pub mod report;

pub use self::launch::{Launch, Resumption, check_prices, role_of};
pub use self::listing::each_readable;
pub use self::report::{Detail, chat_to_continue, messages, report, trace};

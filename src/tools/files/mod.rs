//! The workings of the file tools: pages, searches, edits of text, and changes under a lock.

pub mod change;
pub mod checks;
pub mod matching;
pub mod page;
mod queue;
pub mod search;
pub mod shown;
pub mod text;

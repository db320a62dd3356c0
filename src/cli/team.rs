//! The team commands.

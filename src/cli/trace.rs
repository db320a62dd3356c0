//! The trace commands.

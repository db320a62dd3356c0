//! Contracts for answers and arguments.

//! A family, as a trace.

//! Tests of delegation.

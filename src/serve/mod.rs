//! The front ends that programs use: HTTP, the Rust library and OpenTelemetry.

pub mod http;
pub mod library;
pub mod otlp;

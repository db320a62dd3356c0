//! A family of runs in full: as JSON, as a stream of events, as a page and as OpenTelemetry spans.

mod events;
mod family;
mod json;
mod naming;
mod page;
mod spans;
mod stops;

pub use events::{Kind, Narrator, TraceEvent};
pub use family::{CallOutcome, CallView, Family, Member};
pub use json::{Trace, json};
pub use naming::{Labels, Naming};
pub use page::page;
pub use spans::{attribute, spans};

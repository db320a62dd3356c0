//! A family of runs in full: as JSON, as a stream of events, as a page and as OpenTelemetry spans.

mod events;
mod family;
mod json;
mod page;
mod spans;
mod stops;

pub use self::events::{Kind, Narrator, TraceEvent};
pub use self::family::{CallOutcome, CallView, Family, Member};
pub use self::json::{Trace, json};
pub use self::page::page;
pub use self::spans::{attribute, spans};

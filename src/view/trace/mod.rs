//! A family of runs in full: as JSON, as a stream of events, as a page and as OpenTelemetry spans.

mod calls;
mod events;
mod json;
mod page;
mod spans;

pub use self::calls::{CallOutcome, CallView};
pub use self::events::{Kind, Narrator, TraceEvent};
pub use self::json::{Trace, json};
pub use self::page::page;
pub use self::spans::{attribute, spans};

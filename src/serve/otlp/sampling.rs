//! Which trace a family's spans belong to, and whether that trace is kept.

use opentelemetry_proto::tonic::trace::v1::Span;

use super::variables::variable;

/// The span of whatever started omni, such as a CI job.
pub struct Parent {
    trace_id: u128,
    span_id: u64,
    is_sampled: bool,
    state: String,
}

impl Parent {
    /// Reads `TRACEPARENT` and `TRACESTATE`. W3C Trace Context says to ignore one that is malformed.
    pub fn from_environment() -> Option<Self> {
        let written = variable("TRACEPARENT")?;
        let fields: Vec<&str> = written.trim().split('-').collect();
        let [version, trace_id, span_id, flags, more @ ..] = fields.as_slice() else { return None };
        // Later versions may add fields.
        let version = hex(version, 2)?;
        if version == 0xff || (version == 0 && !more.is_empty()) {
            return None;
        }
        Some(Self {
            trace_id: hex(trace_id, 32).filter(|id| *id != 0)?,
            span_id: hex(span_id, 16).filter(|id| *id != 0)?.try_into().ok()?,
            is_sampled: hex(flags, 2)? & 1 == 1,
            state: variable("TRACESTATE").unwrap_or_default(),
        })
    }

    /// Moves a span into the parent's trace, and the family's top span below the parent.
    pub fn adopt(&self, span: &mut Span) {
        span.trace_id = self.trace_id.to_be_bytes().into();
        span.trace_state.clone_from(&self.state);
        if span.parent_span_id.is_empty() {
            span.parent_span_id = self.span_id.to_be_bytes().into();
        }
    }
}

fn hex(field: &str, digits: usize) -> Option<u128> {
    let is_whole = field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(field, 16).ok().filter(|_| is_whole)
}

/// What `OTEL_TRACES_SAMPLER` decides. An unknown sampler counts as the default, `parentbased_always_on`.
pub fn keeps(trace_id: &[u8], parent: Option<&Parent>) -> bool {
    let sampler = variable("OTEL_TRACES_SAMPLER").unwrap_or_default().trim().to_lowercase();
    match (sampler.as_str(), parent) {
        ("always_on", _) => true,
        ("always_off", _) | ("parentbased_always_off", None) => false,
        ("traceidratio", _) | ("parentbased_traceidratio", None) => is_within_ratio(trace_id),
        (_, parent) => parent.is_none_or(|parent| parent.is_sampled),
    }
}

/// Depends only on the trace id, so that a resumed run is sampled the same way as before.
fn is_within_ratio(trace_id: &[u8]) -> bool {
    let ratio = variable("OTEL_TRACES_SAMPLER_ARG").and_then(|ratio| ratio.trim().parse().ok());
    let ratio: f64 = ratio.filter(|ratio| (0.0..=1.0).contains(ratio)).unwrap_or(1.0);
    let low = trace_id.last_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
    u128::from(low) < (ratio * 2_f64.powi(64)) as u128
}
